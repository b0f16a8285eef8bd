package input

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
)

// layout returns the file's region, with what only a pass over it can settle: its footer
// and its unnamed columns. With mayAdd, the table can gain columns.
func (c cellFile) layout(ctx context.Context, table fieldIndex, mayAdd bool) (*region, error) {
	l, err := c.region(table)
	if l == nil || err != nil {
		return nil, err
	}
	l.table = table
	if err := l.skipFooter(ctx); err != nil {
		return nil, err
	}
	if l.fields != nil { // a view says which cells count
		return l, nil
	}
	return l, l.settleUnnamed(ctx, mayAdd)
}

// eachGrid passes the rows that are below the header and not blank to visit, in order, until it returns false.
func (l *region) eachGrid(ctx context.Context, visit func(g *codec.Grid, rows []codec.Row) bool) error {
	records, done, err := l.open(l.headerLine + 1)
	if err != nil {
		return err
	}
	defer done()
	stream, block := &regionStream{Stream: records, region: l}, newBlock()
	defer freeBlock(block)
	for more := true; more && err == nil; more = more && !block.Last {
		if err = cmp.Or(ctx.Err(), stream.Next(block, blockBytes)); err == nil {
			err = stream.Split(block, func(g *codec.Grid) {
				more = more && visit(g, slices.DeleteFunc(g.Rows, func(row codec.Row) bool { return row.Line <= l.headerLine || isBlank(g, row) }))
			})
		}
	}
	return err
}

// straySeparators are left at the ends of lines by a spreadsheet that took the wrong delimiter.
const straySeparators = ",;"

func trimStraySeparators(g *codec.Grid) {
	for _, row := range g.Rows {
		if last := &g.Cells[row.First+row.Count-1]; last.Kind == codec.Bare {
			last.End = last.Start + uint32(len(bytes.TrimRight(g.Text(*last), straySeparators)))
		}
	}
}

// hasRule reports whether the header is underlined with dashes, as SQL shells print it.
func (h header) hasRule() bool {
	if h.at+1 == len(h.sample) {
		return false
	}
	rule, below := h.sample[h.at+1], h.sample[h.at+2:]
	drawn := strings.Join(rule.cells, "")
	if rule.startsQuoted || strings.Trim(drawn, "-=+: ") != "" || !slices.ContainsFunc(rule.cells, func(cell string) bool { return len(cell) > 1 }) ||
		!strings.Contains(drawn, "--") && !strings.Contains(drawn, "==") ||
		rule.filled < h.row().filled && !strings.Contains(drawn, "-+-") {
		return false
	}
	// Dashes that all look alike, and recur, stand for missing values.
	dashes := rule.cells[rule.firstFilled()]
	return strings.ReplaceAll(drawn, dashes, "") != "" || !slices.ContainsFunc(below, func(r sampleRow) bool { return slices.Contains(r.cells, dashes) })
}

// withoutRule returns the header with the row below it taken out of the sample.
func (h header) withoutRule() header {
	rest := *h.candidate
	rest.sample = slices.Delete(slices.Clone(rest.sample), h.at+1, h.at+2)
	h.candidate = &rest
	return h
}
