package maintain

import (
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Checkpoint writes a checkpoint of the latest version, in place of a damaged
// one if need be, and then cleans the log. It returns the version, and the
// number of expired log files that it deleted.
func Checkpoint(ctx context.Context, t *table.Table) (version int64, deleted int, err error) {
	snap, err := t.Log.Latest(ctx)
	if err != nil {
		return 0, 0, err
	}
	if err := snap.CheckWritable(); err != nil {
		return 0, 0, err
	}
	if err := removeIfDamaged(ctx, t, checkpoint.Name(snap.Version())); err != nil {
		return 0, 0, err
	}
	if err := checkpoint.Write(ctx, t.Store, snap); err != nil {
		return 0, 0, err
	}
	deleted, err = t.CleanLog(ctx, snap, math.MaxInt)
	return snap.Version(), deleted, err
}

func removeIfDamaged(ctx context.Context, t *table.Table, name string) error {
	r, err := t.Store.Open(ctx, name, -1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer r.Close()
	err = checkpoint.Reader{}.ReadCheckpoint(ctx, r, r.Size(), func(*txlog.Actions) {})
	if errors.Is(err, parquetio.ErrDamaged) {
		return t.Store.Delete(ctx, name)
	}
	return err
}
