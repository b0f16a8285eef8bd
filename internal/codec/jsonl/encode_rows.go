package jsonl

import (
	"fmt"
	"io"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
)

// Encoder writes each row as an object on its own line, with every column present.
type Encoder struct {
	w        io.Writer
	names    []string
	prefixes [][]byte // what comes before each column's value
	buffer   []byte
}

// NewEncoder returns an encoder for batches with the given columns, of any types.
func NewEncoder(w io.Writer, names []string) (*Encoder, error) {
	e := &Encoder{w: w, names: names}
	var separator []byte
	for _, name := range names {
		prefix, err := scalar.AppendJSONString(separator, []byte(name))
		if err != nil {
			return nil, fmt.Errorf("name of column %q: %w", name, err)
		}
		e.prefixes, separator = append(e.prefixes, append(prefix, ':')), []byte{','}
	}
	e.buffer = codec.NewBlock()
	return e, nil
}

// Write encodes the rows of b. Some may stay buffered until Close.
func (e *Encoder) Write(b *batch.Batch) (err error) {
	for row := range b.Len {
		line := append(e.buffer, '{')
		for i, c := range b.Columns {
			if line, err = AppendValue(append(line, e.prefixes[i]...), c, row); err != nil {
				return fmt.Errorf("column %q: %w", e.names[i], err)
			}
		}
		if e.buffer = append(line, '}', '\n'); len(e.buffer) >= codec.BlockSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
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

func (e *Encoder) flush() error {
	if len(e.buffer) == 0 {
		return nil
	}
	_, err := e.w.Write(e.buffer)
	e.buffer = e.buffer[:0]
	return err
}
