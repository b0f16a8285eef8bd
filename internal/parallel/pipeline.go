package parallel

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxQueued is how many results of one task may wait, however small they are.
const maxQueued = 128

// Pipeline runs tasks at the same time, and delivers their results in the order
// in which the tasks were started. A task may give many results, and those of
// the oldest task are delivered while it still runs.
type Pipeline struct {
	// Ahead is how many tasks may have started after the oldest undelivered one.
	// With zero, everything runs on the caller's goroutine.
	Ahead int
	// Bytes bounds the waiting results of each task. A larger result waits alone.
	Bytes int
	// SlowStart begins with one task, and allows one more for each that is
	// delivered. It suits a caller who may want only the first results.
	SlowStart bool
	// Budgeted reserves the waiting results in the job of the context; see [Budget].
	Budgeted bool
}

// Start runs a task on another goroutine, once the pipeline has space for it.
// If the pipeline stops first, Start fails and the task never runs.
type Start func(task func(*Output) error) error

// Run calls plan to start the tasks, one after another, and delivers their results
// on the caller's goroutine. It stops at the first error in the order of delivery,
// in which plan's own comes last. By its return, plan and all tasks have ended.
func (p Pipeline) Run(ctx context.Context, plan func(context.Context, Start) error) error {
	if p.Ahead <= 0 {
		return runInline(ctx, plan)
	}
	ctx, cancel := context.WithCancel(ctx)
	outputs, free := make(chan *Output, p.Ahead+1), semaphore.NewWeighted(int64(p.Ahead+1))
	withheld := 0
	if p.SlowStart && free.TryAcquire(int64(p.Ahead)) {
		withheld = p.Ahead
	}
	var planErr error
	go func() {
		defer close(outputs)
		defer Contain(&planErr)
		pool := make(workers)
		defer close(pool)
		planErr = plan(ctx, func(task func(*Output) error) error {
			err := free.Acquire(ctx, 1)
			if err == nil {
				outputs <- p.start(ctx, pool, task)
			}
			return err
		})
	}()
	var oldest *Output
	defer func() {
		cancel()
		for ; oldest != nil; oldest = <-outputs {
			oldest.finish()
		}
	}()
	for oldest = <-outputs; oldest != nil; oldest = <-outputs {
		if err := oldest.deliver(); err != nil {
			return err
		}
		oldest.finish()
		extra := min(withheld, 1)
		withheld -= extra
		free.Release(int64(1 + extra))
	}
	return cmp.Or(ctx.Err(), planErr)
}

// ForEach is Run with a task for each of 0 to n-1.
func (p Pipeline) ForEach(ctx context.Context, n int, task func(ctx context.Context, i int, out *Output) error) error {
	return p.Run(ctx, func(ctx context.Context, start Start) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = start(func(out *Output) error { return task(ctx, i, out) })
		}
		return err
	})
}

func runInline(ctx context.Context, plan func(context.Context, Start) error) (err error) {
	defer Contain(&err)
	err = plan(ctx, func(task func(*Output) error) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		out := &Output{ctx: ctx}
		defer out.finish()
		return task(out)
	})
	return cmp.Or(err, ctx.Err())
}

func (p Pipeline) start(ctx context.Context, pool workers, task func(*Output) error) *Output {
	limit := max(p.Bytes, 1)
	out := &Output{ctx: ctx, results: make(chan result, min(limit, maxQueued)), limit: limit, budget: semaphore.NewWeighted(int64(limit))}
	if p.Budgeted {
		out.hold = NewHold(ctx)
	}
	// The caller may be stuck in a delivery, and must not keep the other results in memory.
	out.keep = context.AfterFunc(ctx, out.drop)
	pool.run(func() {
		defer close(out.results)
		defer Contain(&out.err)
		out.err = task(out)
	})
	return out
}

// workers are goroutines that wait for more work, until the channel is closed.
// A new one would have to grow its stack, which takes as long as a small task.
type workers chan func()

func (w workers) run(work func()) {
	select {
	case w <- work:
	default:
		go w.serve(work)
	}
}

// serve is no closure, since that would keep the last work in memory while it waits for the next.
func (w workers) serve(work func()) {
	for ; work != nil; work = <-w {
		work()
	}
}

// Output takes the results of one task.
type Output struct {
	ctx     context.Context
	results chan result // nil if the task runs on the caller's goroutine
	limit   int
	budget  *semaphore.Weighted
	queued  atomic.Int64 // bytes
	hold    *Hold
	keep    func() bool // stops the end of ctx from dropping the results
	// These are valid once results is closed.
	err     error
	cleanup func()
}

type result struct {
	size    int64
	deliver func() error
}

// Send queues a result, as the bytes that it holds and the function that delivers
// it. It waits while the task is over its budget, and fails if the pipeline stops.
func (o *Output) Send(size int, deliver func() error) error {
	if o.results == nil {
		if err := o.ctx.Err(); err != nil {
			return err
		}
		return deliver()
	}
	r := result{int64(min(size, o.limit)), deliver}
	if err := o.budget.Acquire(o.ctx, r.size); err != nil {
		return err
	}
	if err := o.hold.Raise(o.queued.Add(r.size) - r.size + int64(size)); err != nil {
		return err
	}
	select {
	case o.results <- r:
		return nil
	case <-o.ctx.Done():
		return o.ctx.Err()
	}
}

// SetCleanup has release called once the task has ended and its results have been delivered or dropped.
func (o *Output) SetCleanup(release func()) { o.cleanup = release }

func (o *Output) deliver() error {
	for r := range o.results {
		if err := o.ctx.Err(); err != nil {
			return err
		}
		o.queued.Add(-r.size)
		o.budget.Release(r.size)
		if err := r.deliver(); err != nil {
			return err
		}
	}
	return cmp.Or(o.ctx.Err(), o.err)
}

// drop waits for the task to end, dropping its remaining results.
func (o *Output) drop() {
	for open := true; open; {
		_, open = <-o.results
	}
}

// finish is drop, and then gives back what the task held.
func (o *Output) finish() {
	if o.results != nil {
		o.keep()
		o.drop()
		o.hold.Release()
	}
	if release := o.cleanup; release != nil {
		o.cleanup = nil
		release()
	}
}
