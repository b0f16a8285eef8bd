package parquetio

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// DefaultRowGroupBytes is the encoded size at which a row group ends.
	DefaultRowGroupBytes = 32 << 20
	// maxRowGroupRows ends a row group of small rows, so that readers can work in parallel.
	maxRowGroupRows = 1 << 20
	// parallelBytes is the least work that is worth spreading over goroutines.
	parallelBytes = 128 << 10
)

var errWriterClosed = errors.New("the Parquet writer is closed")

// WriteOptions configures a Writer.
type WriteOptions struct {
	// Mapping, unless MapNone, stores physical names and field ids.
	Mapping schema.Mapping
	// Zstd compresses with zstd in place of Snappy.
	Zstd bool
	// RowGroupBytes bounds a row group, and with it the Writer's memory. Zero
	// means DefaultRowGroupBytes.
	RowGroupBytes int64
	// KeepVoid stores void fields, which a table's data files must leave out.
	KeepVoid bool
	// DeclareCalendar tells Spark, if there are dates or timestamps, that old ones need no rebasing.
	DeclareCalendar bool
	// VariantValueFirst stores a variant's value before its metadata. Spark's row-based reader takes them by position.
	VariantValueFirst bool
}

// Writer writes batches as one Parquet file, with version 1 data pages in
// plain or dictionary encoding. The same calls give the same bytes. It is not
// safe for concurrent use, and after an error every call returns that error.
// It holds no goroutine between calls, so a Writer may be dropped unclosed.
type Writer struct {
	w       io.Writer
	schema  schema.Schema
	options WriteOptions
	nodes   []*outNode
	leaves  []*outLeaf
	codec   format.CompressionCodec
	chunks  []*chunkWriter
	totals  []outStats // of the row groups written
	meta    footerBuilder
	rows    int64 // of the open row group
	written int64 // bytes of the file so far, counting the backlog
	// backlog has the row group that Write last ended. It is written as the next one grows,
	// which spares a pause in which no rows are taken, and takes no more memory.
	backlog heldBytes
	err     error
}

// NewWriter returns a Writer of rows with the given fields. It writes nothing
// until a row group ends.
func NewWriter(w io.Writer, fields schema.Schema, options WriteOptions) (*Writer, error) {
	nodes, err := outNodes(fields, options.Mapping, options.KeepVoid)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("a Parquet file needs a column that is not void")
	}
	if options.VariantValueFirst {
		reverseVariantParts(nodes)
	}
	if options.RowGroupBytes <= 0 {
		options.RowGroupBytes = DefaultRowGroupBytes
	}
	codec := format.Snappy
	if options.Zstd {
		codec = format.Zstd
	}
	leaves := outLeaves(nodes)
	writer := &Writer{
		w: w, schema: fields, options: options, nodes: nodes, leaves: leaves, codec: codec,
		meta: newFooterBuilder(nodes, len(leaves)),
	}
	if options.DeclareCalendar {
		writer.meta.footer.KeyValues = calendarDeclaration(fields)
	}
	for _, leaf := range leaves {
		writer.chunks = append(writer.chunks, newChunkWriter(leaf, codec))
		writer.totals = append(writer.totals, outStats{leaf: leaf})
	}
	return writer, nil
}

// Write adds the rows of b, whose columns match the Writer's fields by
// position. It encodes them on all cores, and keeps no reference to b.
func (w *Writer) Write(b *batch.Batch) error {
	if w.err == nil {
		w.err = w.write(b)
	}
	return w.err
}

func (w *Writer) write(b *batch.Batch) error {
	if err := w.checkShape(b); err != nil || b.Len == 0 {
		return err
	}
	rowBytes := b.MemorySize()/b.Len + 1
	step := max(1, int(w.options.RowGroupBytes/4)/rowBytes)
	for from := 0; from < b.Len; {
		to := min(from+step, b.Len, from+maxRowGroupRows-int(w.rows))
		if err := encodeRows(w.chunks, b, from, to, (to-from)*rowBytes); err != nil {
			return err
		}
		w.rows += int64(to - from)
		if err := w.advance((to - from) * rowBytes); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// advance is called after rows of size bytes were encoded. It ends the row group if that is full.
// Otherwise it writes twice that size from the backlog, which so shrinks faster than the row group grows.
func (w *Writer) advance(size int) error {
	if w.rows >= maxRowGroupRows || w.Buffered() >= w.options.RowGroupBytes {
		return w.emit(func(*bufio.Writer) error { return w.endRowGroup() })
	}
	if w.backlog.size == 0 {
		return nil
	}
	return w.emitSome(w.backlog.size-2*size, func(*bufio.Writer) error { return nil })
}

func (w *Writer) checkShape(b *batch.Batch) error {
	if len(b.Columns) != len(w.schema) {
		return fmt.Errorf("a batch of %d columns for a file of %d", len(b.Columns), len(w.schema))
	}
	for i, f := range w.schema {
		if c := b.Columns[i]; c == nil || c.Len != b.Len || !sameShape(c.Type, f.Type) {
			return fmt.Errorf("column %q: the batch does not hold %d values of type %s", f.Name, b.Len, f.Type)
		}
	}
	return nil
}

// sameShape reports whether two types differ by no more than their fields' names.
func sameShape(a, b schema.Type) bool {
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b schema.Field) bool { return sameShape(a.Type, b.Type) })
}

// encodeRows adds rows from up to to, which take about size bytes, to every chunk.
func encodeRows(chunks []*chunkWriter, b *batch.Batch, from, to, size int) error {
	return eachChunk(chunks, size, func(c *chunkWriter) error {
		return c.write(b.Columns[c.leaf.path[0].position], from, to)
	})
}

// eachChunk calls do for every leaf, in parallel if the work covers enough bytes.
func eachChunk(chunks []*chunkWriter, size int, do func(*chunkWriter) error) error {
	errs := make([]error, len(chunks))
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(chunks); i = int(next.Add(1)) - 1 {
			errs[i] = parallel.Guard(func() error { return do(chunks[i]) })
		}
	}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(chunks), size/parallelBytes+1) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	return cmp.Or(errs...)
}

// Flush ends the row group, if it has rows, and writes it.
func (w *Writer) Flush() error {
	if w.err == nil && (w.rows > 0 || w.backlog.size > 0) {
		w.err = w.emit(w.writeRowGroup)
	}
	return w.err
}

// Close writes the last row group and the footer. It does not close the
// underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	err := w.emit(func(out *bufio.Writer) error {
		if err := w.writeRowGroup(out); err != nil {
			return err
		}
		tail, err := w.meta.tail()
		if err != nil {
			return err
		}
		w.written += int64(len(tail))
		_, err = out.Write(tail)
		return err
	})
	w.err, w.chunks = cmp.Or(err, errWriterClosed), nil
	return err
}

var outBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// emit writes the backlog and then runs write, with a buffer before the output so that a small file takes one call.
func (w *Writer) emit(write func(*bufio.Writer) error) error { return w.emitSome(0, write) }

// emitSome is emit, but may leave up to keep bytes in the backlog.
func (w *Writer) emitSome(keep int, write func(*bufio.Writer) error) error {
	out := outBuffers.Get().(*bufio.Writer)
	defer outBuffers.Put(out)
	defer out.Reset(nil)
	out.Reset(w.w)
	if w.written == 0 {
		_, _ = out.WriteString(fileMagic) // an error comes back from Flush
		w.written = w.meta.end
	}
	if err := w.backlog.drain(out, keep); err != nil {
		return err
	}
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

func (w *Writer) writeRowGroup(out *bufio.Writer) error {
	if err := w.endRowGroup(); err != nil {
		return err
	}
	return w.backlog.drain(out, 0)
}

// endRowGroup moves the open row group, if it has rows, to the backlog.
func (w *Writer) endRowGroup() error {
	if w.rows == 0 {
		return nil
	}
	if err := eachChunk(w.chunks, int(w.Buffered()), (*chunkWriter).finish); err != nil {
		return err
	}
	rows := w.rows
	w.rows = 0
	return w.addRowGroup(w.chunks, rows, func(_ int, c *chunkWriter) (outChunk, error) {
		w.backlog.take(&c.held)
		return c.describe(), nil
	})
}

// addRowGroup has store write each finished chunk, and starts them afresh.
func (w *Writer) addRowGroup(chunks []*chunkWriter, rows int64, store func(int, *chunkWriter) (outChunk, error)) (err error) {
	described := make([]outChunk, len(chunks))
	for i, c := range chunks {
		if described[i], err = store(i, c); err != nil {
			return err
		}
		w.totals[i].merge(&c.stats)
		c.start()
	}
	w.meta.addRowGroup(rows, described)
	w.written = w.meta.end
	return nil
}

// Buffered returns about how many bytes the open row group holds in memory.
func (w *Writer) Buffered() int64 {
	var size int64
	for _, c := range w.chunks {
		size += int64(c.buffered())
	}
	return size
}

// Size returns the bytes of the ended row groups plus those buffered. After Close it is the file's size.
func (w *Writer) Size() int64 { return w.written + w.Buffered() }

// Rows returns how many rows the Writer has taken.
func (w *Writer) Rows() int64 { return w.meta.footer.NumRows + w.rows }

// Stats returns the statistics of the row groups written so far, which after
// Close are all of them, in schema order.
func (w *Writer) Stats() []filestats.Column {
	var all []filestats.Column
	for i := range w.totals {
		if stats, ok := w.totals[i].public(); ok {
			all = append(all, stats)
		}
	}
	return all
}
