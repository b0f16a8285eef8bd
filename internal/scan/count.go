package scan

import (
	"context"
	"fmt"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Count returns how many rows match a condition. Without one it reads only the
// footers of the files whose rows the log does not count.
func Count(ctx context.Context, t *table.Table, snap *txlog.Snapshot, where string) (total int64, err error) {
	if where != "" {
		return countMatches(ctx, t, snap, where)
	}
	var uncounted []*txlog.Add
	include := func(add *txlog.Add, stored int64) error {
		live := stored - DeletedRows(add.DeletionVector)
		if total += live; live < 0 || total < 0 {
			return fmt.Errorf("%w: data file %s cannot have %d rows", txlog.ErrCorrupt, add.Path, live)
		}
		return nil
	}
	for add := range snap.UnorderedFiles() {
		if stored, ok := add.NumRecords(); !ok {
			uncounted = append(uncounted, add)
		} else if err := include(add, stored); err != nil {
			return 0, err
		}
	}
	err = parallel.InOrder(ctx, len(uncounted), filesAhead, func(ctx context.Context, i int) (int64, error) {
		stored, err := StoredRows(ctx, t, snap, uncounted[i])
		if err != nil {
			return 0, fmt.Errorf("data file %s: %w", uncounted[i].Path, err)
		}
		return stored, nil
	}, func(i int, stored int64) error { return include(uncounted[i], stored) })
	return total, err
}

func countMatches(ctx context.Context, t *table.Table, snap *txlog.Snapshot, where string) (total int64, err error) {
	q := Query{Where: where}
	selection, err := Select(snap.Schema(), q)
	if err != nil {
		return 0, err
	}
	if used := selection.where.Columns(); len(used) > 0 { // it is read anyway
		q.Columns = []string{selection.all[used[0]].Name}
	}
	err = Rows(ctx, t, snap, q, func(b *batch.Batch) error {
		total += int64(b.Len)
		return nil
	})
	return total, err
}

// LiveRows returns how many rows of a file are not deleted, if its statistics tell.
func LiveRows(add *txlog.Add) (int64, bool) {
	rows, ok := add.NumRecords()
	if !ok {
		return 0, false
	}
	return rows - DeletedRows(add.DeletionVector), true
}

// DeletedRows returns how many rows a deletion vector, which may be nil, hides.
func DeletedRows(vector *txlog.DeletionVector) int64 {
	if vector == nil {
		return 0
	}
	return vector.Cardinality
}

// StoredRows returns the rows in a file, deleted ones included, from the log or else the footer.
func StoredRows(ctx context.Context, t *table.Table, snap *txlog.Snapshot, add *txlog.Add) (int64, error) {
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
