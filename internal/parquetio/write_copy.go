package parquetio

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxCopiedBytes bounds a copied row group, which cannot be split.
const maxCopiedBytes = 256 << 20

// CanCopy reports whether CopyRowGroup is worth using for a row group of f,
// whose fields have the Writer's logical names: some chunks look reusable, and
// the others fit in the Writer's memory.
func (w *Writer) CanCopy(f *File, group int) bool {
	columns, err := w.copiableColumns(f, group)
	if err != nil || f.RowGroupRows(group) == 0 {
		return err == nil
	}
	var stored, reused, encoded int64
	for column, in := range f.leaves {
		_, size := f.chunkRange(group, column)
		if stored += size; slices.Contains(columns, in) {
			reused += size
		} else {
			encoded += max(size, min(f.meta.RowGroups[group].Columns[column].MetaData.TotalUncompressedSize, 1<<40))
		}
	}
	return reused > 0 && stored <= maxCopiedBytes && encoded <= w.options.RowGroupBytes
}

// copiableColumns returns, for each leaf, the column of f whose footer shows it
// to be in the form that the Writer stores, or nil.
func (w *Writer) copiableColumns(f *File, group int) ([]*node, error) {
	bindings, err := f.bind(w.schema, schema.MapNone)
	if err != nil {
		return nil, err
	}
	source := correctSource{}
	for _, n := range w.nodes {
		source.link(n, bindings[n.position])
	}
	columns := make([]*node, len(w.chunks))
	for i, c := range w.chunks {
		in := source.storedLeaf(c.leaf, false)
		if in == nil || in.physical() != c.leaf.physical || in.physical() == format.FixedLenByteArray && in.width() != c.leaf.length {
			continue
		}
		if meta := &f.meta.RowGroups[group].Columns[in.column].MetaData; meta.Codec == c.codec && mayBeStoredForm(meta) {
			columns[i] = in
		}
	}
	return columns, nil
}

// mayBeStoredForm reports whether a footer names no newer page or encoding.
func mayBeStoredForm(meta *format.ColumnMetaData) bool {
	return !slices.ContainsFunc(meta.Encoding, func(e format.Encoding) bool { return e > format.BitPacked && e != format.RLEDictionary }) &&
		!slices.ContainsFunc(meta.EncodingStats, func(s format.PageEncodingStats) bool { return s.PageType == format.DataPageV2 })
}

// CopyRowGroup adds a row group of f as a row group of its own. It decodes
// every value as ReadOptions.Exact does, hands each batch to check, which may
// be nil, and computes the statistics afresh. Then it copies the chunks that
// are already in stored form, and encodes only the others.
func (w *Writer) CopyRowGroup(f *File, group int, check func(*batch.Batch) error) error {
	if w.Flush() == nil {
		w.err = w.copyRowGroup(f, group, check)
	}
	return w.err
}

func (w *Writer) copyRowGroup(f *File, group int, check func(*batch.Batch) error) error {
	columns, err := w.copiableColumns(f, group)
	if err != nil || f.RowGroupRows(group) == 0 {
		return err
	}
	copied := make([]outChunk, len(columns))
	for i, in := range columns {
		if in != nil {
			if copied[i], w.chunks[i].measureOnly, err = f.surveyChunk(group, in, w.chunks[i].leaf); err != nil {
				return err
			}
		}
	}
	if err := w.decodeRowGroup(f, group, check); err != nil {
		return err
	}
	return w.emit(func(out *bufio.Writer) error {
		return w.writeChunks(func(i int, c *chunkWriter) (outChunk, error) {
			if !c.measureOnly {
				return c.describe(), c.drain(out)
			}
			if c.levels != copied[i].NumValues {
				return outChunk{}, damaged("column %s has more values than its rows hold", columns[i].path())
			}
			copied[i].Statistics = c.stats.footer()
			offset, size := f.chunkRange(group, columns[i].column)
			return copied[i], copyRange(out, f.r, offset, size)
		})
	})
}

func (w *Writer) decodeRowGroup(f *File, group int, check func(*batch.Batch) error) error {
	reader, err := f.Read(ReadOptions{Schema: w.schema, RowGroups: []int{group}, Exact: true})
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && check != nil {
			err = check(b)
		}
		if err == nil {
			err = w.encode(b, 0, b.Len, b.MemorySize())
		}
		if err != nil {
			return err
		}
	}
}

// surveyChunk describes a chunk from its page headers, trusting nothing that
// the footer says of them, and reports whether all pages are in stored form.
func (f *File) surveyChunk(group int, in *node, leaf *outLeaf) (chunk outChunk, ok bool, err error) {
	pages := f.pages(group, in.column)
	defer pages.close()
	survey := newOutPages(leaf, pages.codec)
	for {
		h, err := pages.next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				return survey.chunk, true, nil
			}
			return outChunk{}, false, err
		}
		encoding, size := h.DataPageHeader.V.Encoding, pages.after-pages.start
		switch {
		case h.Type == format.DictionaryPage && survey.chunk.CompressedSize == 0:
			encoding, survey.chunk.DataOffset = h.DictionaryPageHeader.V.Encoding, size
		case isStoredForm(h, in) && pages.count() > 0:
			survey.chunk.NumValues += int64(pages.count())
		default:
			return outChunk{}, false, nil
		}
		survey.count(h.Type, encoding, int(pages.body-pages.start)+int(h.UncompressedPageSize), int(size))
	}
}

func copyRange(w io.Writer, r io.ReaderAt, offset, size int64) error {
	var scratch buffer
	defer scratch.release(nil)
	for end := offset + size; offset < end; {
		data, err := scratch.take(int(min(end-offset, 512<<10)), nil)
		if err == nil {
			err = readFullAt(r, data, offset)
		}
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
		offset += int64(len(data))
	}
	return nil
}
