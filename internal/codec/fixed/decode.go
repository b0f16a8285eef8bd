package fixed

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// Decoder splits records into cells of UTF-8, with their padding. A line may end in LF or CRLF,
// and may lack its last spaces, as COBOL's line sequential files do. As in CSV, an empty line is
// no record unless there is only one field, and nor is the end-of-file mark of DOS.
type Decoder struct {
	r      io.Reader
	layout *Layout
	width  int    // of a record, without its line end
	cr, lf []byte // encoded
	rest   []byte // read, but not yet in a block
	line   int64  // of rest
}

// NewDecoder returns a decoder of r. A record's number counts as its line.
func NewDecoder(r io.Reader, l *Layout) *Decoder {
	return &Decoder{
		r: r, layout: l, width: l.RecordSize() - len(l.Newline), line: 1,
		cr: []byte(encodeASCII(l.Charset, "\r")), lf: []byte(encodeASCII(l.Charset, "\n")),
	}
}

// Next implements codec.Stream.
func (d *Decoder) Next(b *codec.Block, size int) error {
	const longLine = 64 << 10 // up to which a line that is too long is a fault of that row alone
	size = max(size, d.width+longLine)
	data := slices.Grow(append(b.Data[:0], d.rest...), size)[:len(d.rest)+size]
	n, err := io.ReadFull(d.r, data[len(d.rest):])
	b.Last = err == io.EOF || err == io.ErrUnexpectedEOF // a wrapped one is a failure
	if err != nil && !b.Last {
		return err
	}
	data = data[:len(d.rest)+n]
	end, count := len(data)/d.width*d.width, len(data)/d.width
	if d.layout.Newline != "" {
		end, count = bytes.LastIndex(data, d.lf)+1, bytes.Count(data, d.lf)
	}
	if b.Last {
		end = len(data)
	} else if end == 0 {
		return refusal.New(refusal.Fault{
			Line: d.line, Rule: fmt.Sprintf("no line end follows the record's %d bytes", d.width),
			Remedy: `if the file has none, give the view newline = "none"`,
		})
	}
	b.Data, b.Line, b.First = data[:end], d.line, d.line == 1
	d.rest, d.line = append(d.rest[:0], data[end:]...), d.line+int64(count)
	return nil
}

// Records yields each record of a block that has not been split, with its line end.
func (d *Decoder) Records(b *codec.Block) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for data, line := b.Data, b.Line; len(data) > 0; line++ {
			end := min(d.width, len(data))
			if d.layout.Newline != "" {
				if end = bytes.Index(data, d.lf) + 1; end == 0 {
					end = len(data)
				}
			}
			if !yield(line, data[:end]) {
				return
			}
			data = data[end:]
		}
	}
}

// Split implements codec.Stream.
func (d *Decoder) Split(b *codec.Block, visit func(*codec.Grid)) error {
	var charset transform.Transformer
	if d.layout.Charset.Encoding != nil {
		charset = d.layout.Charset.Encoding.NewDecoder()
	}
	b.Clear()
	size := len(b.Data)
	for line, record := range d.Records(b) {
		if d.isFiller(record) {
			continue
		}
		b.Rows = append(b.Rows, codec.Row{Line: line, First: int32(len(b.Cells)), Count: int32(len(d.layout.Fields))})
		if d.addCells(&b.Grid, record, line == 1, charset); len(b.Cells) >= codec.GridCells {
			visit(&b.Grid)
			b.Clear()
			b.Data = b.Data[:size]
		}
	}
	visit(&b.Grid)
	return nil
}

// cutLineEnd returns a record without its line end, and whether it had one.
func (d *Decoder) cutLineEnd(record []byte) (_ []byte, ended bool) {
	if d.layout.Newline != "" {
		if record, ended = bytes.CutSuffix(record, d.lf); ended {
			record = bytes.TrimSuffix(record, d.cr)
		}
	}
	return record, ended
}

// isFiller reports whether a record is an empty line or the end-of-file mark.
func (d *Decoder) isFiller(record []byte) bool {
	record, ended := d.cutLineEnd(record)
	if ended {
		return len(record) == 0 && len(d.layout.Fields) > 1
	}
	return string(record) == "\x1a" && (d.width > 1 || d.layout.Newline != "")
}

func (d *Decoder) addCells(g *codec.Grid, record []byte, first bool, charset transform.Transformer) {
	record, ended := d.cutLineEnd(record)
	if first && charset == nil && len(record) != d.width { // in a record of the full width, the mark is part of a value
		record = bytes.TrimPrefix(record, []byte("\ufeff"))
	}
	if len(record) > d.width || len(record) < d.width && !ended {
		g.AddCell(fmt.Appendf(nil, "the record has %d bytes, where the view's widths add up to %d", len(record), d.width), codec.Broken)
		g.Cells = append(g.Cells, make([]codec.Cell, len(d.layout.Fields)-1)...)
		return
	}
	for _, f := range d.layout.Fields {
		raw, start := record[:min(f.Width, len(record))], len(g.Data)
		record = record[len(raw):]
		var err error
		if charset == nil {
			g.Data = append(g.Data, raw...)
		} else {
			g.Data, _, err = transform.Append(charset, g.Data, raw)
		}
		if text := g.Data[start:]; err != nil || !utf8.Valid(text) || charset != nil && bytes.ContainsRune(text, utf8.RuneError) {
			g.AddCell(fmt.Appendf(nil, "the bytes %q are not valid %s", refusal.Shorten(raw), d.layout.Charset.Name), codec.Broken)
			continue
		}
		for range f.Width - len(raw) {
			g.Data = append(g.Data, ' ')
		}
		g.Cells = append(g.Cells, codec.Cell{Start: uint32(start), End: uint32(len(g.Data)), Kind: codec.Quoted})
	}
}
