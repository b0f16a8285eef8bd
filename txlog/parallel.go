package txlog

import (
	"context"
	"runtime"
	"sync"
)

// remoteRequests is how many reads of a remote store may be in flight.
const remoteRequests = 32

// width is the number of reads to keep going at once.
func (l *Log) width() int {
	if l.remote {
		return remoteRequests
	}
	return min(2*runtime.GOMAXPROCS(0), remoteRequests)
}

// inOrder calls produce for 0 to n-1, at most width at a time, and hands the
// results to consume in order. It stops at the first error in that order.
func inOrder[T any](ctx context.Context, n, width int, produce func(context.Context, int) (T, error), consume func(int, T) error) error {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	slots := make([]chan result, min(n, width))
	start := func(i int) {
		running.Go(func() {
			value, err := produce(ctx, i)
			slots[i%width] <- result{value, err}
		})
	}
	for i := range slots {
		slots[i] = make(chan result, 1)
		start(i)
	}
	for i := range n {
		r := <-slots[i%width]
		if r.err != nil {
			return r.err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if i+width < n {
			start(i + width)
		}
		if err := consume(i, r.value); err != nil {
			return err
		}
	}
	return nil
}

// A turnstile is a first-come, first-served lock that a context can give up on.
type turnstile chan struct{}

func (t turnstile) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turnstile) leave() { <-t }
