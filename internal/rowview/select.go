package rowview

import (
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/internal/scan"
)

// Select narrows a view from Rows, and fails if the query is bad. It fixes the query's
// Now at what the condition reads of the clock, so that the bytes stay the same.
func (s Spec) Select(q scan.Query) (Spec, error) {
	selection, err := scan.Select(s.snap.Schema(), q)
	if err != nil {
		return Spec{}, err
	}
	for i, name := range q.Columns {
		if selection.Output.Index(name) < i {
			return Spec{}, fmt.Errorf("%w: the column %q occurs twice", scan.ErrBadQuery, name)
		}
	}
	q.Columns, q.Now = slices.Clone(q.Columns), selection.Now()
	s.Query = q
	return s, nil
}
