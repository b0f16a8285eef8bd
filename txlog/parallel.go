package txlog

import (
	"context"
	"runtime"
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
