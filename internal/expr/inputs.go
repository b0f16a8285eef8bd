package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// InputsDiffer marks the rows in which a column or struct field that the
// expression reads may not be the same in both batches.
func (e *Expr) InputsDiffer(before, after *batch.Batch) []bool {
	differ := make([]bool, after.Len)
	for _, input := range e.inputs {
		a, b := input.find(before), input.find(after)
		// Floats that compare as equal can differ in their sign.
		unsure := a.Type.Kind.IsNested() && (a.Type.Contains(schema.Float) || a.Type.Contains(schema.Double))
		for row := 0; row < len(differ) && a != b; row++ {
			differ[row] = differ[row] || unsure || scalar.Compare(a, row, b, row) != 0 ||
				isFloat(a.Type.Kind) && math.Signbit(a.Floats[row]) != math.Signbit(b.Floats[row])
		}
	}
	return differ
}

// InputsNull reports whether all that the expression reads from a row is null.
func (e *Expr) InputsNull(b *batch.Batch, row int) bool {
	for _, input := range e.inputs {
		if !input.find(b).IsNull(row) {
			return false
		}
	}
	return true
}

// Reads reports whether an expression reads the field at path, something in it, or something
// around it. One that does not compile is taken to, if it names the field's column.
func Reads(text string, s schema.Schema, path []string) bool {
	e, err := Compile(text, s)
	if err != nil {
		tokens, err := tokenize(text)
		return err != nil || slices.ContainsFunc(tokens, func(t token) bool { return t.kind != tokenString && strings.EqualFold(t.text, path[0]) })
	}
	return slices.ContainsFunc(e.inputs, func(input *node) bool {
		n := min(len(path), len(input.path))
		return slices.Equal(path[:n], input.path[:n])
	})
}
