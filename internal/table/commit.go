package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/metrics"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

// CommitOptions is engine.CommitOptions.
type CommitOptions struct {
	ID              string
	ExpectedVersion *int64
}

// With returns the same table, but with options for its commits.
func (t *Table) With(options CommitOptions) *Table {
	with := *t
	with.options = options
	return &with
}

// As returns the same table, but with another user's name for its commits.
func (t *Table) As(userName string) *Table {
	as := *t
	as.userName = userName
	return &as
}

// CheckExpected fails with txlog.ErrConflict if a version is expected, and snap,
// which is nil if there is no table, has another.
func (t *Table) CheckExpected(snap *txlog.Snapshot) error {
	if expected := t.options.ExpectedVersion; expected != nil && *expected != VersionOf(snap) {
		return fmt.Errorf("%w: the table is at version %d, not the expected %d", txlog.ErrConflict, VersionOf(snap), *expected)
	}
	return nil
}

// VersionOf returns -1 for a nil snapshot.
func VersionOf(snap *txlog.Snapshot) int64 {
	if snap == nil {
		return -1
	}
	return snap.Version()
}

// Commit is Log.Commit, followed by a checkpoint and log cleanup when they are
// due. Their failure is logged, and never fails the commit.
func (t *Table) Commit(ctx context.Context, base *txlog.Snapshot, tx *txlog.Transaction) (*txlog.Snapshot, error) {
	if err := t.CheckExpected(base); err != nil {
		return nil, err
	}
	start, full := time.Now(), *t.withSparkTombstones(tx)
	full.ID, full.Exclusive = cmp.Or(tx.ID, t.options.ID), tx.Exclusive || t.options.ExpectedVersion != nil
	if name := cmp.Or(t.userName, t.source.UserName); name != "" {
		full.Extra = map[string]any{deltakey.UserName: name}
		maps.Copy(full.Extra, tx.Extra)
	}
	snap, err := t.Log.Commit(ctx, base, &full)
	if errors.Is(err, txlog.ErrConflict) {
		metrics.Conflicts.Inc()
	}
	if err != nil {
		return nil, err
	}
	metrics.Commits.WithLabelValues(tx.Operation).Inc()
	metrics.CommitSeconds.Observe(time.Since(start).Seconds())
	t.Logger.Debug("committed", "version", snap.Version(), "operation", tx.Operation)
	t.checkpointIfDue(ctx, snap)
	return snap, nil
}

// SyncLog makes durable what the log shows now. On a disk, a writer that died
// or failed may have left a commit that is visible but would not survive a power
// cut, so this comes before any promise that rests on another's commit.
func (t *Table) SyncLog() error { return storage.SyncDir(t.Store, deltakey.LogDir) }

// CleanLog deletes up to limit files of the log that have passed the table's
// retention, oldest first, and returns their number. A table with protected
// checkpoints is cleaned in one go, whatever the limit.
func (t *Table) CleanLog(ctx context.Context, snap *txlog.Snapshot, limit int) (int, error) {
	if strings.EqualFold(snap.Property(deltakey.LogCleanup), "false") {
		return 0, nil
	}
	retention, err := snap.LogRetention()
	if err != nil {
		return 0, err
	}
	expired, err := t.Log.Expired(ctx, time.Now().Add(-retention))
	if err != nil {
		return 0, err
	}
	if len(expired) > 0 { // the checkpoint that replaces them must outlast them
		if err := t.SyncLog(); err != nil {
			return 0, err
		}
	}
	if !snap.Supports("checkpointProtection") {
		expired = expired[:min(limit, len(expired))]
	}
	for i, name := range expired {
		if err := t.Store.Delete(ctx, name); err != nil {
			return i, fmt.Errorf("clean the log: %w", err)
		}
	}
	return len(expired), nil
}
