package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Existing commits a transaction whose adds are files that the table has
// or had. They keep their times, and so their rows' order. One that is exposed to
// Spark's VACUUM comes back as a copy under a new name, with the same deletion
// vector and row ids, and the original leaves.
//
// Spelling the old name anew would not do. Its tombstone would name a live file,
// which a vacuum that goes by tombstones deletes, and delta-rs could not remove it.
func Existing(ctx context.Context, t *table.Table, snap *txlog.Snapshot, given *txlog.Transaction) (_ *txlog.Snapshot, err error) {
	tx := *given
	tx.Adds, tx.Removes, tx.KeepFileTimes = slices.Clone(tx.Adds), slices.Clip(tx.Removes), true
	var exposed []int
	for i, add := range tx.Adds {
		if !t.Exposed(add.Path) {
			continue
		}
		exposed = append(exposed, i)
		if live := snap.File(add.Path); live != nil && live.DeletionVector.UniqueID() == add.DeletionVector.UniqueID() {
			tx.Removes = append(tx.Removes, live.Remove(time.Now(), false))
		}
	}
	copies, id := make([]string, len(exposed)), uuid.NewString()
	defer func() {
		if err != nil && !errors.Is(err, txlog.ErrOutcomeUnknown) {
			Discard(ctx, t, slices.DeleteFunc(copies, func(name string) bool { return name == "" }))
		}
	}()
	err = parallel.ForEach(ctx, len(exposed), parallelCopies, func(ctx context.Context, i int) error {
		add := *tx.Adds[exposed[i]]
		_, from, err := t.Locate(add.Path)
		if err != nil {
			return err
		}
		dir := partition.JoinDirectories(strings.Split(partition.PortableName(path.Dir(from)), "/"))
		copies[i] = path.Join(dir, fmt.Sprintf("part-%05d-%s.parquet", i, id))
		if err := copyObject(ctx, t.Store, from, copies[i], add.Size); err != nil {
			return fmt.Errorf("copying %q to a name that Spark's VACUUM matches: %w", from, err)
		}
		add.Path = partition.EncodePath(copies[i])
		tx.Adds[exposed[i]] = &add
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t.Commit(ctx, snap, &tx)
}

func copyObject(ctx context.Context, store storage.Store, from, to string, size int64) error {
	r, err := store.Open(ctx, from, -1)
	if err != nil {
		return err
	}
	defer r.Close()
	if r.Size() != size {
		return fmt.Errorf("it has %d bytes, but the log says %d", r.Size(), size)
	}
	w, err := store.Create(ctx, to)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := storage.Copy(ctx, w, r); err != nil {
		return err
	}
	// No other writer has this name, so only a repeated request can find it taken.
	if err := w.Commit(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Repair replaces the exposed files of the latest version with copies, in a commit
// that changes no rows. It leaves those that skip picks, and returns the others.
func Repair(ctx context.Context, t *table.Table, skip func(*txlog.Add) bool) (repaired []*txlog.Add, err error) {
	err = Retry(ctx, t, func(snap *txlog.Snapshot) error {
		tx := &txlog.Transaction{Operation: "REPAIR PATHS", Extra: TrackingTags(snap.Metadata().Configuration)}
		for add := range snap.Files() {
			if t.Exposed(add.Path) && !skip(add) {
				again := *add
				again.DataChange = false
				tx.Adds = append(tx.Adds, &again)
			}
		}
		if repaired = tx.Adds; len(repaired) == 0 {
			return nil
		}
		// Earlier versions need their files too. A restore meanwhile may bring one back.
		for remove := range snap.Tombstones() {
			if tombstone := t.SparkTombstone(remove); tombstone != nil {
				tx.Removes = append(tx.Removes, tombstone)
			}
		}
		tx.ReadsMatch = func(add *txlog.Add) bool { return t.Exposed(add.Path) }
		_, err := Existing(ctx, t, snap, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return repaired, nil
}
