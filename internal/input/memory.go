package input

import (
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// recordCopies is how many times its size a long record takes: as text, as values, and while those grow.
	recordCopies = 3
	// workbookExpansion is how many times its size an XLSX file is taken to need, up to maxWorkbookMemory.
	workbookExpansion = 10
	maxWorkbookMemory = 192 << 20
	// batchValues bounds the values, nulls included, that a batch of a Parquet file comes to in the table.
	batchValues = 1 << 20
)

// reserve waits until the load holds so many bytes for the file.
func (f *file) reserve(bytes int64) error {
	for old := f.reserved.Load(); bytes > old && !f.reserved.CompareAndSwap(old, bytes); {
		old = f.reserved.Load()
	}
	return f.hold.Raise(bytes)
}

// growing returns the codec.Text.Growing of one pass over the file.
func (f *file) growing() func(int) error {
	var total int64
	return func(bytes int) error {
		total += int64(bytes)
		return f.reserve(recordCopies * total)
	}
}

// reserveBatches takes it that every worker has a batch like b, unless a long record made b.
func (l *load) reserveBatches(b *batch.Batch) error {
	if l.batches == nil {
		return nil
	}
	var size int
	for _, column := range b.Columns {
		if column != nil {
			size += min(column.MemorySize(), blockBytes)
		}
	}
	workers := min(int64(maxSlots()), 1+l.file.size/blockBytes)
	return l.batches.Raise(2 * workers * int64(size))
}

// slotsOf returns how many values a row of nulls takes.
func slotsOf(fields schema.Schema) int {
	slots := len(fields)
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			slots += slotsOf(f.Type.Fields)
		}
	}
	return slots
}
