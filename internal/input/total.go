package input

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// totalRow is a row with a label such as Total, and otherwise only numbers.
type totalRow struct {
	line    int64
	label   string
	numbers map[int]float64 // by cell
}

var totalLabels = [][]byte{[]byte("total"), []byte("totals"), []byte("grand total"), []byte("sum")}

// asTotalRow returns nil for any other row. A label in quotes is data.
func asTotalRow(g *codec.Grid, cells []codec.Cell, line int64) *totalRow {
	var row *totalRow
	for i, cell := range cells {
		text := trimPadding(g.Text(cell))
		switch {
		case len(text) == 0:
		case row != nil:
			v, ok := codec.RoughNumber(text)
			if !ok {
				return nil
			}
			row.numbers[i] = v
		case cell.Kind == codec.Bare && isTotalLabel(text):
			row = &totalRow{line: line, label: string(text), numbers: map[int]float64{}}
		default:
			return nil
		}
	}
	return row
}

func isTotalLabel(text []byte) bool {
	text = bytes.TrimSuffix(text, []byte(":"))
	return slices.ContainsFunc(totalLabels, func(label []byte) bool { return bytes.EqualFold(text, label) })
}

// check refuses the row if one of its numbers is the sum of those above it.
func (t *totalRow) check(ctx context.Context, l *region) error {
	if l.settings.FooterSet && l.settings.Footer == 0 {
		return nil
	}
	sums, rows := map[int]float64{}, 0
	err := l.process(ctx, blockBytes, func() worker {
		partial, count := map[int]float64{}, 0
		return newRowVisitor(l, func(g *codec.Grid, cells []codec.Cell, line int64) {
			if line == t.line {
				return
			}
			count++
			for i := range t.numbers {
				v, _ := codec.RoughNumber(trimPadding(g.Text(cells[i])))
				partial[i] += v
			}
		}, func() error {
			for i, v := range partial {
				sums[i] += v
			}
			rows, count = rows+count, 0
			clear(partial)
			return nil
		})
	})
	for i, v := range t.numbers {
		if err == nil && rows > 1 && v != 0 && math.Abs(sums[i]-v) <= 1e-6*math.Abs(v) {
			return refusal.New(refusal.Fault{
				Line: t.line, Column: l.names[i], Value: t.label,
				Rule:   "ambiguous last row: it adds up the rows above, so it may be a total and not data",
				Remedy: codec.SetProperty("footer", strconv.Itoa(l.settings.Footer+1)+" to skip that many last rows, or to 0 if all are data"),
			})
		}
	}
	return err
}
