package scan

import (
	"context"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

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
