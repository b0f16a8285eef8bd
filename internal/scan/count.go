package scan

import "github.com/deltafs/deltafs/txlog"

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
