package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	fileMagic      = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, then the magic

	// Open reads a share of the file's end, between these sizes, in the hope that it holds the footer.
	minTailBytes = 64 << 10
	maxTailBytes = 1 << 20
	tailShare    = 256
)

// File is a Parquet file whose footer has been read. It is safe for concurrent use.
type File struct {
	r       io.ReaderAt
	size    int64
	dataEnd int64 // where the footer starts
	meta    *format.FileMetaData
	root    *node
	leaves  []*node
	starts  []int64  // the first row of each row group, then the number of rows
	indexes sync.Map // from chunkKey to *chunkIndex

	expanded atomic.Int64 // bytes decoded by the readers of a dropped file
}

// Open reads the footer of a file of the given size, in one read unless the
// footer is unusually large. That read also serves all the pages of a small file.
func Open(r io.ReaderAt, size int64) (*File, error) {
	return open(r, size, max(minTailBytes, min(size/tailShare, maxTailBytes)))
}

// OpenFooter is Open in two reads, which take no byte that lies before the footer.
func OpenFooter(r io.ReaderAt, size int64) (*File, error) { return open(r, size, trailerBytes) }

func open(r io.ReaderAt, size, tailBytes int64) (*File, error) {
	f := &File{r: r, size: size, meta: new(format.FileMetaData)}
	footer, err := f.readFooter(tailBytes)
	if err != nil {
		return nil, err
	}
	if _, err := new(thriftParser).parse(footer, f.meta); errors.Is(err, ErrTooLarge) {
		return nil, err
	} else if err != nil {
		return nil, damaged("its footer cannot be parsed: %v", err)
	}
	if f.root, f.leaves, err = buildTree(f.meta.Schema); err != nil {
		return nil, err
	}
	f.markLegacyCalendar()
	if err := f.indexRowGroups(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) readFooter(tailBytes int64) ([]byte, error) {
	if f.size < int64(len(fileMagic)+trailerBytes) {
		return nil, damaged("it has only %d bytes", f.size)
	}
	var tail []byte
	if tailBytes >= f.size { // the file keeps it
		tail = make([]byte, f.size)
	} else {
		var scratch buffer
		defer scratch.release(nil)
		tail, _ = scratch.take(int(tailBytes), nil) // it is far below the limit of a page
	}
	if err := readFullAt(f.r, tail, f.size-int64(len(tail))); err != nil {
		return nil, err
	}
	end := len(tail) - trailerBytes
	switch string(tail[end+4:]) {
	case fileMagic:
	case encryptedMagic:
		return nil, notSupported("the Parquet file is encrypted")
	default:
		return nil, damaged("it does not end with %s, so it is cut short or is not Parquet", fileMagic)
	}
	length := int64(binary.LittleEndian.Uint32(tail[end:]))
	f.dataEnd = f.size - trailerBytes - length
	switch {
	case f.dataEnd < int64(len(fileMagic)):
		return nil, damaged("its footer of %d bytes is longer than the file", length)
	case length > maxFooterBytes:
		return nil, tooLarge("its footer is larger than %d MiB", maxFooterBytes>>20)
	case int64(len(tail)) == f.size:
		f.r = bytes.NewReader(tail)
		return tail[f.dataEnd:end], nil
	case length <= int64(end):
		return bytes.Clone(tail[end-int(length) : end]), nil
	}
	footer := make([]byte, length)
	missing := len(footer) - end
	copy(footer[missing:], tail)
	return footer, readFullAt(f.r, footer[:missing], f.dataEnd)
}

func readFullAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return damaged("it ends at byte %d, before its stated size", offset+int64(n))
	}
	return err
}

// indexRowGroups checks the row groups against the schema and the file's size.
// It counts their rows, because some writers leave the footer's total at zero.
func (f *File) indexRowGroups() error {
	f.starts = make([]int64, len(f.meta.RowGroups)+1)
	for i := range f.meta.RowGroups {
		group := &f.meta.RowGroups[i]
		switch {
		case group.NumRows < 0:
			return damaged("row group %d has %d rows", i, group.NumRows)
		case group.NumRows > maxFileRows-f.starts[i]:
			return tooLarge("it has more than %d rows", int64(maxFileRows))
		case len(group.Columns) != len(f.leaves):
			return damaged("row group %d has %d columns, and the schema has %d", i, len(group.Columns), len(f.leaves))
		}
		f.starts[i+1] = f.starts[i] + group.NumRows
		for column := range group.Columns {
			if err := f.checkChunk(i, column); err != nil {
				return fmt.Errorf("column %s: %w", f.leaves[column].path(), err)
			}
		}
	}
	if total := f.meta.NumRows; total != 0 && total != f.NumRows() {
		return damaged("its footer counts %d rows, and its row groups hold %d", total, f.NumRows())
	}
	return nil
}

func (f *File) checkChunk(group, column int) error {
	chunk, rows := &f.meta.RowGroups[group].Columns[column], f.RowGroupRows(group)
	offset, size := f.chunkRange(group, column)
	switch {
	case chunk.CryptoMetadata.Value != nil:
		return notSupported("the column is encrypted")
	case chunk.FilePath != "":
		return notSupported("the column is stored in another file")
	case rows == 0:
		return nil
	case chunk.MetaData.Type != f.leaves[column].physical():
		return damaged("a chunk's type differs from the schema's")
	case offset < int64(len(fileMagic)) || size <= 0 || size > f.dataEnd-offset:
		return damaged("a chunk lies outside the file")
	case chunk.MetaData.NumValues < rows:
		return damaged("a chunk has %d values for %d rows", chunk.MetaData.NumValues, rows)
	}
	return nil
}

// chunkRange returns where the pages of a column chunk lie.
func (f *File) chunkRange(group, column int) (offset, size int64) {
	meta := &f.meta.RowGroups[group].Columns[column].MetaData
	offset = meta.DataPageOffset
	if first := meta.DictionaryPageOffset; first > 0 && (first < offset || offset == 0) {
		offset = first
	}
	return offset, meta.TotalCompressedSize
}

// NumRows returns the number of rows in the file.
func (f *File) NumRows() int64 { return f.starts[len(f.starts)-1] }

// NumRowGroups returns the number of row groups.
func (f *File) NumRowGroups() int { return len(f.meta.RowGroups) }

// RowGroupRows returns the number of rows in row group i.
func (f *File) RowGroupRows(i int) int64 { return f.starts[i+1] - f.starts[i] }

// RowGroupStart returns the position in the file of the first row of row group i.
func (f *File) RowGroupStart(i int) int64 { return f.starts[i] }

// RowGroupBytes returns about how large row group i is once decompressed.
func (f *File) RowGroupBytes(i int) int64 {
	const plausibleRatio = 1024
	var total int64
	columns := f.meta.RowGroups[i].Columns
	for column := range columns {
		meta := &columns[column].MetaData
		total += max(min(meta.TotalUncompressedSize, plausibleRatio*meta.TotalCompressedSize), 0)
	}
	return total
}

// Has reports whether the file has a top-level column of this name, in any letter case.
func (f *File) Has(name string) bool {
	for _, child := range f.root.children {
		if strings.EqualFold(child.name, name) {
			return true
		}
	}
	return false
}

// Schema returns the narrowest Delta types that hold the file's values. Unsigned
// integers and half floats widen, UUIDs are strings, and bytes with an annotation
// that Delta lacks are binary. It fails for a column that no Delta type fits,
// such as a time of day.
func (f *File) Schema() (schema.Schema, error) {
	for _, leaf := range f.leaves {
		if leaf.misfit != "" && !leaf.inVariant() {
			return nil, notSupported("column %s has the Parquet type %s, which Delta lacks; write it as text", leaf.path(), leaf.misfit)
		}
	}
	return f.root.deltaType().Fields, nil
}
