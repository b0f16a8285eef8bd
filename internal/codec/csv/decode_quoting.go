package csv

import (
	"bytes"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// closingQuote finds the end of the quoted text that starts at pos, or returns -1.
func (d *Decoder) closingQuote(data []byte, pos int) (closing int, escaped bool) {
	if d.Quoting == codec.BackslashQuotes {
		for ; pos < len(data); pos++ {
			switch data[pos] {
			case '"':
				return pos, escaped
			case '\\':
				pos, escaped = pos+1, true
			}
		}
		return -1, escaped
	}
	for {
		n := bytes.IndexByte(data[pos:], '"')
		if n < 0 {
			return -1, escaped
		}
		if pos += n + 1; pos == len(data) || data[pos] != '"' {
			return pos - 1, escaped
		}
		pos, escaped = pos+1, true
	}
}

// unescape removes the escapes of quoted text, in place, and returns the new length.
func (d *Decoder) unescape(text []byte) int {
	escape, n := byte('"'), 0
	if d.Quoting == codec.BackslashQuotes {
		escape = '\\'
	}
	for i := 0; i < len(text); i++ {
		if text[i] == escape && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == escape) {
			i++
		}
		text[n] = text[i]
		n++
	}
	return n
}

// checkJoin refuses the quotes at these positions if each of the lines that they join is a whole row.
func (t *tokenizer) checkJoin(opening, closing int) error {
	start := bytes.LastIndexAny(t.Data[:opening], "\r\n") + 1
	for pos := start; pos <= closing; {
		line, end := codec.CutLine(t.Data[pos:t.size])
		if pos += len(line) + len(end); len(line) > 0 && bytes.Count(line, t.delimiter)+1 != t.RowWidth {
			return nil
		}
	}
	return refusal.New(refusal.Fault{
		Line: t.line, Value: refusal.Shorten(t.Data[opening : closing+1]),
		Rule:   "ambiguous quote: it joins several lines into one row, but each of them is a whole row too",
		Remedy: codec.SetProperty("quote", "none if quotes are text, or else to double"),
	})
}
