package table

import (
	"context"
	"iter"
	"strconv"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog"
)

const (
	defaultCheckpointInterval = 10
	// maxCleanupAfterCommit bounds the deletions that follow one checkpoint.
	// Later checkpoints carry on where it stops.
	maxCleanupAfterCommit = 1000
	// smallCheckpoint is the most files, tombstones and txn records in a
	// checkpoint that its commit waits for, where the source has a Checkpointer.
	smallCheckpoint = 10_000
)

// checkpointIfDue follows a commit with a checkpoint and log cleanup, or leaves
// a large table's to the source's Checkpointer. It only logs their failure.
func (t *Table) checkpointIfDue(ctx context.Context, snap *txlog.Snapshot) {
	if !checkpointDue(snap) || isLarge(snap) && t.source.Checkpointer.add(t, snap) {
		return
	}
	if err := checkpoint.Write(ctx, t.Store, snap); err != nil {
		t.Logger.Warn("checkpoint failed", "version", snap.Version(), "error", err)
		return
	}
	t.cleanAfterCheckpoint(ctx, snap)
}

func (t *Table) cleanAfterCheckpoint(ctx context.Context, snap *txlog.Snapshot) {
	if _, err := t.CleanLog(ctx, snap, maxCleanupAfterCommit); err != nil {
		t.Logger.Warn("log cleanup failed", "error", err)
	}
}

func checkpointDue(snap *txlog.Snapshot) bool {
	interval, err := strconv.ParseInt(snap.Property(deltakey.CheckpointInterval), 10, 64)
	if err != nil || interval < 1 {
		interval = defaultCheckpointInterval
	}
	return snap.Version() > 0 && snap.Version()%interval == 0
}

func isLarge(snap *txlog.Snapshot) bool {
	return countOn(countOn(snap.NumFiles(), snap.Tombstones()), snap.Txns()) > smallCheckpoint
}

// countOn adds the number of actions to n, but stops once that is past smallCheckpoint.
func countOn[T any](n int, actions iter.Seq[T]) int {
	for range actions {
		if n++; n > smallCheckpoint {
			break
		}
	}
	return n
}
