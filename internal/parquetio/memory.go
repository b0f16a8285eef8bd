package parquetio

import (
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

// About how many bytes it takes to describe a column, and one of its chunks.
const (
	columnMemory = 2 << 10
	chunkMemory  = 1 << 10
)

// usualPageBytes is the size at which most writers end a page.
const usualPageBytes = 1 << 20

// SchemaMemory returns about how much memory a file, a Reader or a Writer takes for having these fields.
func SchemaMemory(fields schema.Schema) (bytes int64) {
	for _, f := range fields {
		bytes += columnMemory + SchemaMemory(f.Type.Fields)
	}
	return bytes
}

// Memory returns about how much memory the parsed footer takes.
func (f *File) Memory() int64 {
	return int64(len(f.leaves)) * (columnMemory + int64(f.NumRowGroups())*chunkMemory)
}

// WriterMemory returns about how much memory a Writer takes for a row group of some
// size, when it is given batches of another. Buffers grow in steps, and a value that
// is larger than a page is copied at each stage of encoding.
func WriterMemory(rowGroupBytes, batchBytes int64) int64 { return 2*rowGroupBytes + 4*batchBytes }

// FooterMemory returns about how much memory the row groups that were written still take.
func (w *Writer) FooterMemory() int64 {
	return int64(len(w.leaves)) * int64(len(w.meta.footer.RowGroups)) * chunkMemory
}

// reserve asks for what the reader is likely to need, and from then on what it does
// need. Asking for most of it at once keeps many readers from each waiting with a part.
func (r *Reader) reserve(hold *parallel.Hold) error {
	if hold == nil || len(r.groups) == 0 {
		return nil
	}
	group := r.groups[0]
	rows := min(int64(r.batchRows), r.file.RowGroupRows(group))
	fixed := int64(len(r.leaves)) * (columnMemory + 16*rows)
	var pages, values int64
	for _, leaf := range r.leaves {
		size := max(r.file.meta.RowGroups[group].Columns[leaf.node.column].MetaData.TotalUncompressedSize, 0)
		pages += min(size, usualPageBytes) * 2 // as stored and decompressed
		values += min(size, targetBatchBytes)
	}
	r.pages.grown = func() error { return hold.Raise(fixed + int64(r.pages.reserved) + 2*int64(r.rows.reserved)) }
	r.rows.grown = r.pages.grown
	return hold.Raise(fixed + pages + 2*min(values, targetBatchBytes))
}

func bufferedIn(chunks []*chunkWriter) (bytes int64) {
	for _, c := range chunks {
		bytes += int64(c.buffered())
	}
	return bytes
}
