package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// header is where a candidate's column names are.
type header struct {
	*candidate
	at      int // in the sample
	matches int // names that are columns of the table
}

func (h header) row() sampleRow { return h.sample[h.at] }

// findHeader takes the first row that names the most columns of the table. If
// no row names any, the shape of the rows decides. The sample is not empty.
func findHeader(c *candidate, table fieldIndex) header {
	h := header{candidate: c}
	for i, row := range c.sample {
		if h.matches == len(table.fields) {
			break
		}
		if row.filled > h.matches {
			if n := countMatches(row, table); n > h.matches {
				h.at, h.matches = i, n
			}
		}
	}
	if h.matches == 0 {
		h.at = headerByShape(c)
	}
	return h
}

func countMatches(row sampleRow, table fieldIndex) (n int) {
	for _, cell := range row.cells {
		if cell != "" && findColumn(table, cell) >= 0 {
			n++
		}
	}
	return n
}

// findColumn matches a header cell as it is, or else without padding of any kind or a formula's escape.
func findColumn(table fieldIndex, name string) int {
	if i := table.find(name); i >= 0 {
		return i
	}
	if bare := string(unescapeFormula([]byte(strings.TrimSpace(name)))); bare != name {
		return table.find(bare)
	}
	return -1
}

// headerByShape returns the first row, unless the rows above some other are clearly a title.
func headerByShape(c *candidate) int {
	rows := c.sample
	width, fullest := usualWidth(rows), 0
	isComment := func(r sampleRow) bool {
		return strings.HasPrefix(r.cells[0], "#") && width > 1 && (r.filled == 1 || len(r.cells) != width && c.delimiter != 0)
	}
	at := 0
	for i, row := range rows {
		if row.filled > fullest && !isComment(row) {
			at, fullest = i, row.filled
		}
	}
	if at == 0 || at == len(rows)-1 && !isComment(rows[0]) || slices.ContainsFunc(rows[at].cells, isValueButNoYear) {
		return 0
	}
	above, names := rows[:at], rows[at]
	if !slices.ContainsFunc(above, func(r sampleRow) bool { return !isComment(r) }) || above[at-1].line < names.line-1 {
		return at
	}
	if outgrowsPreamble(rows, at) || (header{candidate: c, at: at}).hasRule() {
		return at
	}
	// With no blank line below it, a title is narrow or padded, and the names stand above values.
	isRagged := func(r sampleRow) bool {
		return r.filled > 1 && len(r.cells) != width && c.delimiter != 0 && !isComment(r)
	}
	if slices.ContainsFunc(rows[:at+1], isRagged) {
		return 0
	}
	for i, name := range names.cells {
		if name != "" && holdsValues(rows[at+1:], i) {
			return at
		}
	}
	return 0
}

// outgrowsPreamble reports whether a row is wider than all those above it, and stands
// above rows of its own width, with a name where they have values.
func outgrowsPreamble(rows []sampleRow, at int) bool {
	names, widest := rows[at].cells, 0
	for _, row := range rows[:at] {
		widest = max(widest, len(row.cells))
	}
	alike := slices.DeleteFunc(slices.Clone(rows[at+1:]), func(r sampleRow) bool { return len(r.cells) != len(names) })
	if widest >= len(names) || widest+1 == len(names) && len(alike) < 2 || 2*len(alike) < len(rows)-at-1 {
		return false
	}
	return namesValues(names, alike)
}

// namesValues reports whether some cell is a word, above a column of values.
func namesValues(names []string, below []sampleRow) bool {
	for i, name := range names {
		if name != "" && !isValue(name) && !isNullWord([]byte(name)) && holdsValues(below, i) {
			return true
		}
	}
	return false
}

// isValue reports whether a cell is a number, a date or a boolean, and so hardly a name.
func isValue(cell string) bool { return kindOf(cell) != 0 }

// kindOf returns sawNumber, sawTime, sawBool or 0.
func kindOf(cell string) traits {
	var p profiler
	var g profile
	p.cell(&g, []byte(strings.Trim(cell, "%$€£¥")), codec.Bare)
	g.add(sawTime, g.seen&sawTime != 0)
	return g.seen & (sawNumber | sawTime | sawBool)
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && year >= 1800 && year < 2200
}

func isValueButNoYear(cell string) bool { return isValue(cell) && !isYear(cell) }

// holdsValues reports whether a column of the sample has values and no other text.
func holdsValues(rows []sampleRow, column int) (found bool) {
	for _, row := range rows {
		if column < len(row.cells) && row.cells[column] != "" {
			if found = isValue(row.cells[column]); !found {
				return false
			}
		}
	}
	return found
}

// looksLikeData reports whether the supposed header holds values. Several years can
// be names, and so can a value that is unlike all those below it.
func (h header) looksLikeData(table fieldIndex) bool {
	if h.numbersColumns() {
		return false
	}
	years, below := 0, h.sample[h.at+1:]
	for i, cell := range h.row().cells {
		switch {
		case cell == "" || findColumn(table, cell) >= 0:
		case !isYear(cell) && i > 0 && isValue(cell) && standsOut(cell, below, i):
		case isYear(cell) && standsOut(cell, below, i):
			years += 2
		case isYear(cell):
			years++
		case isValue(cell):
			return true
		}
	}
	return years == 1 && h.matches == 0 && !namesValues(h.row().cells, below)
}

// standsOut reports whether a value is of another kind than all those in a column, of which there are
// some. Years are a kind: the whole numbers of about their size.
func standsOut(value string, rows []sampleRow, column int) bool {
	kind := func(cell string) traits {
		const sawYear = sawObject // which no cell is
		if n, err := strconv.Atoi(cell); err == nil && isYear(value) && n >= 500 && n < 20_000 {
			return sawYear
		}
		return max(sawText, kindOf(cell))
	}
	own, others := kind(value), 0
	for _, row := range rows {
		if column < len(row.cells) && row.cells[column] != "" && !isNullWord([]byte(row.cells[column])) {
			other := kind(row.cells[column])
			// Among text, a number that is no year may be a code like the others.
			if other == own || other == sawText && own == sawNumber {
				return false
			}
			if others++; other == sawText {
				others++
			}
		}
	}
	return others > 1
}

func (h header) missing() error {
	return refusal.New(refusal.Fault{
		Kind: refusal.NoHeader, Line: h.row().line, Value: h.row().String(),
		Rule:   "the first row looks like data, and not like the names of columns",
		Remedy: "add a header, or " + codec.SetProperty("header", "false; or to true, if those are the names"),
	})
}

// titles returns the lines above the header, unless one of them could be a row.
func (h header) titles(l *region, table fieldIndex) ([]string, error) {
	var titles []string
	for _, row := range h.sample[:h.at] {
		if h.couldBeData(row, l, table) {
			return nil, refusal.New(refusal.Fault{
				Line: row.line, Value: row.String(),
				Rule:   fmt.Sprintf("the line stands above the header, which is on line %d, but could be a row", h.row().line),
				Remedy: "delete it, or move it below the header",
			})
		}
		titles = append(titles, fmt.Sprintf("line %d: %s", row.line, row))
	}
	return titles, nil
}

// couldBeData is true for a row as full as the header, and for one that fits the
// table with more in it than a single text.
func (h header) couldBeData(row sampleRow, l *region, table fieldIndex) bool {
	if h.delimiter != 0 && !l.allows(len(row.cells)) {
		return false
	}
	if row.filled >= h.row().filled {
		return true
	}
	reader := cellReader{region: l}
	reader.settings = l.settings
	typed := false
	for i, cell := range row.cells {
		if cell == "" {
			continue
		}
		if i >= len(l.names) || l.names[i] == "" {
			return false
		}
		at := findColumn(table, l.names[i])
		if at < 0 { // a new column, whose type the rows below suggest
			if holdsValues(h.sample[h.at+1:], i) && !isValue(cell) {
				return false
			}
			typed = typed || isValue(cell)
			continue
		}
		column := boundColumn{target: newTarget(table.fields[at], "")}
		if fault := reader.cell(batch.NewColumn(column.Type), &column, []byte(cell), codec.Bare); fault != nil && fault.Kind != refusal.AmbiguousValue {
			return false
		}
		typed = typed || column.Type.Kind != schema.String
	}
	return typed || row.filled > 1
}

// checkUnitsRow refuses a first row that holds only text, all of it above the values
// of new columns. As data it would make strings of them.
func (l *region) checkUnitsRow(table fieldIndex) error {
	at := slices.IndexFunc(l.sample, func(r sampleRow) bool { return r.line > l.headerLine })
	if at < 1 || len(l.sample)-at < 3 || l.needed == 1 || l.sample[at].filled >= l.sample[at+1].filled && l.sample[at].filled == 1 {
		return nil
	}
	row := l.sample[at]
	for i, cell := range row.cells {
		if cell != "" && (i >= l.needed || table.find(l.names[i]) >= 0 || isValue(cell) || !holdsValues(l.sample[at+1:], i)) {
			return nil
		}
	}
	return refusal.New(refusal.Fault{
		Line: row.line, Value: row.String(),
		Rule:   "ambiguous row: it has text only where the other rows have numbers or dates, so it may be units and not data",
		Remedy: "delete it; or, to load it, create those columns as strings",
	})
}
