package lines

import (
	"bytes"
	"encoding/csv"
	"iter"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
)

// usualSeparators are those that a CSV is tried with.
const usualSeparators = ",\t;|"

// Table is what reading a log needs to know of its table. The zero value is one that does not exist yet.
type Table struct {
	columns    []string
	delimiters string // the likeliest first
	headerless bool   // its CSV files have no header
}

// NewTable takes the names of a table's columns, and its properties.
func NewTable(columns []string, properties map[string]string) Table {
	t := Table{columns: columns}
	if settings, err := codec.ParseSettings(properties); err == nil { // or loading reports it
		t.delimiters, t.headerless = string(settings.View.Delimiter)+usualSeparators, !settings.Header
		if settings.Delimiter != 0 {
			t.delimiters = string(settings.Delimiter)
		}
	}
	return t
}

func (t Table) separators() string {
	if t.delimiters == "" {
		return usualSeparators
	}
	return t.delimiters
}

// names yields the fields of a line that might be a header.
func (t Table) names(line []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := line; len(rest) > 0; {
			end := bytes.IndexAny(rest, t.separators())
			if end < 0 {
				end = len(rest)
			}
			if name := bytes.Trim(rest[:end], "\ufeff\" \r\n"); len(name) > 0 && !yield(name) {
				return
			}
			rest = rest[min(end+1, len(rest)):]
		}
	}
}

func (t Table) has(name []byte) bool {
	return slices.ContainsFunc(t.columns, func(column string) bool {
		return len(column) == len(name) && strings.EqualFold(column, string(name))
	})
}

// isHeader reports whether a line names columns. Any line can, since a program
// that restarts writes its header again; the first needs less to show for it.
func (s Splitter) isHeader(line []byte) bool {
	if s.table.headerless || s.layout.Header == string(line) {
		return !s.table.headerless
	}
	var names, known int
	for name := range s.table.names(line) {
		if names++; s.table.has(name) || s.inHeader(name) {
			known++
		} else if name[0] >= '0' && name[0] <= '9' {
			return false
		}
	}
	switch {
	case known*2 > names && (names > 1 || !s.started):
		return true
	case s.started:
		return false
	case len(s.table.columns) == 0 && s.layout.Header == "":
		return names > 1 || names == 1 && s.namedCSV
	}
	return known > 1 || known == 1 && s.merge
}

// inHeader stands in for the columns of a table that the log itself creates.
func (s Splitter) inHeader(name []byte) bool {
	if len(s.table.columns) == 0 {
		for old := range s.table.names([]byte(s.layout.Header)) {
			if bytes.EqualFold(old, name) {
				return true
			}
		}
	}
	return false
}

// Header returns the log's header, or "" if lines would read the same without it.
func (s Splitter) Header() string {
	var names []string
	for name := range s.table.names([]byte(s.layout.Header)) {
		names = append(names, string(name))
	}
	if slices.Equal(names, s.table.columns) {
		return ""
	}
	return s.layout.Header
}

// header names the table's columns, with the delimiter that gives the most rows a field for each.
func (t Table) header(rows []row) string {
	const sample = 100
	var text strings.Builder
	w, most := csv.NewWriter(&text), -1
	for _, delimiter := range t.separators() {
		fitting := 0
		for _, r := range rows[:min(len(rows), sample)] {
			reader := csv.NewReader(bytes.NewReader(r.text))
			reader.Comma, reader.LazyQuotes = delimiter, true
			if fields, _ := reader.Read(); len(fields) == len(t.columns) {
				fitting++
			}
		}
		if fitting > most {
			w.Comma, most = delimiter, fitting
		}
	}
	_ = w.WriteAll([][]string{t.columns}) // a string takes any write
	return text.String()
}
