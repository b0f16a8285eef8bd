package input

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/viewdef"
)

// region is the part of a text file or a sheet that holds data: its rows, and the names of their cells.
type region struct {
	*candidate
	headerLine int64           // data follows it; 0 if there is no header
	names      []string        // of each cell; empty for one that must hold nothing
	needed     int             // cells up to the last that has a name
	padded     int             // a count beyond the header's that every row of the sample has
	skipped    []string        // titles and other sheets
	notes      []string        // of other decisions
	table      fieldIndex      // that it was found for
	strayEnd   bool            // lines may end in a separator that is not the delimiter
	firstCell  int             // 1 if the first is an index, which is left out
	ruleLine   int64           // of dashes below the header, if any
	footerLine int64           // where the rows that deltafs.csv.footer skips start, if any
	fields     []viewdef.Field // of each cell, if the file has a named view's layout

	// emptyRowsUntil, unless nil, gives the last line on which a row without values is data.
	emptyRowsUntil func() int64
	dates          codec.DateFormat // how a sheet's numbers count days
}

// newRegion reads the names in a header.
func newRegion(h header, table fieldIndex) (*region, error) {
	row := h.row()
	if row.broken != "" {
		return nil, refusal.New(refusal.Fault{Line: row.line, Rule: "in the header, " + row.broken})
	}
	l := &region{headerLine: row.line, names: slices.Clone(row.cells)}
	if h.hasRule() {
		l.ruleLine, h = h.sample[h.at+1].line, h.withoutRule()
	}
	if l.candidate = h.candidate; h.lacksIndexName() {
		l.names = slices.Insert(l.names, 0, "")
	}
	if last := &l.names[len(l.names)-1]; len(l.names) > 1 && h.delimiter != 0 && findColumn(table, *last) < 0 {
		if bare := strings.TrimRight(*last, straySeparators); bare != *last && bare != "" {
			l.notes = append(l.notes, fmt.Sprintf("dropped the stray separator that ends the name %q, and any that ends a row", *last))
			*last, l.strayEnd = bare, true
		}
	}
	for i, name := range l.names {
		switch at := findColumn(table, name); {
		case name == "":
			continue
		case at >= 0:
			name = table.fields[at].Name
		case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }):
			return nil, notAccepted("not text, and in no accepted format", "")
		default:
			name = strings.TrimSpace(name)
		}
		if l.names[i] = name; name != "" {
			l.needed = i + 1
		}
	}
	l.renameRepeats()
	if below := h.sample[h.at+1:]; len(below) > 1 && l.needed > 1 {
		width := len(below[0].cells)
		if width > len(l.names) && !slices.ContainsFunc(below, func(r sampleRow) bool { return len(r.cells) != width }) {
			l.padded = width
		}
	}
	var err error
	if l.skipped, err = h.titles(l, table); l.ruleLine > 0 {
		l.skipped = append(l.skipped, fmt.Sprintf("line %d: the rule below the header", l.ruleLine))
	}
	return l, err
}

// allows reports whether a row may have that many cells. A sheet leaves out empty ones at will.
func (l *region) allows(count int) bool {
	return count >= l.needed && count <= len(l.names) || count == l.padded || l.delimiter == 0
}

// rowFilter picks the data rows out of grids.
type rowFilter struct {
	*region
	fault     func(line int64, fault *refusal.Fault)
	starts    []int32 // of the current grid's rows, each of which has the needed cells
	lines     []int64 // of all the block's rows
	emptyRows int64   // rows of bare separators that were left out
}

func (f *rowFilter) reset() { f.lines, f.emptyRows = f.lines[:0], 0 }

func (f *rowFilter) filter(g *codec.Grid) {
	f.starts = f.starts[:0]
	simple := int32(-1)
	if !slices.Contains(f.names[f.firstCell:f.needed], "") {
		simple = int32(f.needed)
	}
	for _, row := range g.Rows {
		if row.Line <= f.headerLine {
			continue
		}
		if row.Count != simple || !startsWithText(g, row) {
			if !f.admit(g, row) {
				continue
			}
			if int(row.Count) < f.needed {
				first := len(g.Cells)
				g.Cells = append(append(g.Cells, g.CellsOf(row)...), make([]codec.Cell, f.needed-int(row.Count))...)
				row.First = int32(first)
			}
		}
		f.starts, f.lines = append(f.starts, row.First), append(f.lines, row.Line)
	}
}

func startsWithText(g *codec.Grid, row codec.Row) bool {
	cell := g.Cells[row.First]
	return cell.Start < cell.End && g.Data[cell.Start] > ' '
}

// admit decides on a row that is blank, or not as wide as the names.
func (f *rowFilter) admit(g *codec.Grid, row codec.Row) bool {
	count := int(row.Count)
	if isBlank(g, row) {
		keep := f.allows(count) && (f.delimiter != 0 && len(f.names) == 1 || f.emptyRowsUntil != nil && row.Line <= f.emptyRowsUntil())
		if !keep && count > 1 && f.delimiter != 0 {
			f.emptyRows++
		}
		return keep
	}
	if !f.allows(count) {
		f.fault(row.Line, f.wrongWidth(g, row))
		return false
	}
	for i, cell := range g.CellsOf(row) {
		if (i >= f.needed || f.names[i] == "" && i >= f.firstCell) && len(trimPadding(g.Text(cell))) > 0 {
			f.fault(row.Line, &refusal.Fault{
				Value:  refusal.Shorten(g.Text(cell)),
				Rule:   fmt.Sprintf("column %d holds a value but has no name in the header", i+1),
				Remedy: "name the column, or delete it",
			})
			return false
		}
	}
	return true
}

func (f *rowFilter) wrongWidth(g *codec.Grid, row codec.Row) *refusal.Fault {
	var shown []byte
	for i, cell := range g.CellsOf(row) {
		if i > 0 {
			shown = append(shown, string(f.delimiter)...)
		}
		if shown = append(shown, refusal.Shorten(g.Text(cell))...); refusal.Shorten(shown) != string(shown) {
			break
		}
	}
	expected, remedy := "the header has", "complete the line, or delete it if it is not a row"
	if f.headerLine == 0 {
		expected = "the table has"
	}
	if int(row.Count) > len(f.names) {
		remedy = fmt.Sprintf("put quotes around values that hold %q, or %s", f.delimiter, codec.SetProperty("delimiter", "the file's separator"))
	}
	return &refusal.Fault{
		Value: string(shown), Remedy: remedy,
		Rule: fmt.Sprintf("the row has %d fields where %s %d", row.Count, expected, len(f.names)),
	}
}

// repeatsHeader reports whether a row of several cells spells the names of the columns.
func (l *region) repeatsHeader(g *codec.Grid, cells []codec.Cell) bool {
	for i := l.needed - 1; i >= 0; i-- {
		text := g.Text(cells[i])
		if i == 0 {
			text = bytes.TrimPrefix(text, []byte("\ufeff"))
		}
		if string(text) != l.names[i] {
			return false
		}
	}
	return l.needed > 1
}
