package csv

import (
	"encoding/binary"
	"slices"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Rows are written in two passes. The first goes down each column, in a loop for its type, and
// puts each value in a cell of fixed size. The second joins the cells, row by row.

const (
	// stepCells is how many cells are filled at once: few enough for the processor's nearest cache.
	stepCells = 384
	// maxCellText leaves room in a cell for an ending and the length.
	maxCellText = scalar.ShortText - 5
)

// cell is a value's text with its ending, and in the last byte their length.
// A length of 0 leaves the value to appendValue.
type cell [scalar.ShortText]byte

// ending is the delimiter or the line end that follows a value.
type ending struct {
	word   uint32
	length int
}

func newEnding(text []byte) ending {
	var word [4]byte
	length := copy(word[:], text)
	return ending{binary.LittleEndian.Uint32(word[:]), length}
}

func (c *cell) slot() *scalar.Slot { return (*scalar.Slot)(c[:]) }

// finish puts an ending after n bytes of text. With no text, it leaves the value to appendValue.
func (c *cell) finish(n int, end ending) {
	binary.LittleEndian.PutUint32(c[n:n+4], end.word)
	if n > 0 {
		n += end.length
	}
	c[len(c)-1] = byte(n)
}

// fill puts rows from up to to of the column in every width-th cell.
func (p *cellPlan) fill(cells []cell, width, from, to int) {
	column, end := p.column, p.ending
	switch p.form {
	case formString:
		p.fillStrings(cells, width, from, to)
	case formBool:
		for i, v := range column.Bools[from:to] {
			c := &cells[i*width]
			c.finish(c.putBool(v), end)
		}
	case formInt:
		for i, v := range column.Ints[from:to] {
			c := &cells[i*width]
			c.finish(c.slot().PutInt(v), end)
		}
	case formDouble:
		for i, v := range column.Floats[from:to] {
			c := &cells[i*width]
			c.finish(c.slot().PutDouble(v), end)
		}
	case formDecimal:
		for i, v := range column.Ints[from:to] {
			c := &cells[i*width]
			c.finish(c.slot().PutDecimal(v, column.Type.Scale), end)
		}
	case formDate:
		for i, v := range column.Ints[from:to] {
			c := &cells[i*width]
			c.finish(c.slot().PutDate(v), end)
		}
	case formTimestamp:
		for i, v := range column.Ints[from:to] {
			c := &cells[i*width]
			c.finish(c.slot().PutTimestamp(v, column.Type.Kind == schema.Timestamp), end)
		}
	default:
		for i := range to - from {
			cells[i*width].finish(0, end)
		}
	}
}

func (p *cellPlan) fillStrings(cells []cell, width, from, to int) {
	data, offsets, end := p.column.Bytes[:cap(p.column.Bytes)], p.column.Offsets[from:to+1], p.ending
	for i, suspect := range p.suspects[from:to] {
		c, text, n := &cells[i*width], data[offsets[i]:], int(offsets[i+1]-offsets[i])
		if suspect || n > maxCellText || len(text) < scalar.ShortText {
			n = 0
		} else {
			scalar.CopyShort(c[:], text)
		}
		c.finish(n, end)
	}
}

// fillNulls puts the null marker over what fill made of the nulls.
func (p *cellPlan) fillNulls(cells []cell, width, from, to int, marker string) {
	var null cell
	if len(marker) <= maxCellText {
		null.finish(copy(null[:], marker), p.ending)
		null[len(null)-1] = byte(len(marker) + p.ending.length) // even if the marker is empty
	}
	for i, isNull := range p.column.Nulls[from:min(to, len(p.column.Nulls))] {
		if isNull {
			cells[i*width] = null
		}
	}
}

// putBool does not branch on v, which a processor often cannot predict.
func (c *cell) putBool(v bool) int {
	bit := 0
	if v {
		bit = 1
	}
	*(*[8]byte)(c[:]) = boolWords[bit]
	return len("false") - bit
}

var boolWords = [2][8]byte{{'f', 'a', 'l', 's', 'e'}, {'t', 'r', 'u', 'e'}}

// joinShort appends cells up to the first that is left to appendValue, and returns how many.
func joinShort(dst []byte, cells []cell) ([]byte, int) {
	at := len(dst)
	dst = slices.Grow(dst, len(cells)*scalar.ShortText)
	for i := range cells {
		c := &cells[i]
		if c[len(c)-1] == 0 {
			return dst[:at], i
		}
		scalar.CopyShort(dst[at:at+scalar.ShortText], c[:])
		at += int(c[len(c)-1])
	}
	return dst[:at], len(cells)
}

// writeStep writes rows from up to to of the prepared batch.
func (e *Encoder) writeStep(from, to int) (err error) {
	width := len(e.plans)
	e.cells = slices.Grow(e.cells[:0], (to-from)*width)[:(to-from)*width]
	for i := range e.plans {
		p := &e.plans[i]
		if p.fill(e.cells[i:], width, from, to); len(p.column.Nulls) > from {
			p.fillNulls(e.cells[i:], width, from, to, e.dialect.Null)
		}
	}
	for row, column, cells := from, 0, e.cells; ; {
		var n int
		if e.buffer, n = joinShort(e.buffer, cells); n == len(cells) {
			return e.flushIfFull()
		}
		for column += n; column >= width; column -= width {
			row++
		}
		// A long value may fill the buffer, which is flushed only at the end of a row.
		for full := true; full && column < width; full = len(e.buffer) >= codec.BlockSize {
			if e.buffer, err = e.appendValue(e.buffer, column, row); err != nil {
				return err
			}
			column, n = column+1, n+1
		}
		cells = cells[n:]
		if err := e.flushIfFull(); err != nil {
			return err
		}
	}
}
