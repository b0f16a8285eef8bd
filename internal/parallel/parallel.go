// Package parallel runs numbered tasks on a bounded number of goroutines, all
// of which have ended when a call returns. A task's panic is its error.
package parallel

import (
	"cmp"
	"context"
	"sync"
)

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

// InOrder calls produce for 0 to n-1, at most width at a time, and hands the
// results to consume in order. It stops at the first error in that order.
func InOrder[T any](ctx context.Context, n, width int, produce func(context.Context, int) (T, error), consume func(int, T) error) error {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	// Worker w makes results w, w+width and so on.
	results := make([]chan result, min(n, width))
	for w := range results {
		results[w] = make(chan result)
		running.Go(func() {
			for i := w; i < n; i += width {
				var r result
				r.err = Guard(func() (err error) {
					r.value, err = produce(ctx, i)
					return err
				})
				select {
				case results[w] <- r:
				case <-ctx.Done():
					return
				}
			}
		})
	}
	for i := range n {
		var r result
		select {
		case r = <-results[i%width]:
		case <-ctx.Done():
		}
		if err := cmp.Or(ctx.Err(), r.err); err != nil {
			return err
		}
		if err := consume(i, r.value); err != nil {
			return err
		}
	}
	return nil
}

// Send sends a value, unless ctx ends first.
func Send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
