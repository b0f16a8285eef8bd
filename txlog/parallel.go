package txlog

import (
	"cmp"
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

	// Worker w makes results w, w+width and so on.
	results := make([]chan result, min(n, width))
	for w := range results {
		results[w] = make(chan result)
		running.Go(func() {
			for i := w; i < n; i += width {
				value, err := produce(ctx, i)
				select {
				case results[w] <- result{value, err}:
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
