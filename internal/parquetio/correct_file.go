package parquetio

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Chunks are corrected ahead of the one being written. These bound how many,
// and how much each may hold.
const (
	maxChunksAhead    = 12
	correctPieceBytes = 256 << 10
	correctPieces     = 32
)

// Target says what a reader that knows nothing of Delta must find in a data file.
type Target struct {
	// Schema holds the columns in order, under their logical names.
	Schema schema.Schema
	// Mapping says how to find them in the stored file.
	Mapping schema.Mapping
	// Constants, unless empty, has for each column either nil or the one value
	// that all rows get in place of anything stored.
	Constants []*batch.Column
	// KeepInt96 leaves INT96 timestamps as they are, where nothing else forces a rewrite.
	KeepInt96 bool
}

func (t Target) constant(column int) *batch.Column {
	if len(t.Constants) == 0 {
		return nil
	}
	return t.Constants[column]
}

// Sink receives a corrected file from start to end.
type Sink interface {
	// Write adds new bytes.
	io.Writer
	// Reuse adds a range of the original's bytes.
	Reuse(offset, size int64) error
}

// Conforms reports whether the file, as it is, shows plain readers the target.
func (f *File) Conforms(target Target) (bool, error) {
	plan, err := newCorrectPlan(f, target)
	return err == nil && plan.changesNothing(), err
}

// Correct makes a file that shows the target and lacks the deleted rows, which
// may be nil. It reuses each column chunk that is right, filters the pages of
// those that only lose rows, and rewrites the others, on all cores and in
// bounded memory. The same input gives the same bytes.
func Correct(ctx context.Context, f *File, target Target, deleted *roaring64.Bitmap, sink Sink) error {
	plan, err := newCorrectPlan(f, target)
	if err != nil {
		return err
	}
	if deleted == nil {
		deleted = roaring64.New()
	}
	if !deleted.IsEmpty() && deleted.Maximum() >= uint64(f.NumRows()) {
		return fmt.Errorf("the deletion vector names row %d of a file with %d rows", deleted.Maximum(), f.NumRows())
	}
	c := &correction{correctPlan: plan, deleted: deleted, sink: sink}
	ctx, cancel := context.WithCancel(ctx)
	defer c.workers.Wait()
	defer cancel()
	return c.run(ctx)
}

type correction struct {
	*correctPlan
	deleted *roaring64.Bitmap
	sink    Sink
	workers sync.WaitGroup

	layout outLayout
	chunks []outChunk // of the row group being written
}

// correctJob is one chunk of the corrected file.
type correctJob struct {
	group, leaf int
	rows        int64        // that the row group keeps
	reused      bool         // the original's chunk serves
	pieces      chan *[]byte // the chunk's bytes, if a worker makes them
	chunk       outChunk     // with err, set once pieces is closed
	err         error
}

func (c *correction) run(ctx context.Context) error {
	c.layout = newOutLayout(c.nodes, len(c.leaves))
	if _, err := io.WriteString(c.sink, outMagic); err != nil {
		return err
	}
	ahead := min(3*runtime.GOMAXPROCS(0), maxChunksAhead)
	var queue []*correctJob
	for group := range c.file.NumRowGroups() {
		rows := c.file.RowGroupRows(group) - c.deletedIn(group)
		for leaf := 0; leaf < len(c.leaves) && rows > 0; leaf++ {
			queue = append(queue, c.start(ctx, group, leaf, rows))
			if len(queue) < ahead {
				continue
			}
			if err := c.store(ctx, queue[0]); err != nil {
				return err
			}
			queue = queue[1:]
		}
	}
	for _, job := range queue {
		if err := c.store(ctx, job); err != nil {
			return err
		}
	}
	tail, err := c.layout.tail()
	if err == nil {
		_, err = c.sink.Write(tail)
	}
	return err
}

func (c *correction) deletedIn(group int) int64 {
	before := func(row int64) int64 {
		if row == 0 {
			return 0
		}
		return int64(c.deleted.Rank(uint64(row - 1)))
	}
	return before(c.file.starts[group+1]) - before(c.file.starts[group])
}

// start gives a chunk to a worker, unless it is reused or small.
func (c *correction) start(ctx context.Context, group, leaf int, rows int64) *correctJob {
	job := &correctJob{group: group, leaf: leaf, rows: rows}
	if in := c.stored[leaf]; in != nil && rows == c.file.RowGroupRows(group) {
		job.reused = widelyRead(c.file.meta.RowGroups[group].Columns[in.column].MetaData.Codec)
	}
	if job.reused || c.file.size < parallelBytes {
		return job
	}
	job.pieces = make(chan *[]byte, correctPieces)
	c.workers.Go(func() {
		defer close(job.pieces)
		defer parallel.Contain(&job.err)
		w := &pieceWriter{ctx: ctx, to: job.pieces}
		if job.chunk, job.err = c.make(ctx, job, w); job.err == nil {
			job.err = w.flush()
		}
	})
	return job
}

// store sends the next chunk to the sink.
func (c *correction) store(ctx context.Context, job *correctJob) error {
	switch leaf := c.leaves[job.leaf]; {
	case job.reused:
		column := c.stored[job.leaf].column
		job.chunk, job.err = c.file.reusedChunk(job.group, column, leaf), c.sink.Reuse(c.file.chunkRange(job.group, column))
	case job.pieces == nil:
		job.chunk, job.err = c.make(ctx, job, c.sink)
	default:
		for piece := range job.pieces {
			if _, err := c.sink.Write(*piece); err != nil {
				return err
			}
			correctPiecePool.Put(piece)
		}
	}
	if job.err != nil {
		return job.err
	}
	if c.chunks = append(c.chunks, job.chunk); len(c.chunks) == len(c.leaves) {
		c.layout.addRowGroup(job.rows, c.chunks)
		c.chunks = c.chunks[:0]
	}
	return nil
}

// make writes the pages of a chunk that cannot be reused.
func (c *correction) make(ctx context.Context, job *correctJob, w io.Writer) (outChunk, error) {
	leaf := c.leaves[job.leaf]
	rows := newDeletedRows(c.deleted, c.file.starts[job.group])
	if in := c.stored[job.leaf]; in != nil {
		chunk, err := filterChunk(ctx, c.file, job.group, in, leaf, rows, w)
		if err != nil {
			err = fmt.Errorf("column %s: %w", strings.Join(leaf.logicalPath(), "."), err)
		}
		return chunk, err
	}
	rewrite := chunkRewrite{writer: newChunkWriter(leaf, format.Snappy), w: w}
	if top := leaf.path[0]; c.source[top] == nil {
		return rewrite.repeat(ctx, c.target.constant(top.position), job.rows)
	}
	return rewrite.convert(ctx, c.file, job.group, c.target.Mapping, rows)
}

// deletedRows walks the rows of a file beside the set of those deleted.
type deletedRows struct {
	set  roaring64.IntPeekable64
	row  int64 // the current one
	next int64 // the first deleted row from the current one on
}

func newDeletedRows(deleted *roaring64.Bitmap, row int64) *deletedRows {
	d := &deletedRows{set: deleted.Iterator(), row: row}
	d.set.AdvanceIfNeeded(uint64(row))
	d.advance()
	return d
}

func (d *deletedRows) advance() {
	if d.next = math.MaxInt64; d.set.HasNext() {
		d.next = int64(d.set.Next())
	}
}

// run passes up to limit rows that are all kept or all deleted.
func (d *deletedRows) run(limit int) (n int, kept bool) {
	if d.row < d.next {
		n = int(min(int64(limit), d.next-d.row))
		d.row += int64(n)
		return n, true
	}
	for ; n < limit && d.row == d.next; n++ {
		d.row++
		d.advance()
	}
	return n, false
}

var correctPiecePool = sync.Pool{New: func() any { return new(make([]byte, 0, correctPieceBytes)) }}

// pieceWriter hands a worker's bytes to the goroutine that keeps the order.
type pieceWriter struct {
	ctx   context.Context
	to    chan<- *[]byte
	piece *[]byte
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if w.piece == nil {
			w.piece = correctPiecePool.Get().(*[]byte)
			*w.piece = (*w.piece)[:0]
		}
		n := min(len(rest), correctPieceBytes-len(*w.piece))
		*w.piece, rest = append(*w.piece, rest[:n]...), rest[n:]
		if len(*w.piece) < correctPieceBytes {
			break
		}
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *pieceWriter) flush() error {
	if w.piece == nil {
		return nil
	}
	select {
	case w.to <- w.piece:
		w.piece = nil
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
	}
}
