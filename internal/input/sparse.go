package input

import (
	"fmt"

	"github.com/deltafs/deltafs/internal/refusal"
)

// New columns may come to sparseValues values, nulls included, or to sparseRatio for each value that the
// files give. Without a limit, a file with a new key in each row would cost the square of its size.
const (
	sparseValues = 1 << 24
	sparseRatio  = 1000
)

// checkSparse refuses the rows so far if their new columns would hold so many values.
func (in *inference) checkSparse(values int64) *refusal.Fault {
	if values <= sparseValues || values/sparseRatio <= in.given {
		return nil
	}
	return &refusal.Fault{
		Rule: fmt.Sprintf("the new columns would hold over %d values, of which the input gives fewer than the limit of 1 in %d",
			sparseValues, sparseRatio),
		Remedy: "if the names are data, keep them in a column of type map or variant; if they are meant as columns, first create them",
	}
}

// newValues returns how many values, nulls included, the fields that the table lacks have in n values of g.
func (g *profile) newValues(n int64) (values int64) {
	for _, f := range g.fields {
		if values += f.newValues(n); f.known == nil {
			values += n
		}
	}
	if g.element != nil {
		values += g.element.newValues(g.element.count)
	}
	return values
}
