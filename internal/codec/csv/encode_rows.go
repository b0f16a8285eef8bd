package csv

import (
	"fmt"
	"io"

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
	buffer  []byte
}

// cellPlan says how to write the cells of one column of a batch.
type cellPlan struct {
	form     cellForm
	nulls    []bool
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
	return &Encoder{
		w: w, names: names, dialect: d, quoter: newQuoter(d), charset: newTranscoder(d.Charset),
		plans: make([]cellPlan, len(names)), buffer: codec.NewBlock(),
	}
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
func (e *Encoder) Write(b *batch.Batch) (err error) {
	e.Prepare(b)
	for row := range b.Len {
		if e.buffer, err = e.AppendRow(e.buffer, row); err != nil {
			return err
		}
		if len(e.buffer) >= codec.BlockSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Prepare makes b the batch that AppendRow reads.
func (e *Encoder) Prepare(b *batch.Batch) {
	for i, c := range b.Columns {
		p := &e.plans[i]
		p.column, p.nulls, p.form = c, c.Nulls, e.formOf(c)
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
	case e.quoter.checkAll || kind.IsNested() || kind == schema.Variant || kind == schema.Binary:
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
	case kind == schema.Timestamp:
		return formTimestamp
	}
	return formBare
}

// AppendRow appends one line of the prepared batch, in UTF-8.
func (e *Encoder) AppendRow(dst []byte, row int) (_ []byte, err error) {
	delimiter := e.quoter.delimiter
	for i := range e.plans {
		if i > 0 {
			if dst = append(dst, delimiter[0]); len(delimiter) > 1 {
				dst = append(dst, delimiter[1:]...)
			}
		}
		p := &e.plans[i]
		if row < len(p.nulls) && p.nulls[row] {
			dst = append(dst, e.dialect.Null...)
			continue
		}
		switch c := p.column; p.form {
		case formBool:
			dst = appendBoolCell(dst, c.Bools[row])
		case formInt:
			dst = scalar.AppendInt(dst, c.Ints[row])
		case formDouble:
			dst = scalar.AppendFloat(dst, c.Floats[row], 64)
		case formDecimal:
			dst = scalar.AppendDecimal(dst, batch.Int128Of(c.Ints[row]), c.Type.Scale)
		case formString:
			if p.suspects[row] {
				dst = e.quoter.appendText(dst, c.BytesAt(row))
			} else {
				dst = append(dst, c.BytesAt(row)...)
			}
		case formDate:
			dst = scalar.AppendDate(dst, c.Ints[row])
		case formTimestamp:
			dst = scalar.AppendTimestamp(dst, c.Ints[row], true)
		case formBare:
			dst = scalar.AppendText(dst, c, row)
		default:
			start := len(dst)
			if dst, err = jsonl.AppendText(dst, c, row); err != nil {
				return dst, fmt.Errorf("column %q: %w", e.names[i], err)
			}
			dst = e.quoter.quoteFrom(dst, start)
		}
	}
	if len(e.dialect.Newline) > 1 {
		dst = append(dst, '\r')
	}
	return append(dst, '\n'), nil
}

// appendBoolCell does not branch on v, which a processor often cannot predict.
func appendBoolCell(dst []byte, v bool) []byte {
	bit := 0
	if v {
		bit = 1
	}
	word := "falsetrue "[5*bit:]
	return append(dst, word[0], word[1], word[2], word[3], word[4])[:len(dst)+5-bit]
}

// Close writes what is buffered. It does not close the underlying writer.
func (e *Encoder) Close() error {
	err := e.flush()
	codec.FreeBlock(e.buffer)
	e.buffer = nil
	return err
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
