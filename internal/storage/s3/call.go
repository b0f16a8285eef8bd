package s3

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/deltafs/deltafs/internal/storage/stall"
)

// DefaultPatience is how long a call goes on trying while it gets nowhere.
const DefaultPatience = 10 * time.Second

// The other times, as parts of the patience.
const (
	firstStallShare = 3   // a first attempt is dropped after this much silence
	briefStallShare = 5   // and an attempt that is the last, or while the store is away
	firstPauseShare = 400 // the pause between attempts doubles from here
	lastPauseShare  = 10  // to here
	graceFactor     = 3   // a slow upload may be silent for so many times the patience more
	awayFactor      = 2   // the store counts as away for so many times the patience
)

// call makes a request about a key, repeating it while that may help.
//
// Once a call has run out of patience the store counts as away, and calls make
// one brief attempt each until one is answered. So work of many steps, and its
// cleaning up, ends in little more than the time of one call.
func (b *bucket) call(ctx context.Context, operation, key string, send func(context.Context) error) error {
	limits := stall.Limits{Silence: b.patience / firstStallShare, Grace: graceFactor * b.patience}
	left, pause := b.patience, b.patience/firstPauseShare
	away := b.isAway()
	if away {
		limits.Silence = b.patience / briefStallShare
	}
	for adjustments := 0; ; {
		times, err := stall.Watch(ctx, operation, limits, send)
		if err == nil {
			b.awayUntil.Store(nil)
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("%s %s: %w", operation, b.url(key), ctx.Err())
		}
		f := newFailure(operation, b.url(key), err)
		f.repeated = left < b.patience
		if !f.isTransient() {
			b.awayUntil.Store(nil)
			if adjustments++; b.adjust(ctx, f, adjustments) {
				continue
			}
			return f
		}
		// However long its bytes moved, an attempt leaves patience for another.
		left -= max(times.Silent, min(times.Elapsed, b.patience/firstStallShare))
		if away && b.isAway() {
			return f
		} else if left < pause {
			b.awayUntil.Store(new(time.Now().Add(awayFactor * b.patience)))
			return f
		}
		wait := pause/2 + rand.N(pause/2+1)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		left -= wait
		limits.Silence, pause = max(left, b.patience/briefStallShare), min(2*pause, b.patience/lastPauseShare)
	}
}

func (b *bucket) isAway() bool {
	until := b.awayUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// adjust corrects the region, the clock or the credentials after a call's nth refusal, and
// reports whether to try again.
func (b *bucket) adjust(ctx context.Context, f *failure, n int) bool {
	switch {
	case n > 3:
		return false
	case f.isWrongRegion():
		b.region.Store(&f.region)
		return true
	case f.code == "RequestTimeTooSkewed":
		return true // the SDK has taken the store's time from the answer
	case f.isBadCredentials() && b.credentials != nil:
		b.credentials.reload(ctx)
		return true
	}
	return false
}

func (b *bucket) url(key string) string { return "s3://" + b.name + "/" + key }
