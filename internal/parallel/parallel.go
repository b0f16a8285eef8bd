// Package parallel runs tasks on a bounded number of goroutines, all
// of which have ended when a call returns. A task's panic is its error.
package parallel

import "context"

// ForEach calls do for 0 to n-1, at most width at a time, until one fails.
func ForEach(ctx context.Context, n, width int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// InOrder is a Pipeline of n tasks with one result each. It calls produce for 0
// to n-1, up to width ahead of consume, and stops at the first error in that order.
func InOrder[T any](ctx context.Context, n, width int, produce func(context.Context, int) (T, error), consume func(int, T) error) error {
	return Pipeline{Ahead: min(width, n-1)}.ForEach(ctx, n, func(ctx context.Context, i int, out *Output) error {
		value, err := produce(ctx, i)
		if err != nil {
			return err
		}
		return out.Send(0, func() error { return consume(i, value) })
	})
}

// Semaphore bounds how many callers do something at once, by its capacity.
type Semaphore chan struct{}

// Acquire waits for a free slot, unless ctx ends first.
func (s Semaphore) Acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release frees a slot.
func (s Semaphore) Release() { <-s }
