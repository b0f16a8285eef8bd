package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
)

// formulaStarts are the characters after which a spreadsheet may run a cell.
const formulaStarts = "=+-@\t\r"

// quoter puts quotes around the fields that would not otherwise read back unchanged.
type quoter struct {
	delimiter      []byte
	null           string
	escapeFormulas bool
	checkAll       bool      // a number or a date could hold the delimiter, or equal the null marker
	edges          [256]bool // first or last bytes that make a string suspect
}

func newQuoter(d codec.Dialect) quoter {
	q := quoter{
		delimiter: []byte(string(d.Delimiter)), null: d.Null, escapeFormulas: d.EscapeFormulas,
		checkAll: strings.ContainsRune("+-.:", d.Delimiter) || d.Null != "" && strings.Contains("+-0123456789tfNI", d.Null[:1]),
	}
	edges := " \t\xef" + d.Null[:min(1, len(d.Null))]
	if d.EscapeFormulas {
		edges += "'" + formulaStarts
	}
	for _, c := range []byte(edges) {
		q.edges[c] = true
	}
	return q
}

// findSuspects marks at least the strings that appendText would change. It searches the column's
// bytes as a whole, which is several times faster than looking into each value.
func (q *quoter) findSuspects(suspects []bool, c *batch.Column) []bool {
	suspects = slices.Grow(suspects[:0], c.Len)[:c.Len]
	if c.Len == 0 {
		return suspects
	}
	offsets := c.Offsets[:c.Len+1]
	data := c.Bytes[:offsets[c.Len]]
	for row := range suspects {
		start, end := offsets[row], offsets[row+1]
		suspects[row] = start == end || q.edges[data[start]] || q.edges[data[end-1]]
	}
	for _, special := range [...]byte{q.delimiter[0], '"', '\n', '\r'} {
		for row := 0; row < c.Len; row++ {
			at := bytes.IndexByte(data[offsets[row]:], special)
			if at < 0 {
				break
			}
			for position := offsets[row] + int32(at); offsets[row+1] <= position; {
				row++
			}
			suspects[row] = true
		}
	}
	return suspects
}

// appendText appends a string or a column's name as a field.
func (q *quoter) appendText(dst, text []byte) []byte {
	start := len(dst)
	if q.escapeFormulas {
		// Text that already looks escaped gains an apostrophe too, so that a reader can always take one off.
		if bare := bytes.TrimLeft(text, "'"); len(bare) > 0 && strings.IndexByte(formulaStarts, bare[0]) >= 0 {
			dst = append(dst, '\'')
		}
	}
	return q.quoteFrom(append(dst, text...), start)
}

// quoteFrom quotes the field at dst[start:] in place, if it needs that.
func (q *quoter) quoteFrom(dst []byte, start int) []byte {
	if !q.needsQuotes(dst[start:]) {
		return dst
	}
	end := len(dst)
	dst = append(dst, '"')
	for field := dst[start:end]; ; {
		before, after, found := bytes.Cut(field, []byte{'"'})
		if dst = append(dst, before...); !found {
			break
		}
		dst, field = append(dst, '"', '"'), after
	}
	return append(append(dst[:start], dst[end:]...), '"')
}

func (q *quoter) needsQuotes(field []byte) bool {
	if len(field) == 0 || bytes.Contains(field, q.delimiter) || string(field) == q.null {
		return true
	}
	first, last := field[0], field[len(field)-1]
	return first == ' ' || first == '\t' || last == ' ' || last == '\t' || bytes.HasPrefix(field, []byte("\ufeff")) ||
		bytes.IndexByte(field, '"') >= 0 || bytes.IndexByte(field, '\n') >= 0 || bytes.IndexByte(field, '\r') >= 0
}
