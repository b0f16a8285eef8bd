// Package batch holds rows as columns, the form in which deltafs scans and appends them.
package batch

import (
	"fmt"

	"github.com/deltafs/deltafs/txlog/schema"
)

// Batch is some rows of a table. Columns[i] holds Len values of Schema[i].
type Batch struct {
	Schema  schema.Schema
	Columns []*Column
	Len     int
}

// New returns an empty batch.
func New(s schema.Schema) *Batch {
	b := &Batch{Schema: s, Columns: make([]*Column, len(s))}
	for i, f := range s {
		b.Columns[i] = NewColumn(f.Type)
	}
	return b
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, c := range b.Columns {
		c.Reset()
	}
	b.Len = 0
}

// Row returns the values of row i, as Column.Value gives them.
func (b *Batch) Row(i int) []any {
	row := make([]any, len(b.Columns))
	for j, c := range b.Columns {
		row[j] = c.Value(i)
	}
	return row
}

// AppendRow adds one row, as Column.AppendValue takes its values. On an error
// the batch is unchanged.
func (b *Batch) AppendRow(values ...any) error {
	if len(values) != len(b.Columns) {
		return fmt.Errorf("%d values for %d columns", len(values), len(b.Columns))
	}
	for i, c := range b.Columns {
		if err := c.AppendValue(values[i]); err != nil {
			for _, done := range b.Columns[:i] {
				done.Truncate(b.Len)
			}
			return fmt.Errorf("column %q: %w", b.Schema[i].Name, err)
		}
	}
	b.Len++
	return nil
}

// AppendRange copies rows from up to to of src, which has the same types.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	for i, c := range b.Columns {
		c.AppendRange(src.Columns[i], from, to)
	}
	b.Len += to - from
}

// AppendRows copies the given rows of src, which has the same types.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for i, c := range b.Columns {
		c.AppendRows(src.Columns[i], rows)
	}
	b.Len += len(rows)
}

// Clone returns a copy that shares no values with b.
func (b *Batch) Clone() *Batch {
	clone := New(b.Schema)
	clone.AppendRange(b, 0, b.Len)
	return clone
}

// MemorySize returns about how many bytes the values take.
func (b *Batch) MemorySize() int {
	size := 0
	for _, c := range b.Columns {
		size += c.MemorySize()
	}
	return size
}
