package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// filesAhead is how many files are opened before their turn, which hides a remote store's latency.
	filesAhead = 8
	// maxPartsAhead caps the parts that are decoded at once on a machine with many cores.
	maxPartsAhead = 8
	// A part's batches wait for their turn up to these limits.
	maxWaitingBatches = 128
	maxWaitingBytes   = 24 << 20
)

// Query selects rows and columns of a snapshot.
type Query struct {
	Columns []string // none means all
	Where   string   // a SQL condition; empty means all rows
	Limit   int64    // zero means all rows
}

// Select returns the named top-level columns, or all of them if there are no names.
func Select(all schema.Schema, names []string) (schema.Schema, error) {
	if len(names) == 0 {
		return all, nil
	}
	selected := make(schema.Schema, len(names))
	for i, name := range names {
		at := all.Index(name)
		if at < 0 {
			return nil, fmt.Errorf("there is no column %q; the columns are %s", name, strings.Join(all.Names(), ", "))
		}
		selected[i] = all[at]
	}
	return selected, nil
}

// Rows calls yield with the matching rows in the order of the snapshot's files,
// while later parts are decoded on other cores. It stops at the first error, from
// yield or otherwise. A batch is never empty, and is valid until yield returns.
func Rows(ctx context.Context, t *table.Table, snap *txlog.Snapshot, q Query, yield func(*batch.Batch) error) error {
	p, err := newPipeline(t, snap, q)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer p.workers.Wait()
	defer cancel()
	files := make(chan *pendingFile, filesAhead)
	parts := make(chan *pendingPart, min(runtime.GOMAXPROCS(0), maxPartsAhead)-1)
	p.workers.Go(func() { p.openFiles(ctx, files) })
	p.workers.Go(func() { p.startParts(ctx, files, parts) })
	for part := range parts {
		if done, err := p.deliver(ctx, part, yield); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// pipeline is the state of one call to Rows.
type pipeline struct {
	table   *table.Table
	snap    *txlog.Snapshot
	filter  *Filter
	output  schema.Schema
	read    schema.Schema // output, then what only the filter needs
	tested  []int         // for each column of the filter, its place in read
	limit   int64
	given   int64
	spare   sync.Pool // of output batches
	workers sync.WaitGroup
}

// pendingFile is a file that is being opened. Its other fields are set once ready is closed.
type pendingFile struct {
	ready chan struct{}
	file  *File
	err   error
}

// pendingPart is a part that is being decoded. Its err is set once batches is closed.
type pendingPart struct {
	batches chan waitingBatch
	room    *semaphore.Weighted
	err     error
}

type waitingBatch struct {
	*batch.Batch
	weight int64
}

func newPipeline(t *table.Table, snap *txlog.Snapshot, q Query) (p *pipeline, err error) {
	if q.Limit < 0 {
		return nil, fmt.Errorf("the limit %d is negative", q.Limit)
	}
	p = &pipeline{table: t, snap: snap, limit: q.Limit}
	if p.output, err = Select(snap.Schema(), q.Columns); err != nil {
		return nil, err
	}
	if p.filter, err = NewFilter(snap, q.Where); err != nil {
		return nil, err
	}
	p.read = slices.Clone(p.output)
	if p.filter.Expr != nil {
		for _, column := range p.filter.Expr.Columns() {
			field := snap.Schema()[column]
			if p.read.Index(field.Name) < 0 {
				p.read = append(p.read, field)
			}
			p.tested = append(p.tested, p.read.Index(field.Name))
		}
	}
	p.spare.New = func() any { return batch.New(p.output) }
	return p, nil
}

func (p *pipeline) openFiles(ctx context.Context, files chan<- *pendingFile) {
	defer close(files)
	for add := range p.snap.Files() {
		if ctx.Err() != nil {
			return
		}
		if !p.filter.MayMatch(add) {
			continue
		}
		pending := &pendingFile{ready: make(chan struct{})}
		if parallel.Send(ctx, files, pending) != nil {
			return
		}
		p.workers.Go(func() {
			defer close(pending.ready)
			defer parallel.Contain(&pending.err)
			pending.file, pending.err = OpenFile(ctx, p.table, p.snap, add, Options{Columns: p.read})
		})
	}
}

// startParts takes every file even after a cancellation, so that each is closed.
func (p *pipeline) startParts(ctx context.Context, files <-chan *pendingFile, parts chan<- *pendingPart) {
	defer close(parts)
	for pending := range files {
		<-pending.ready
		if pending.err != nil {
			failed := &pendingPart{batches: make(chan waitingBatch), err: pending.err}
			close(failed.batches)
			_ = parallel.Send(ctx, parts, failed) // once ctx has ended, nobody waits for it
			continue
		}
		var readers sync.WaitGroup
		for i := range pending.file.Parts() {
			part := &pendingPart{batches: make(chan waitingBatch, maxWaitingBatches), room: semaphore.NewWeighted(maxWaitingBytes)}
			if parallel.Send(ctx, parts, part) != nil {
				break
			}
			readers.Go(func() {
				defer close(part.batches)
				defer parallel.Contain(&part.err)
				part.err = p.decode(ctx, pending.file.Read(i), part)
			})
		}
		p.workers.Go(func() {
			readers.Wait()
			_ = pending.file.Close()
		})
	}
}

// decode queues copies of the reader's matching rows.
func (p *pipeline) decode(ctx context.Context, r *Reader, part *pendingPart) error {
	defer r.Close()
	whole := batch.Batch{Schema: p.snap.Schema(), Columns: make([]*batch.Column, len(p.snap.Schema()))}
	var matches []int32
	for queued := int64(0); p.limit == 0 || queued < p.limit; {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if matches, err = p.match(b, &whole, matches); err != nil {
			return err
		}
		out := p.spare.Get().(*batch.Batch)
		out.Reset()
		if p.filter.Expr == nil || len(matches) == b.Len {
			out.AppendRange(b, 0, b.Len)
		} else {
			out.AppendRows(b, matches)
		}
		queued += int64(out.Len)
		if err := p.queue(ctx, part, out); err != nil {
			return err
		}
	}
	return nil
}

// match runs the filter, which expects its columns where the whole schema has them.
func (p *pipeline) match(b, whole *batch.Batch, dst []int32) ([]int32, error) {
	if p.filter.Expr == nil {
		return nil, nil
	}
	whole.Len = b.Len
	for i, column := range p.filter.Expr.Columns() {
		whole.Columns[column] = b.Columns[p.tested[i]]
	}
	return p.filter.Expr.Matches(whole, dst)
}

func (p *pipeline) queue(ctx context.Context, part *pendingPart, b *batch.Batch) error {
	if b.Len == 0 {
		p.spare.Put(b)
		return nil
	}
	weight := int64(min(b.MemorySize(), maxWaitingBytes))
	if part.room.Acquire(ctx, weight) != nil || parallel.Send(ctx, part.batches, waitingBatch{b, weight}) != nil {
		return ctx.Err()
	}
	return nil
}

// deliver hands over the batches of one part, and reports whether the limit was reached.
func (p *pipeline) deliver(ctx context.Context, part *pendingPart, yield func(*batch.Batch) error) (done bool, err error) {
	for b := range part.batches {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if done = p.limit > 0 && int64(b.Len) >= p.limit-p.given; done {
			b.Len = int(p.limit - p.given)
			for _, column := range b.Columns {
				column.Truncate(b.Len)
			}
		}
		p.given += int64(b.Len)
		if err := yield(b.Batch); done || err != nil {
			return done, err
		}
		part.room.Release(b.weight)
		p.spare.Put(b.Batch)
	}
	return false, part.err
}
