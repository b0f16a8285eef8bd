package csv

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// Decoder splits delimited text into cells. Quoting is RFC 4180's, except that
// padding may surround the quotes, and that a quote inside a bare field is text.
type Decoder struct {
	// Quoting, if set, takes the place of doubled quotes.
	Quoting codec.Quoting
	// RowWidth, if set, refuses a quote that joins lines of that many fields each.
	RowWidth int

	text      *codec.Text
	delimiter []byte
}

// NewDecoder returns a decoder of the rest of text.
func NewDecoder(text *codec.Text, delimiter rune) *Decoder {
	return &Decoder{text: text, delimiter: []byte(string(delimiter))}
}

// Next implements codec.Stream.
func (d *Decoder) Next(b *codec.Block, size int) error { return d.text.Next(b, size, d.lastRecordEnd) }

// lastRecordEnd hops from quote to quote, so text without quotes costs almost nothing.
func (d *Decoder) lastRecordEnd(data []byte) (end int) {
	if d.Quoting == codec.NoQuotes {
		return codec.LastLineEnd(data)
	}
	for pos := 0; ; {
		n := bytes.IndexByte(data[pos:], '"')
		if n < 0 {
			if after := codec.LastLineEnd(data[pos:]); after > 0 {
				return pos + after
			}
			return end
		}
		quote := pos + n
		if after := codec.LastLineEnd(data[pos : quote+1]); after > 0 {
			end = pos + after
		}
		pos = quote + 1
		if d.opensField(data, quote) {
			closing, _ := d.closingQuote(data, pos)
			if closing < 0 {
				return end
			}
			pos = closing + 1
		}
	}
}

// opensField reports whether only padding lies between the start of a field and data[quote].
func (d *Decoder) opensField(data []byte, quote int) bool {
	for quote > 0 && d.isPadding(data[quote-1]) {
		quote--
	}
	return quote == 0 || data[quote-1] == '\n' || data[quote-1] == '\r' || bytes.HasSuffix(data[:quote], d.delimiter)
}

func (d *Decoder) isPadding(c byte) bool { return (c == ' ' || c == '\t') && c != d.delimiter[0] }

// Split implements codec.Stream. It first marks every byte that can end a
// field, a bit for each, and then visits only those.
func (d *Decoder) Split(b *codec.Block, visit func(*codec.Grid)) error {
	if err := d.text.Decode(b); err != nil || len(b.Data) == 0 {
		return err
	}
	if b.Last && bytes.HasSuffix(b.Data, []byte("\n\x1a")) { // the end-of-file mark of DOS
		b.Data = b.Data[:len(b.Data)-1]
	}
	if last := b.Data[len(b.Data)-1]; last != '\n' && last != '\r' {
		b.Data = append(b.Data, '\n')
	}
	words := (len(b.Data) + markSpan - 1) / markSpan
	b.Marks = slices.Grow(b.Marks[:0], words)[:words]
	markSpecials(b.Marks, b.Data, d.delimiter[0])

	t := tokenizer{Decoder: d, Block: b, line: b.Line, rowLine: b.Line, size: len(b.Data)}
	for t.start < t.size {
		b.Clear()
		err := t.fillGrid()
		if visit(&b.Grid); err != nil {
			return err
		}
	}
	return nil
}

// tokenizer is the state of one Split.
type tokenizer struct {
	*Decoder
	*codec.Block
	size          int // of the records; messages for broken cells follow them in Data
	start         int // of the current field
	line, rowLine int64
}

// fillGrid splits whole rows until the grid is full enough, or the block ends.
func (t *tokenizer) fillGrid() error {
	for t.start < t.size && len(t.Cells) < codec.GridCells {
		first := len(t.Cells)
		for ended := false; !ended; {
			stop := t.bareFields(first + codec.MaxColumns)
			if len(t.Cells)-first >= codec.MaxColumns {
				return codec.TooManyColumns(t.rowLine)
			}
			var err error
			if ended, err = t.field(stop); err != nil {
				return err
			}
		}
		t.Rows = append(t.Rows, codec.Row{Line: t.rowLine, First: int32(first), Count: int32(len(t.Cells) - first)})
		t.line++
		t.rowLine = t.line
	}
	return nil
}

// bareFields adds cells for as long as one-byte delimiters end them, or until
// there are about limit cells. It returns the position of the next marked byte.
func (t *tokenizer) bareFields(limit int) int {
	data, marks, cells, start, delimiter := t.Data, t.Marks, t.Cells, uint(t.start), t.delimiter[0]
	if len(t.delimiter) > 1 {
		return t.nextMark(t.start)
	}
	word := start / markSpan
	mask := marks[word] &^ (1<<(start%markSpan) - 1)
	for {
		for mask == 0 {
			if word++; len(cells) >= limit {
				t.Cells = cells
				return 0
			}
			mask = marks[word]
		}
		pos := word*markSpan + uint(bits.TrailingZeros64(mask))
		if data[pos] != delimiter {
			t.Cells, t.start = cells, int(start)
			return int(pos)
		}
		cells = append(cells, codec.Cell{Start: uint32(start), End: uint32(pos)})
		start, mask = pos+1, mask&(mask-1)
	}
}

// nextMark returns the first marked byte at or after pos. The block's final line end is one.
func (t *tokenizer) nextMark(pos int) int {
	word := pos / markSpan
	mask := t.Marks[word] &^ (1<<(pos%markSpan) - 1)
	for mask == 0 {
		word++
		mask = t.Marks[word]
	}
	return word*markSpan + bits.TrailingZeros64(mask)
}

// field adds the cell whose first marked byte is at stop, and reports whether it ends the row.
func (t *tokenizer) field(stop int) (ended bool, err error) {
	cell := codec.Cell{Start: uint32(t.start), End: uint32(stop)}
	switch c := t.Data[stop]; {
	case c == '\n' || c == '\r':
	case c == '"' && t.Quoting != codec.NoQuotes && t.opensField(t.Data, stop):
		if cell, stop, err = t.quoted(stop); err != nil {
			return false, err
		}
	default:
		stop = t.fieldEnd(stop)
		cell.End = uint32(stop)
	}
	t.Cells = append(t.Cells, cell)
	switch t.Data[stop] {
	case '\r':
		if stop+1 < t.size && t.Data[stop+1] == '\n' {
			stop++
		}
		fallthrough
	case '\n':
		t.start = stop + 1
		return true, nil
	}
	t.start = stop + len(t.delimiter)
	return false, nil
}

// fieldEnd returns the first delimiter or line end at or after pos.
func (t *tokenizer) fieldEnd(pos int) int {
	for pos = t.nextMark(pos); !t.endsField(pos); {
		pos = t.nextMark(pos + 1)
	}
	return pos
}

func (t *tokenizer) endsField(pos int) bool {
	c := t.Data[pos]
	return c == '\n' || c == '\r' ||
		c == t.delimiter[0] && (len(t.delimiter) == 1 || bytes.HasPrefix(t.Data[pos:], t.delimiter))
}

// quoted reads the field that a quote opens, and returns where it ends.
func (t *tokenizer) quoted(quote int) (cell codec.Cell, stop int, err error) {
	start := quote + 1
	end := t.nextMark(start)
	closing := end
	if t.Data[end] != '"' || t.Data[end+1] == '"' || t.Quoting == codec.BackslashQuotes {
		var escaped bool
		if closing, escaped = t.closingQuote(t.Data[:t.size], start); closing < 0 {
			return cell, 0, refusal.New(refusal.Fault{
				Line: t.line, Value: refusal.Shorten(t.Data[quote:t.size]),
				Rule: "a quote is never closed", Remedy: "check whether the file was cut short; if quotes are text, " + codec.SetProperty("quote", "none"),
			})
		}
		lines := codec.CountLines(t.Data[start:closing])
		if lines > 0 && t.RowWidth > 1 {
			if err := t.checkJoin(quote, closing); err != nil {
				return cell, 0, err
			}
		}
		t.line += lines
		if end = closing; escaped {
			end = start + t.unescape(t.Data[start:closing])
		}
	}
	for stop = closing + 1; t.isPadding(t.Data[stop]); {
		stop++
	}
	if t.endsField(stop) {
		return codec.Cell{Start: uint32(start), End: uint32(end), Kind: codec.Quoted}, stop, nil
	}
	if len(t.Data) == t.size {
		t.Data = append(t.Data, "text follows the closing quote; a quote inside a quoted field must be doubled, "+
			"unless "+codec.SettingsPrefix+"quote is backslash or none"...)
	}
	return codec.Cell{Start: uint32(t.size), End: uint32(len(t.Data)), Kind: codec.Broken}, t.fieldEnd(stop), nil
}
