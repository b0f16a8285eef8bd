package parquetio

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Chunks are corrected ahead of the one being written. These bound how many,
// and how much each may hold.
const (
	maxChunksAhead    = 11
	waitingChunkBytes = 8 << 20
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
	// Defer adds the size bytes that File.ConvertPage makes of the original's page at offset.
	Defer(offset, size int64) error
}

// Conforms reports whether the file, as it is, shows plain readers the target.
func (f *File) Conforms(target Target) (bool, error) {
	plan, err := newCorrectPlan(f, target)
	return err == nil && plan.changesNothing(), err
}

// Correct makes a file that shows the target and lacks the deleted rows, which
// may be nil. It reuses each column chunk that is right, defers the pages of
// INT96, filters the pages of chunks that only lose rows, and rewrites the others,
// on all cores and in bounded memory. The same input gives the same bytes.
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
	c.footer = newFooterBuilder(c.nodes, len(c.leaves))
	if _, err := io.WriteString(sink, fileMagic); err != nil {
		return err
	}
	pipeline := parallel.Pipeline{Bytes: waitingChunkBytes}
	if f.size >= parallelBytes {
		pipeline.Ahead = min(3*runtime.GOMAXPROCS(0)-1, maxChunksAhead)
	}
	if err := pipeline.Run(ctx, c.startChunks); err != nil {
		return err
	}
	tail, err := c.footer.tail()
	if err == nil {
		_, err = sink.Write(tail)
	}
	return err
}

type correction struct {
	*correctPlan
	deleted *roaring64.Bitmap
	sink    Sink

	footer footerBuilder
	chunks []outChunk // of the row group being written
}

// correctJob is one chunk of the corrected file.
type correctJob struct {
	group, leaf int
	rows        int64 // that the row group keeps
}

func (c *correction) startChunks(ctx context.Context, start parallel.Start) error {
	for group := range c.file.NumRowGroups() {
		rows := c.file.RowGroupRows(group) - c.deletedIn(group)
		for leaf := 0; leaf < len(c.leaves) && rows > 0; leaf++ {
			if err := start(func(out *parallel.Output) error { return c.send(ctx, correctJob{group, leaf, rows}, out) }); err != nil {
				return err
			}
		}
	}
	return nil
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

// send passes a chunk to the sink: the original's if that serves, or else a new one.
func (c *correction) send(ctx context.Context, job correctJob, out *parallel.Output) error {
	in, whole := c.stored[job.leaf], job.rows == c.file.RowGroupRows(job.group)
	if in != nil && whole && widelyRead(c.file.meta.RowGroups[job.group].Columns[in.column].MetaData.Codec) {
		return out.Send(0, func() error {
			c.addToFooter(job, c.file.reusedChunk(job.group, in.column, c.leaves[job.leaf]))
			return c.sink.Reuse(c.file.chunkRange(job.group, in.column))
		})
	}
	if in == nil && whole && c.file.size > maxEagerFile {
		if sent, err := c.sendDeferred(ctx, job, out); sent || err != nil {
			return err
		}
	}
	var chunk outChunk
	err := out.Stream(c.sink, func(w io.Writer) (err error) {
		chunk, err = c.make(ctx, job, w)
		return err
	})
	if err != nil {
		return err
	}
	return out.Send(0, func() error {
		c.addToFooter(job, chunk)
		return nil
	})
}

// sendDeferred passes a chunk to the sink unconverted, if only its INT96 is wrong.
func (c *correction) sendDeferred(ctx context.Context, job correctJob, out *parallel.Output) (sent bool, err error) {
	leaf := c.leaves[job.leaf]
	in := c.source.storedLeaf(leaf, true)
	if in == nil {
		return false, nil
	}
	chunk, pages, err := deferChunk(ctx, c.file, job.group, in, leaf)
	if err != nil {
		return false, fmt.Errorf("column %s: %w", strings.Join(leaf.logicalPath(), "."), err)
	}
	if pages == nil {
		return false, nil
	}
	return true, out.Send(0, func() error {
		c.addToFooter(job, chunk)
		for _, p := range pages {
			if err := c.sink.Defer(p.offset, p.size); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *correction) addToFooter(job correctJob, chunk outChunk) {
	if c.chunks = append(c.chunks, chunk); len(c.chunks) == len(c.leaves) {
		c.footer.addRowGroup(job.rows, c.chunks)
		c.chunks = c.chunks[:0]
	}
}

// make writes the pages of a chunk that cannot be reused.
func (c *correction) make(ctx context.Context, job correctJob, w io.Writer) (outChunk, error) {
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
