package parquetio

import (
	"runtime"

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

// readMemory returns what a Reader is likely to need, by its first row group. It is reserved before
// the Reader takes anything from the pools, and at once, so that many do not each wait with a part.
func (f *File) readMemory(opts ReadOptions) int64 {
	group := 0
	if len(opts.RowGroups) > 0 {
		group = opts.RowGroups[0]
	}
	if group < 0 || group >= f.NumRowGroups() || opts.RowGroups != nil && len(opts.RowGroups) == 0 {
		return 0
	}
	var pages, values int64
	for i := range f.leaves {
		size := max(f.meta.RowGroups[group].Columns[i].MetaData.TotalUncompressedSize, 0)
		pages += 3 * min(size, usualPageBytes) // as stored, decompressed, and as a dictionary
		values += min(size, targetBatchBytes) + 8*min(f.RowGroupRows(group), DefaultBatchRows)
	}
	columns, all := SchemaMemory(opts.Schema), max(int64(len(f.leaves)), 1)
	share := func(bytes int64) int64 { return bytes / all * min(columns/columnMemory, all) }
	return 2*columns + share(pages) + 2*min(share(values), targetBatchBytes)
}

// reserveGrowth has hold cover what the reader turns out to need.
func (r *Reader) reserveGrowth(hold *parallel.Hold) {
	if hold == nil {
		return
	}
	fixed := int64(len(r.leaves)) * (columnMemory + 16*min(int64(r.batchRows), r.file.NumRows()))
	r.pages.grown = func() error { return hold.Raise(fixed + int64(r.pages.reserved) + 2*int64(r.rows.reserved)) }
	r.rows.grown = r.pages.grown
}

func bufferedIn(chunks []*chunkWriter) (bytes int64) {
	for _, c := range chunks {
		bytes += int64(c.buffered())
	}
	return bytes
}

// CorrectionMemory returns about how much memory Correct takes for the file: two footers, and
// for each chunk under way some copies of a page and the bytes that wait to be written.
func (f *File) CorrectionMemory() int64 {
	var chunks, largest int64
	for group := range f.meta.RowGroups {
		for column := range f.leaves {
			meta := &f.meta.RowGroups[group].Columns[column].MetaData
			size := min(max(meta.TotalUncompressedSize, 0), 1<<40)
			page := min(size, usualPageBytes+size/max(f.RowGroupRows(group), 1), maxPageBytes)
			chunks, largest = chunks+1, max(largest, 6*page+min(size, waitingChunkBytes))
		}
	}
	return 2*f.Memory() + largest*min(chunks, int64(3*runtime.GOMAXPROCS(0)), maxChunksAhead+1)
}
