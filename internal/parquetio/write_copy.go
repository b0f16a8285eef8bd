package parquetio

import (
	"bufio"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// maxCopiedBytes bounds a copied row group, which cannot be split.
	maxCopiedBytes = 256 << 20
	// maxGroupsAhead bounds the row groups that are decoded ahead of the one being written.
	maxGroupsAhead = 3
)

// CanCopy reports whether CopyRowGroups is worth using for a row group of f,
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
	columns := make([]*node, len(w.leaves))
	for i, leaf := range w.leaves {
		in := source.storedLeaf(leaf, false)
		if in == nil || in.physical() != leaf.physical || in.physical() == format.FixedLenByteArray && in.width() != leaf.length {
			continue
		}
		if meta := &f.meta.RowGroups[group].Columns[in.column].MetaData; meta.Codec == w.codec && mayBeStoredForm(meta) {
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

// CopyRowGroups adds row groups of f, each as a row group of its own: the one
// at first, and those after it until the Writer has about size bytes. It returns
// the next one's number.
//
// It decodes every value as ReadOptions.Exact does, several row groups at once,
// and computes the statistics afresh. Check, which may be nil, gets each batch,
// one at a time and in no particular order. Then the chunks that are already in
// stored form are copied, and only the others are encoded.
func (w *Writer) CopyRowGroups(ctx context.Context, f *File, first int, size int64, check func(*batch.Batch) error) (next int, err error) {
	if w.Flush() != nil {
		return first, w.err
	}
	remaining := size - w.written
	for next = first; next < f.NumRowGroups() && (next == first || remaining > 0); next++ {
		for column := range f.leaves {
			_, stored := f.chunkRange(next, column)
			remaining -= stored
		}
	}
	c := &copier{writer: w, file: f, check: check}
	ahead := min(runtime.GOMAXPROCS(0), maxGroupsAhead, next-first-1)
	w.err = parallel.InOrder(ctx, next-first, ahead, func(ctx context.Context, i int) (*decodedGroup, error) {
		g := &decodedGroup{index: first + i, hold: parallel.NewHold(ctx)}
		return g, c.decode(ctx, g)
	}, func(_ int, g *decodedGroup) error {
		defer g.hold.Release()
		return c.store(g)
	})
	return next, w.err
}

// copier decodes row groups ahead of the one being written.
type copier struct {
	writer *Writer
	file   *File

	checking sync.Mutex
	check    func(*batch.Batch) error
}

// decodedGroup is a row group whose values have passed, ready to be written.
type decodedGroup struct {
	index   int
	chunks  []*chunkWriter // measureOnly where the stored chunk serves
	columns []*node
	stored  []outChunk
	hold    *parallel.Hold
}

func (c *copier) decode(ctx context.Context, g *decodedGroup) (err error) {
	if g.columns, err = c.writer.copiableColumns(c.file, g.index); err != nil {
		return err
	}
	g.stored = make([]outChunk, len(g.columns))
	for i, in := range g.columns {
		chunk := newChunkWriter(c.writer.leaves[i], c.writer.codec)
		if g.chunks = append(g.chunks, chunk); in == nil {
			continue
		}
		if g.stored[i], chunk.measureOnly, err = c.file.surveyChunk(g.index, in, chunk.leaf); err != nil {
			return err
		}
	}
	opts := ReadOptions{Schema: c.writer.schema, RowGroups: []int{g.index}, Exact: true, Budgeted: true}
	if err := c.file.Each(ctx, opts, func(b *batch.Batch, _ int64) error { return c.take(g, b) }); err != nil {
		return err
	}
	return eachChunk(g.chunks, 0, (*chunkWriter).finish)
}

func (c *copier) take(g *decodedGroup, b *batch.Batch) error {
	if c.check != nil {
		c.checking.Lock()
		err := c.check(b)
		c.checking.Unlock()
		if err != nil {
			return err
		}
	}
	if err := g.hold.Raise(int64(len(g.chunks))*columnMemory + WriterMemory(bufferedIn(g.chunks), int64(b.MemorySize()))); err != nil {
		return err
	}
	return encodeRows(g.chunks, b, 0, b.Len, 0)
}

func (c *copier) store(g *decodedGroup) error {
	w, f := c.writer, c.file
	if f.RowGroupRows(g.index) == 0 {
		return nil
	}
	return w.emit(func(out *bufio.Writer) error {
		return w.addRowGroup(g.chunks, f.RowGroupRows(g.index), func(i int, chunk *chunkWriter) (outChunk, error) {
			if !chunk.measureOnly {
				return chunk.describe(), chunk.drain(out)
			}
			if chunk.levels != g.stored[i].NumValues {
				return outChunk{}, damaged("column %s has more values than its rows hold", g.columns[i].path())
			}
			g.stored[i].Statistics = chunk.stats.footer()
			offset, size := f.chunkRange(g.index, g.columns[i].column)
			return g.stored[i], copyRange(out, f.r, offset, size)
		})
	})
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
