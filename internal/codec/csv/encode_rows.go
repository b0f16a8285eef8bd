package csv

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Encoder writes rows in a dialect. The output of several encoders can be joined, since only
// WriteStart writes what belongs at the start of a file.
type Encoder struct {
	// Spelled, if set, marks the columns whose strings spell other values, and so are never formulas.
	Spelled []bool

	w       io.Writer
	names   []string
	dialect codec.Dialect
	quoter  quoter
	charset *transcoder // nil for UTF-8
	plans   []cellPlan
	cells   []cell
	buffer  []byte
}

// cellPlan says how to write the cells of one column of a batch.
type cellPlan struct {
	form     cellForm
	ending   ending
	column   *batch.Column
	suspects []bool // for formString: the values that may need quotes
}

type cellForm uint8

const (
	formAny cellForm = iota // the slow way, which is right for every type and dialect
	formBool
	formInt
	formDouble
	formDecimal
	formString
	formDate
	formTimestamp
	formBare // any other primitive, which needs no quotes
)

// NewEncoder returns an encoder for batches with the given columns, of any types.
func NewEncoder(w io.Writer, names []string, d codec.Dialect) *Encoder {
	e := &Encoder{
		w: w, names: names, dialect: d, quoter: newQuoter(d), charset: newTranscoder(d.Charset),
		plans: make([]cellPlan, len(names)), buffer: codec.NewBlock(),
	}
	for i := range e.plans {
		e.plans[i].ending = newEnding(e.quoter.delimiter)
	}
	if len(names) > 0 {
		e.plans[len(names)-1].ending = newEnding([]byte(d.Newline))
	}
	return e
}

// WriteStart writes the byte order mark and the header, if the dialect has them.
func (e *Encoder) WriteStart() error {
	if mark := e.dialect.Charset.Mark; mark != "" {
		if _, err := io.WriteString(e.w, mark); err != nil {
			return err
		}
	}
	if !e.dialect.Header {
		return nil
	}
	for i, name := range e.names {
		if i > 0 {
			e.buffer = append(e.buffer, e.quoter.delimiter...)
		}
		e.buffer = e.quoter.appendText(e.buffer, []byte(name))
	}
	e.buffer = append(e.buffer, e.dialect.Newline...)
	return nil
}

// Write encodes the rows of b. Some may stay buffered until Close.
func (e *Encoder) Write(b *batch.Batch) error {
	if len(e.plans) == 0 {
		e.buffer = append(e.buffer, strings.Repeat(e.dialect.Newline, b.Len)...)
		return e.flushIfFull()
	}
	e.Prepare(b)
	step := max(1, stepCells/len(e.plans))
	for from := 0; from < b.Len; from += step {
		if err := e.writeStep(from, min(from+step, b.Len)); err != nil {
			return err
		}
	}
	return nil
}

// Prepare makes b the batch that AppendRow reads.
func (e *Encoder) Prepare(b *batch.Batch) {
	for i, c := range b.Columns {
		p := &e.plans[i]
		p.column, p.form = c, e.formOf(c)
		if i < len(e.Spelled) && e.Spelled[i] {
			p.form = formAny
		} else if p.form == formString {
			p.suspects = e.quoter.findSuspects(p.suspects, c)
		}
	}
}

func (e *Encoder) formOf(c *batch.Column) cellForm {
	switch kind := c.Type.Kind; {
	case kind == schema.String:
		return formString
	case e.quoter.checkAll || kind.IsNested() || kind.IsInterval() || kind == schema.Variant || kind == schema.Binary:
		return formAny
	case kind == schema.Boolean:
		return formBool
	case kind.IsInteger():
		return formInt
	case kind == schema.Double:
		return formDouble
	case kind == schema.Decimal && c.Layout() == batch.LayoutInts:
		return formDecimal
	case kind == schema.Date:
		return formDate
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return formTimestamp
	}
	return formBare
}

// AppendRow appends one line of the prepared batch, in UTF-8.
func (e *Encoder) AppendRow(dst []byte, row int) (_ []byte, err error) {
	if len(e.plans) == 0 {
		return append(dst, e.dialect.Newline...), nil
	}
	for i := 0; i < len(e.plans) && err == nil; i++ {
		dst, err = e.appendValue(dst, i, row)
	}
	return dst, err
}

// appendValue appends any value of the prepared batch, and its ending.
func (e *Encoder) appendValue(dst []byte, column, row int) (_ []byte, err error) {
	p := &e.plans[column]
	switch c := p.column; {
	case c.IsNull(row):
		dst = append(dst, e.dialect.Null...)
	case p.form == formString && p.suspects[row]:
		dst = e.quoter.appendText(dst, c.BytesAt(row))
	case p.form == formString:
		dst = append(dst, c.BytesAt(row)...)
	case p.form != formAny:
		dst = scalar.AppendText(dst, c, row)
	default:
		start := len(dst)
		if dst, err = jsonl.AppendText(dst, c, row); err != nil {
			return dst, fmt.Errorf("column %q: %w", e.names[column], err)
		}
		dst = e.quoter.quoteFrom(dst, start)
	}
	return binary.LittleEndian.AppendUint32(dst, p.ending.word)[:len(dst)+p.ending.length], nil
}

// Close writes what is buffered. It does not close the underlying writer.
func (e *Encoder) Close() error {
	err := e.flush()
	codec.FreeBlock(e.buffer)
	e.buffer = nil
	return err
}

func (e *Encoder) flushIfFull() error {
	if len(e.buffer) < codec.BlockSize {
		return nil
	}
	return e.flush()
}

func (e *Encoder) flush() (err error) {
	lines := e.buffer
	if len(lines) == 0 {
		return nil
	}
	e.buffer = e.buffer[:0]
	if e.charset != nil {
		if lines, err = e.charset.convert(lines); err != nil {
			return err
		}
	}
	_, err = e.w.Write(lines)
	return err
}
