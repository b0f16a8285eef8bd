package remote

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/stall"
)

// defaultRetryTime is how long a call goes on trying while it makes no progress.
const defaultRetryTime = 10 * time.Second

// The other times, as fractions or multiples of the retry time.
const (
	firstStallShare = 3   // an attempt is dropped after this much silence, unless one has been before
	briefStallShare = 5   // and an attempt that is the last, or while the store is down
	firstPauseShare = 400 // the pause between attempts doubles from here
	lastPauseShare  = 10  // to here
	graceFactor     = 3   // a slow upload may be silent for this much longer
	downFactor      = 2   // the store counts as down for this long
)

// maxRepairs bounds the refusals that one call lets its service repair.
const maxRepairs = 3

// call makes a request about a key, repeating it while that may help.
//
// Once a call has run out of time the store counts as down, and calls make
// one brief attempt each until one is answered. So work of many steps, and its
// cleaning up, ends in little more than the time of one call.
func (b *bucket) call(ctx context.Context, operation, key string, send func(context.Context) error) error {
	if keyed, ok := b.service.(Keyed); ok && keyed.Keys() != nil {
		keyed.Keys().AwaitFirst(ctx) // a slow sign-in is no stall of the store
	}
	limits := stall.Limits{Silence: b.retryTime / firstStallShare, Grace: graceFactor * b.retryTime}
	left, pause := b.retryTime, b.retryTime/firstPauseShare
	down := b.isDown()
	if down {
		limits.Silence = b.retryTime / briefStallShare
	}
	for repairs, stalled := 0, false; ; {
		times, err := stall.Watch(ctx, operation, limits, send)
		if err == nil {
			b.downUntil.Store(nil)
			return nil
		} else if ctx.Err() != nil {
			return storage.RequestError{Operation: operation, URL: b.url(key), Err: ctx.Err()}
		}
		failure := storage.RequestError{Operation: operation, URL: b.url(key), Err: b.explain(err, left < b.retryTime)}
		if !errors.Is(failure, storage.ErrUnavailable) {
			b.downUntil.Store(nil)
			if repairs++; repairs <= maxRepairs && b.service.Repair(ctx, err) {
				continue
			}
			return failure
		}
		// However long its bytes moved, an attempt leaves time for another.
		left -= max(times.Silent, min(times.Elapsed, b.retryTime/firstStallShare))
		if down && b.isDown() {
			return failure
		} else if left < pause {
			b.downUntil.Store(new(time.Now().Add(downFactor * b.retryTime)))
			return failure
		}
		wait := pause/2 + rand.N(pause/2+1)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		left -= wait
		stalled = stalled || times.Silent >= limits.Silence
		limits.Silence, pause = max(left, b.retryTime/briefStallShare), min(2*pause, b.retryTime/lastPauseShare)
		if !stalled { // after a stall the store may just be slow, and gets all the time that is left
			limits.Silence = min(limits.Silence, b.retryTime/firstStallShare)
		}
	}
}

func (b *bucket) isDown() bool {
	until := b.downUntil.Load()
	return until != nil && time.Now().Before(*until)
}

func (b *bucket) url(key string) string { return b.root + "/" + key }
