// Package stall ends a request to a remote store when its bytes stop moving.
// A request may otherwise take any time. It knows HTTP, and no particular store.
package stall

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// checksPerLimit is how often a watch looks at its request within Limits.Silence.
	checksPerLimit = 10
	// Large uploads share the link, so one is not silent while another moves.
	// That holds from sharedBytes on, and for sharedGraces times Limits.Grace.
	sharedBytes  = 1 << 20
	sharedGraces = 4
)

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
	// These do not count the time that the process was stopped.
	elapsed, lastMoved, lastSent time.Duration

	conn   net.Conn
	queued int // bytes in conn's send queue at the last check
	// unseen counts the body's bytes that were not seen to leave that queue. It
	// keeps other requests on a shared connection from holding this one open.
	unseen int

	size      int           // of the body so far
	link      *atomic.Int64 // counts the moves of the client's large uploads
	linkMoves int64         // its value at the last check
	ownMoved  time.Duration // lastMoved, without the others' moves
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
			w.uploaded()
		}
		w.queued = queued
	}
	if w.size >= sharedBytes && w.elapsed-w.ownMoved < sharedGraces*w.limits.Grace {
		if moves := w.link.Load(); moves != w.linkMoves {
			w.linkMoves, w.lastMoved, w.lastSent = moves, w.elapsed, w.elapsed
		}
	}
	grace := w.lastSent
	if w.unseen > 0 && w.queued > 0 {
		grace = max(grace, w.limits.Silence)
	}
	return Times{w.elapsed, max(0, w.elapsed-w.lastMoved-min(grace, w.limits.Grace))}
}

func (w *watch) uploaded() {
	w.lastMoved, w.lastSent, w.ownMoved = w.elapsed, w.elapsed, w.elapsed
	if w.size >= sharedBytes {
		w.linkMoves = w.link.Add(1)
	}
}

func (w *watch) connected(conn net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.conn, w.queued = conn, 0
}

// sent records that the connection took n bytes of the request's body.
func (w *watch) sent(n int, link *atomic.Int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(time.Now())
	w.link, w.size, w.unseen = link, w.size+n, w.unseen+n
	w.uploaded()
}

// received records that part of the answer came, so the upload is over.
func (w *watch) received() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(time.Now())
	w.lastMoved, w.lastSent, w.size, w.unseen = w.elapsed, 0, 0, 0
}
