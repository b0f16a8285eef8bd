package write

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// maxConflicts is how often an operation that reads the table runs before it gives up.
const maxConflicts = 30

// maxLostUploads is how often an operation writes its files again because the store dropped one.
const maxLostUploads = 3

// latest returns the newest snapshot if it can be written to, or nil if there is no table.
func latest(ctx context.Context, t *table.Table) (*txlog.Snapshot, error) {
	snap, err := t.Log.Latest(ctx)
	if errors.Is(err, txlog.ErrNoTable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return snap, snap.CheckWritable()
}

// Retry runs attempt on the newest snapshot, which is nil if there is no table,
// until it ends without a conflict or has had too many. After
// storage.ErrUploadLost it runs again too, and must keep none of its files.
func Retry(ctx context.Context, t *table.Table, attempt func(*txlog.Snapshot) error) error {
	return retry(ctx, t, false, attempt)
}

// retry is Retry, but a patient caller goes on for as long as each conflict was
// another writer's progress.
func retry(ctx context.Context, t *table.Table, patient bool, attempt func(*txlog.Snapshot) error) error {
	var previous *txlog.Snapshot
	for losses, strikes, lostUploads := 0, 0, 0; ; losses++ {
		snap, err := latest(ctx, t)
		if err != nil {
			return err
		}
		if err = attempt(snap); errors.Is(err, storage.ErrUploadLost) && lostUploads < maxLostUploads {
			lostUploads++
			continue
		} else if !errors.Is(err, txlog.ErrConflict) {
			return err
		}
		if !patient || versionOf(snap) == versionOf(previous) {
			strikes++
		}
		if strikes == maxConflicts {
			return fmt.Errorf("gave up after %d attempts: %w", losses+1, err)
		}
		previous = snap
		select {
		case <-time.After(rand.N(time.Millisecond << min(losses, 6))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func versionOf(snap *txlog.Snapshot) int64 {
	if snap == nil {
		return -1
	}
	return snap.Version()
}

// turns holds, for each table that is being numbered, a channel that closes when that ends.
var turns sync.Map

// takeTurn waits until no other append of this process numbers rows for the
// table. Of two that did so at once, one would have to write its files again.
func takeTurn(ctx context.Context, t *table.Table) (release func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := turns.LoadOrStore(t.URL, mine)
		if !taken {
			return func() {
				turns.Delete(t.URL)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
