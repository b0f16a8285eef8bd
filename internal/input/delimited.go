package input

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// delimited is CSV or one of its kin.
type delimited struct {
	*file
	delimiters []rune              // those that it might have, the likeliest first
	candidates map[rune]*candidate // by delimiter, for those that were tried
	hintLength int                 // of a first line such as sep=;
	likeView   bool                // its line ends and byte order mark are those of the table's views
	signs      quoteSigns
}

func newDelimited(f *file, head []byte, text *codec.Text) *delimited {
	d := &delimited{file: f, candidates: map[rune]*candidate{}}
	defer func() { d.signs = findQuoteSigns(text) }() // last, since it overwrites head
	view, marked := f.settings.View, text.Marked()
	line, end := codec.CutLine(head)
	newline := firstNewline(head)
	d.likeView = (newline == "" || newline == view.Newline) && marked == (view.Charset.Mark != "")
	if hint, ok := strings.CutPrefix(strings.ToLower(string(bytes.Trim(line[:min(len(line), 16)], `"`))), "sep="); ok {
		if delimiter, err := codec.ParseDelimiter(hint); err == nil {
			d.delimiters, d.hintLength, d.likeView = []rune{delimiter}, len(line)+len(end), false
			return d
		}
	}
	if f.settings.Delimiter != 0 {
		d.delimiters = []rune{f.settings.Delimiter}
		return d
	}
	if extension := f.extension(); extension == ".tsv" || extension == ".tab" {
		d.delimiters = []rune{'\t'}
		// The name of a single column is no title, though a value below it may hold a comma.
		if len(line) > 0 && !bytes.ContainsAny(line, ",;|"+string(view.Delimiter)) {
			return d
		}
	}
	for _, delimiter := range [...]rune{view.Delimiter, ',', '\t', ';', '|'} {
		if !slices.Contains(d.delimiters, delimiter) {
			d.delimiters = append(d.delimiters, delimiter)
		}
	}
	return d
}

// firstNewline returns the first line end that is not in quotes.
func firstNewline(text []byte) string {
	quoted := false
	for i, c := range text {
		if quoted = quoted != (c == '"'); !quoted && (c == '\r' || c == '\n') {
			_, end := codec.CutLine(text[i:])
			return string(end)
		}
	}
	return ""
}

func (d *delimited) hasRows(table fieldIndex) (bool, error) {
	c, err := d.candidate(d.delimiters[0])
	if err != nil || !c.whole || len(c.sample) > 1 {
		return true, err
	}
	if !d.settings.Header {
		return c.lastLine > 0, nil
	}
	if len(c.sample) == 0 {
		return false, nil
	}
	h, err := d.chooseHeader(table)
	if err != nil {
		return true, err
	}
	l, err := newRegion(h, table)
	return err != nil || h.lastLine > l.headerLine && (len(l.names) == 1 || d.hasEmptyRow(l, table)) ||
		h.looksLikeData(table) && !d.settings.HeaderSet, nil
}

// hasEmptyRow reports whether a file with nothing else below its header has a row of nulls.
func (d *delimited) hasEmptyRow(l *region, table fieldIndex) bool {
	l.emptyRowsUntil = d.emptyRowsUntil(context.Background(), l, table)
	found, err := hasDataRow(l)
	return found || err != nil
}

func (d *delimited) candidate(delimiter rune) (*candidate, error) {
	if c := d.candidates[delimiter]; c != nil {
		return c, nil
	}
	how, linesAreRows := d.chooseReading(delimiter)
	c := &candidate{settings: d.settings, delimiter: delimiter, open: func(int64) (codec.Stream, func(), error) { return d.open(how) }}
	if err := c.takeSample(); err != nil {
		return nil, err
	}
	if how.quoting != d.settings.Quoting {
		c.note = quotingNotes[how.quoting]
	}
	if linesAreRows {
		how.rowWidth = usualWidth(c.sample)
		if how.rowWidth == 1 && slices.ContainsFunc(c.sample, func(r sampleRow) bool { return strings.ContainsAny(r.cells[0], "\r\n") }) {
			c.note = "quotes join lines into one value; if they are text, " + codec.SetProperty("quote", "none")
		}
	}
	d.candidates[delimiter], d.memory = c, d.memory+c.size
	return c, nil
}

func (d *delimited) region(table fieldIndex) (*region, error) {
	if d.settings.Header {
		h, err := d.chooseHeader(table)
		if h.candidate == nil || err != nil {
			return nil, err
		}
		if !d.settings.HeaderSet && h.looksLikeData(table) {
			return nil, h.missing()
		}
		return newRegion(h, table)
	}
	return d.headerless(table)
}

// chooseHeader takes the delimiter that gives the most names of the table's columns, or
// else the one that gives a regular grid. It returns no candidate for an empty file.
func (d *delimited) chooseHeader(table fieldIndex) (header, error) {
	var headers []header
	var damage error
	for _, delimiter := range d.delimiters {
		c, err := d.candidate(delimiter)
		switch {
		case err != nil:
			return header{}, err
		case len(c.sample) == 0 && c.whole:
			return header{}, nil
		case len(c.sample) == 0 && damage == nil:
			if damage = c.damage; damage == nil {
				damage = tooManyBlankLines()
			}
		case len(c.sample) > 0:
			h := findHeader(c, table)
			if h.at == 0 && h.matches > 0 && h.matches == h.row().filled && (h.matches > 1 || len(table.fields) == 1) {
				return h, nil
			}
			headers = append(headers, h)
		}
	}
	if len(headers) == 0 {
		return header{}, damage
	}
	if best := slices.MaxFunc(headers, func(a, b header) int { return a.matches - b.matches }); best.matches > 0 {
		return best, nil
	}
	best, err := mostRegular(headers)
	if err == nil && best.regularity() == 0 { // reading it all as one column must not hide the damage
		err = damage
	}
	return best, err
}

// regularity rates a delimiter by the grid that it gives.
func (h header) regularity() int {
	names, below := h.row().cells, h.sample[h.at+1:]
	switch {
	case len(names) < 2 || h.row().broken != "":
		return 0
	case len(below) > 0 && usualWidth(below) != len(names), h.row().filled < 2:
		return 1
	case slices.ContainsFunc(below, func(r sampleRow) bool { return len(r.cells) != len(names) }):
		return 2
	case h.delimiter == '\t': // tabs are seldom text
		return 4
	}
	return 3
}

func mostRegular(headers []header) (header, error) {
	slices.SortStableFunc(headers, func(a, b header) int { return cmp.Or(b.regularity()-a.regularity(), b.row().filled-a.row().filled) })
	best := headers[0]
	if len(headers) > 1 && best.regularity() > 0 && best.regularity() == headers[1].regularity() && !best.splitsBetter(headers[1]) {
		return header{}, ambiguousDelimiter(best.row().line, best.delimiter, headers[1].delimiter)
	}
	return best, nil
}

// splitsBetter reports whether a delimiter gives more names than another, and no fewer numbers and dates.
func (h header) splitsBetter(other header) bool {
	values := func(h header) (n int) {
		for _, row := range h.sample[h.at+1:] {
			for _, cell := range row.cells {
				if isValue(cell) {
					n++
				}
			}
		}
		return n
	}
	return h.row().filled > other.row().filled && values(h) >= max(1, values(other))
}

func ambiguousDelimiter(line int64, a, b rune) error {
	return refusal.New(refusal.Fault{
		Line: line, Rule: fmt.Sprintf("ambiguous delimiter: either %q or %q could separate the fields", a, b),
		Remedy: "start the file with a line such as sep=" + string(b) + ", or " + codec.SetProperty("delimiter", "one of them"),
	})
}

// headerless takes the cells to be the table's columns, in order.
func (d *delimited) headerless(table fieldIndex) (*region, error) {
	var chosen *candidate
	for i, delimiter := range d.delimiters {
		c, err := d.candidate(delimiter)
		if err != nil {
			return nil, err
		}
		width := usualWidth(c.sample)
		fits := width == len(table.fields) || len(table.fields) == 0 && width > 1
		if i == 0 || fits {
			chosen = c
		}
		if fits || len(table.fields) == 1 {
			break
		}
	}
	if chosen.whole && chosen.lastLine == 0 {
		return nil, nil
	}
	return positional(chosen, table)
}

// positional names the cells of a file without a header. If its first row is the table's
// own header all the same, that is used, provided that it cannot be data.
func positional(c *candidate, table fieldIndex) (*region, error) {
	names := table.fields.Names()
	if len(names) == 0 {
		for i := range max(1, usualWidth(c.sample)) {
			names = append(names, positionalName(i))
		}
	} else if len(c.sample) > 0 && len(c.sample[0].cells) == len(names) && countMatches(c.sample[0], table) == len(names) {
		if slices.ContainsFunc(table.fields, func(f schema.Field) bool { return f.Type.Kind != schema.String }) {
			return newRegion(header{candidate: c, matches: len(names)}, table)
		}
		if !c.settings.HeaderSet {
			return nil, refusal.New(refusal.Fault{
				Line: c.sample[0].line, Value: c.sample[0].String(),
				Rule:   "ambiguous first row: it could be a header, but the table's views have none",
				Remedy: codec.SetProperty("header", "true or false"),
			})
		}
	}
	return &region{candidate: c, names: names, needed: len(names)}, nil
}
