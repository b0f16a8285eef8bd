package definition

import (
	"context"
	"fmt"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// backfillRowIDs makes tx add again each file that has no row ids, so that the
// commit assigns them. It must see every file, so any that comes or goes
// meanwhile is a conflict.
func backfillRowIDs(ctx context.Context, t *table.Table, snap *txlog.Snapshot, tx *txlog.Transaction) error {
	tx.ReadsMatch = commit.AnyFile
	for add := range snap.Files() {
		if add.BaseRowID != nil && add.DefaultRowCommitVersion != nil {
			continue
		}
		again := *add
		again.DataChange, again.BaseRowID, again.DefaultRowCommitVersion = false, nil, nil
		if _, ok := add.NumRecords(); !ok {
			rows, err := scan.StoredRows(ctx, t, snap, add)
			if err != nil {
				return fmt.Errorf("counting the rows of %s: %w", add.Path, err)
			}
			again.Stats = filestats.Format(nil, rows, nil)
		}
		tx.Adds, tx.ReadFiles = append(tx.Adds, &again), append(tx.ReadFiles, add)
	}
	return nil
}
