package write

import (
	"context"
	"fmt"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// backfillRowIDs makes tx add again each file that has no row ids, so that the
// commit assigns them. It must see every file, so any that comes or goes
// meanwhile is a conflict.
func backfillRowIDs(ctx context.Context, t *table.Table, snap *txlog.Snapshot, tx *txlog.Transaction) error {
	tx.ReadsMatch = anyFile
	for add := range snap.Files() {
		if add.BaseRowID != nil && add.DefaultRowCommitVersion != nil {
			continue
		}
		again := *add
		again.DataChange, again.BaseRowID, again.DefaultRowCommitVersion = false, nil, nil
		if _, ok := add.NumRecords(); !ok {
			rows, err := storedRows(ctx, t, snap, add)
			if err != nil {
				return fmt.Errorf("counting the rows of %s: %w", add.Path, err)
			}
			again.Stats = formatStats(nil, rows, nil)
		}
		tx.Adds, tx.ReadFiles = append(tx.Adds, &again), append(tx.ReadFiles, add)
	}
	return nil
}

// trackingTags returns the commitInfo fields by which a commit that copies no
// row tells readers that it kept every row id.
func (s shape) trackingTags() map[string]any {
	if !s.enabled(deltakey.RowTracking) {
		return nil
	}
	return map[string]any{"tags": map[string]string{deltakey.RowTrackingPreserved: "true"}}
}

// storedRows returns the rows in a file, deleted ones included, from the log or else the footer.
func storedRows(ctx context.Context, t *table.Table, snap *txlog.Snapshot, add *txlog.Add) (int64, error) {
	if rows, ok := add.NumRecords(); ok {
		return rows, nil
	}
	object, err := t.OpenFile(ctx, snap, add.Path, add.Size)
	if err != nil {
		return 0, err
	}
	defer object.Close()
	file, err := parquetio.Open(object, object.Size())
	if err != nil {
		return 0, err
	}
	return file.NumRows(), nil
}
