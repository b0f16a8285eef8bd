package input

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	// remarkStart matches what is written below a table, and hardly ever in one.
	remarkStart = regexp.MustCompile(`(?i)^(((data )?sources?|(foot)?notes?|quelle|fuente|fonte|(last )?updated|as of) ?:|` +
		`(generated|exported|printed|downloaded) (on|at|by|from)\b|©|copyright \W*\d|\(\d+ rows?\b|\d+ rows? (selected|in set)|end of (report|file|data)\b)`)
	// summaryLabel matches the label of a row that sums up the others.
	summaryLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|average|mean|median|all|overall)\b`)
)

// skipFooter ends the region before the rows that deltafs.csv.footer counts.
func (l *region) skipFooter(ctx context.Context) error {
	count := l.settings.Footer
	if count == 0 {
		return nil
	}
	if l.lastRows == nil {
		var last []sampleRow
		err := l.eachGrid(ctx, func(g *codec.Grid, rows []codec.Row) bool {
			for _, row := range rows[max(0, len(rows)-count-1):] {
				last = append(last, newSampleRow(g, row).shortened())
			}
			last = last[max(0, len(last)-count-1):]
			return true
		})
		if err != nil {
			return err
		}
		l.lastRows = last
	}
	footer := l.lastRows
	if l.footerLine = l.headerLine + 1; len(footer) > count {
		l.footerLine, footer = footer[0].line+1, footer[1:]
	}
	for _, row := range footer {
		l.skipped = append(l.skipped, fmt.Sprintf("line %d: %s", row.line, row))
	}
	return nil
}

// shortened returns the row as one cell, which is enough to show it.
func (r sampleRow) shortened() sampleRow { return sampleRow{line: r.line, cells: []string{r.String()}} }

// regionStream is the records of a region, less its rule and its footer. It
// remembers the last rows, for as long as they could be a footer.
type regionStream struct {
	codec.Stream
	*region

	mu       sync.Mutex
	lastData int64       // the line of the last row that could not
	trailing []sampleRow // those below it, in order
}

func (s *regionStream) Split(b *codec.Block, visit func(*codec.Grid)) error {
	return s.Stream.Split(b, func(g *codec.Grid) {
		if len(g.Rows) > 0 && (g.Rows[0].Line <= s.ruleLine || s.footerLine > 0) {
			g.Rows = slices.DeleteFunc(g.Rows, func(row codec.Row) bool {
				return row.Line == s.ruleLine || s.footerLine > 0 && row.Line >= s.footerLine
			})
		}
		if s.strayEnd {
			trimStraySeparators(g)
		}
		if !s.settings.FooterSet {
			s.watch(g)
		}
		visit(g)
	})
}

// watch may be given the grids in any order.
func (s *regionStream) watch(g *codec.Grid) {
	const mostRows = 20
	var trailing []sampleRow
	var lastData int64
	for _, row := range slices.Backward(g.Rows) {
		if row.Line <= s.headerLine || len(trailing) == mostRows {
			break
		}
		if isBlank(g, row) {
			continue
		}
		if !s.couldBeFooter(g, row) {
			lastData = row.Line
			break
		}
		trailing = append(trailing, newSampleRow(g, row))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastData = max(s.lastData, lastData)
	s.trailing = slices.DeleteFunc(append(s.trailing, trailing...), func(r sampleRow) bool { return r.line < s.lastData })
	slices.SortFunc(s.trailing, func(a, b sampleRow) int { return cmp.Compare(a.line, b.line) })
	s.trailing = s.trailing[max(0, len(s.trailing)-mostRows):]
}

// couldBeFooter is true for a row that starts with a label, or with text and is nearly empty.
func (l *region) couldBeFooter(g *codec.Grid, row codec.Row) bool {
	var first []byte
	filled := 0
	for _, cell := range g.CellsOf(row) {
		if text := trimPadding(g.Text(cell)); len(text) > 0 {
			if filled++; filled == 1 {
				first = text
			}
		}
	}
	if filled == 1 && l.needed > 1 || int(row.Count) < l.needed && l.delimiter != 0 {
		return len(first) > 0 && !isValue(string(first))
	}
	return len(first) > 0 && first[0] > '9' && (summaryLabel.Match(first) || remarkStart.Match(first))
}

// checkFooter refuses last rows that seem not to be data. It follows a pass over all the rows.
func (s *regionStream) checkFooter() error {
	if len(s.trailing) == 0 || s.lastData == 0 {
		return nil
	}
	data := slices.DeleteFunc(slices.Clone(s.sample), func(r sampleRow) bool { return r.line <= s.headerLine || r.line > s.lastData })
	above := s.lastData
	for i, row := range s.trailing {
		if s.isFooter(row, data, row.line > above+1) {
			count := strconv.Itoa(len(s.trailing) - i)
			return refusal.New(refusal.Fault{
				Line: row.line, Value: row.String(),
				Rule:   "ambiguous row: it ends the file and is unlike the others, so it may be a label or a remark and not data",
				Remedy: codec.SetProperty("footer", count+" to skip that many last rows, or to 0 if all are data"),
			})
		}
		above = row.line
	}
	return nil
}

// isFooter compares one of the last rows with a sample of the data.
func (l *region) isFooter(row sampleRow, data []sampleRow, afterGap bool) bool {
	at := row.firstFilled()
	if at < 0 || at >= l.needed {
		return false
	}
	label, column := row.cells[at], l.table.find(l.names[at])
	if (row.filled > 1 || l.needed == 1) && slices.ContainsFunc(data, func(r sampleRow) bool { return r.firstFilled() == at && remarkStart.MatchString(r.cells[at]) }) {
		return false
	}
	if remarkStart.MatchString(label) {
		return !l.fitsAsData(row, data)
	}
	// A row that is a fault in any case need not stop a load that allows some.
	isText := column >= 0 && l.table.fields[column].Type.Kind == schema.String
	short := !l.allows(len(row.cells))
	if (short || column >= 0 && !isText) && l.settings.MaxErrors != 0 || isNullWord([]byte(label)) || label == l.settings.Null {
		return false
	}
	if !isText && holdsValues(data, at) && (column < 0 || summaryLabel.MatchString(label) || row.filled == 1 && at == 0) {
		return true
	}
	if row.filled > 1 && !short || slices.ContainsFunc(data, func(r sampleRow) bool { return r.filled <= row.filled }) {
		return false
	}
	const fewestWords = 4
	isSentence := len(strings.Fields(label)) >= fewestWords &&
		!slices.ContainsFunc(data, func(r sampleRow) bool { return at < len(r.cells) && 2*len(r.cells[at]) > len(label) })
	return short || isSentence || summaryLabel.MatchString(label) || strings.IndexAny(label, "*†#") == 0 || afterGap && column < 0 || afterGap && l.emptyRowsUntil == nil
}

// fitsAsData reports whether a row has a value in each column that holds values, of which there are several.
func (l *region) fitsAsData(row sampleRow, data []sampleRow) bool {
	values := 0
	for i, cell := range row.cells {
		if holdsValues(data, i) {
			if values++; !isValue(cell) {
				return false
			}
		}
	}
	return values > 1 && row.filled >= l.needed && l.allows(len(row.cells))
}

// firstFilled returns the position of the first cell that is not empty, or -1.
func (r sampleRow) firstFilled() int {
	return slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })
}
