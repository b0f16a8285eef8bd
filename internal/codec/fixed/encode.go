package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
)

// Encoder writes records. The output of several encoders can be joined.
type Encoder struct {
	w              io.Writer
	layout         *Layout
	numeric        []bool
	charset        transform.Transformer // nil for UTF-8
	space          byte
	newline        string
	buffer, number []byte
}

// NewEncoder returns an encoder for batches of strings. Those of a numeric column are such as -12.5.
func NewEncoder(w io.Writer, l *Layout, numeric []bool) *Encoder {
	e := &Encoder{
		w: w, layout: l, numeric: numeric, buffer: codec.NewBlock(),
		space: encodeASCII(l.Charset, " ")[0], newline: encodeASCII(l.Charset, l.Newline),
	}
	if l.Charset.Encoding != nil {
		e.charset = l.Charset.Encoding.NewEncoder()
	}
	return e
}

// Write encodes the rows of b. Some may stay buffered until Close.
func (e *Encoder) Write(b *batch.Batch) error {
	for row := range b.Len {
		for i, f := range e.layout.Fields {
			end := len(e.buffer) + f.Width
			if c := b.Columns[i]; !c.IsNull(row) {
				if err := e.appendValue(f, e.numeric[i], c.BytesAt(row)); err != nil {
					return fmt.Errorf("column %q, value %q: %w", f.Name, refusal.Shorten(c.BytesAt(row)), err)
				}
			}
			for len(e.buffer) < end {
				e.buffer = append(e.buffer, e.space)
			}
		}
		if e.buffer = append(e.buffer, e.newline...); len(e.buffer) >= codec.BlockSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Encoder) appendValue(f Field, numeric bool, text []byte) (err error) {
	switch {
	case numeric:
		if e.number, err = f.appendNumber(e.number[:0], text); err != nil {
			return err
		}
		text = e.number
	case !utf8.Valid(text):
		return scalar.ErrNotUTF8
	case e.newline != "" && bytes.ContainsAny(text, "\r\n"):
		return errors.New("its line break would end the record")
	}
	start := len(e.buffer)
	var read int
	if e.charset == nil {
		e.buffer = append(e.buffer, text...)
	} else if e.buffer, read, err = transform.Append(e.charset, e.buffer, text); err != nil {
		missing, _ := utf8.DecodeRune(text[read:])
		return fmt.Errorf("%s has no character %q (%U)", e.layout.Charset.Name, missing, missing)
	}
	if size := len(e.buffer) - start; size > f.Width {
		return f.tooWide(size)
	}
	return nil
}

// Close writes what is buffered. It does not close the underlying writer.
func (e *Encoder) Close() error {
	err := e.flush()
	codec.FreeBlock(e.buffer)
	e.buffer = nil
	return err
}

func (e *Encoder) flush() (err error) {
	if len(e.buffer) > 0 {
		_, err = e.w.Write(e.buffer)
		e.buffer = e.buffer[:0]
	}
	return err
}
