package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// maxConflicts is how often an operation that reads the table runs before it gives up.
const maxConflicts = 30

// maxLostUploads is how often an operation writes its files again because the store dropped one.
const maxLostUploads = 3

// Latest returns the newest snapshot if it can be written to and is the expected
// version, or nil if there is no table.
func Latest(ctx context.Context, t *table.Table) (*txlog.Snapshot, error) {
	snap, err := t.Log.Latest(ctx)
	if errors.Is(err, txlog.ErrNoTable) {
		return nil, t.CheckExpected(nil)
	}
	if err != nil {
		return nil, err
	}
	return snap, cmp.Or(snap.CheckWritable(), t.CheckExpected(snap))
}

// Retry runs attempt on the newest snapshot until it ends without a conflict or
// has had too many. After storage.ErrUploadLost it runs again too, and must keep
// none of its files.
func Retry(ctx context.Context, t *table.Table, attempt func(*txlog.Snapshot) error) error {
	return RetryOrCreate(ctx, t, false, func(snap *txlog.Snapshot) error {
		if snap == nil {
			return fmt.Errorf("%s: %w", t.URL, txlog.ErrNoTable)
		}
		// The attempt may find its change already made, by a writer that failed before its sync.
		if err := t.SyncLog(); err != nil {
			return err
		}
		return attempt(snap)
	})
}

// RetryOrCreate is Retry with a nil snapshot if there is no table. A patient
// caller does not count the conflicts after which the table had a new version.
func RetryOrCreate(ctx context.Context, t *table.Table, patient bool, attempt func(*txlog.Snapshot) error) error {
	var previous *txlog.Snapshot
	for retries, counted, lostUploads := 0, 0, 0; ; retries++ {
		snap, err := Latest(ctx, t)
		if err != nil {
			return err
		}
		if err = attempt(snap); errors.Is(err, storage.ErrUploadLost) && lostUploads < maxLostUploads {
			lostUploads++
			continue
		} else if !errors.Is(err, txlog.ErrConflict) {
			return err
		}
		if !patient || table.VersionOf(snap) == table.VersionOf(previous) {
			counted++
		}
		if counted == maxConflicts {
			return fmt.Errorf("gave up after %d attempts: %w", retries+1, err)
		}
		previous = snap
		select {
		case <-time.After(rand.N(time.Millisecond << min(retries, 6))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
