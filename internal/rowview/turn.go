package rowview

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/internal/parallel"
)

const (
	// turnTick is how often a stream is looked at.
	turnTick = 100 * time.Millisecond
	// turnTicks is for how many of those a slow reader may keep memory that others wait for.
	turnTicks = 5
)

// turnWriter is the output of a stream, whose reader may stall for ever. So a stream
// is rendered in turns: one that mostly waits for its reader gives its memory to
// the jobs in line, and the next starts again at the same segment.
type turnWriter struct {
	w       io.Writer
	segment atomic.Int64 // that is being written
	written int64        // bytes of it
	skip    int64        // bytes of it that this turn has yet to render again
	blocked atomic.Bool
}

// begin says that the bytes of a segment follow.
func (t *turnWriter) begin(segment int) {
	if t.segment.Swap(int64(segment)) != int64(segment) {
		t.written = 0
	}
	t.skip = t.written
}

func (t *turnWriter) Write(p []byte) (int, error) {
	skipped := int(min(t.skip, int64(len(p))))
	if t.skip -= int64(skipped); skipped == len(p) {
		return skipped, nil
	}
	t.blocked.Store(true)
	n, err := t.w.Write(p[skipped:])
	t.blocked.Store(false)
	t.written += int64(n)
	return skipped + n, err
}

// inTurns calls render, with the segment to start at, until a turn is not cut short.
func (t *turnWriter) inTurns(ctx context.Context, budget *parallel.Budget, render func(ctx context.Context, first int) error) error {
	if budget == nil {
		return render(ctx, 0)
	}
	for {
		job, end := budget.Start(ctx)
		turn, cancel := context.WithCancel(job)
		yielded := make(chan bool)
		go func() {
			yields := t.shouldYield(turn)
			cancel()
			end()
			yielded <- yields
		}()
		err := parallel.Guard(func() error { return render(turn, int(t.segment.Load())) })
		cancel()
		if !<-yielded || ctx.Err() != nil || err != context.Canceled { //nolint:errorlint // the pipeline's own, not the reader's
			return err
		}
	}
}

// shouldYield waits until the turn is over or should be cut short. That takes at least as much
// waiting for the reader as the segment took to render, which bounds the cost of starting again.
func (t *turnWriter) shouldYield(turn context.Context) bool {
	ticker := time.NewTicker(turnTick)
	defer ticker.Stop()
	var stalled, busy int
	for segment := t.segment.Load(); ; {
		select {
		case <-turn.Done():
			return false
		case <-ticker.C:
		}
		if now := t.segment.Load(); now != segment {
			segment, busy = now, 0
		}
		if !t.blocked.Load() {
			busy++
		} else if stalled++; stalled >= max(turnTicks, busy) && parallel.Crowded(turn) {
			return true
		}
	}
}
