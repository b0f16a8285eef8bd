// Package stall ends a request to a remote store when its bytes stop moving.
// A request may otherwise take any time. It knows HTTP, and no particular store.
package stall

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// checksPerLimit is how often a watch looks at its request within Limits.Silence.
const checksPerLimit = 10

var errStalled = errors.New("no answer")

// Limits says when a request has stalled.
type Limits struct {
	// Silence is how long no byte may move.
	Silence time.Duration
	// Grace bounds an addition for uploads, since a proxy or tunnel takes bytes in
	// bursts and holds them out of sight. The addition is the time spent sending,
	// and at least Silence while bytes wait in the send queue.
	Grace time.Duration
}

// Times says how long a request took, without the time that this process was stopped.
type Times struct {
	Elapsed time.Duration
	// Silent is how long no byte had moved at the end, beyond the grace.
	Silent time.Duration
}

// Watch runs send once, and ends its context if it stalls. Its requests must go
// through a Client. The operation labels them in the metrics.
func Watch(ctx context.Context, operation string, limits Limits, send func(context.Context) error) (Times, error) {
	w := &watch{operation: operation, limits: limits, checked: time.Now()}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, watchKey{}, w))
	defer cancel(nil)
	go func() {
		for w.check(time.Now()).Silent < limits.Silence {
			select {
			case <-time.After(w.interval()):
			case <-ctx.Done():
				return
			}
		}
		cancel(errStalled)
	}()
	err := send(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		err = fmt.Errorf("%w for %v", errStalled, limits.Silence.Round(100*time.Millisecond))
	}
	return w.check(time.Now()), err
}

type watchKey struct{}

// A watch follows one request.
type watch struct {
	operation string
	limits    Limits

	mu      sync.Mutex
	checked time.Time
	// These run on a clock that stands while the process does.
	elapsed, lastMoved, lastSent time.Duration

	conn   net.Conn
	queued int // bytes in conn's send queue at the last check
	// unseen counts the body's bytes that were not seen to leave that queue. It
	// keeps other requests on a shared connection from holding this one open.
	unseen int
}

func (w *watch) interval() time.Duration { return w.limits.Silence / checksPerLimit }

// advance moves the watch's clock. A check that comes late means that the
// process was stopped or starved, which says nothing about the store.
func (w *watch) advance(now time.Time) {
	if step := now.Sub(w.checked); step > 0 {
		w.elapsed, w.checked = w.elapsed+min(step, 2*w.interval()), now
	}
}

// check also looks at the send queue, since the kernel takes megabytes at once
// that a slow link needs many seconds to carry.
func (w *watch) check(now time.Time) Times {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(now)
	if w.unseen > 0 {
		queued := sendQueue(w.conn)
		if drained := w.queued - queued; drained > 0 {
			w.unseen -= drained
			w.lastMoved, w.lastSent = w.elapsed, w.elapsed
		}
		w.queued = queued
	}
	grace := w.lastSent
	if w.unseen > 0 && w.queued > 0 {
		grace = max(grace, w.limits.Silence)
	}
	return Times{w.elapsed, max(0, w.elapsed-w.lastMoved-min(grace, w.limits.Grace))}
}

func (w *watch) connected(conn net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.conn, w.queued = conn, 0
}

// sent notes that the connection took n bytes of the request's body.
func (w *watch) sent(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(time.Now())
	w.lastMoved, w.lastSent, w.unseen = w.elapsed, w.elapsed, w.unseen+n
}

// received notes that part of the answer came, so the upload is over.
func (w *watch) received() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(time.Now())
	w.lastMoved, w.lastSent, w.unseen = w.elapsed, 0, 0
}
