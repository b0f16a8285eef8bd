// Package input reads a dropped file of any accepted format as rows of a table.
package input

import (
	"context"
	"errors"
	"io"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Source is a file to read. It may be read more than once.
type Source struct {
	Name string
	Data io.ReaderAt
	Size int64
}

// Options say how to read a Source.
type Options struct {
	Schema     schema.Schema
	Properties map[string]string
	// Progress, if set, is told how many bytes of the source have been read.
	Progress func(done, total int64)
	// Faults, if set, collects the faults, so that several files share one list.
	Faults *codec.Faults
}

// Chunk is some rows of a file. It is valid until the callback returns, and
// the callback may change it.
type Chunk struct {
	// Batch has the table's schema. A column that the file lacks is nil. Rows
	// with a fault are left out.
	Batch *batch.Batch
	// Missing is nil unless the file is JSON. Missing[column] is empty, or
	// tells for each row whether the key was absent; its value is then null.
	Missing [][]bool
	// Faults takes the caller's own faults, to be reported with the file's.
	Faults *codec.Faults

	lines     []int64
	firstLine int64
}

// Line returns the line on which a row starts; in Parquet and XLSX, its row number.
func (c *Chunk) Line(row int) int64 {
	if c.lines == nil {
		return c.firstLine + int64(row)
	}
	return c.lines[row]
}

// Report describes a file that was read.
type Report struct {
	Format       string // "parquet", "csv", "json" or "xlsx"
	Rows         int64
	SkippedLines []string // titles above the header, and a note of anything else left out
}

// Read passes the rows of src to visit, in order, on the caller's goroutine.
// It goes on after a bad value so as to count them all, and then returns a
// *codec.Rejection that also holds the faults that visit added.
func Read(ctx context.Context, src Source, opts Options, visit func(*Chunk) error) (Report, error) {
	return Report{}, errors.ErrUnsupported
}

// Infer returns existing, which may be nil, followed by the columns and nested
// fields that only the sources have, as nullable and cautiously typed.
func Infer(ctx context.Context, sources []Source, existing schema.Schema, properties map[string]string) (schema.Schema, error) {
	return nil, errors.ErrUnsupported
}

// HasRows reports false for a file that is empty or holds only a header. A
// damaged file counts as having rows, so that it gets its refusal.
func HasRows(src Source, properties map[string]string) bool { return src.Size > 0 }
