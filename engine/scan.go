package engine

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scan"
)

// ScanOptions selects rows and columns. The zero value selects everything.
type ScanOptions struct {
	// Columns names the top-level columns to return, in order and in any letter case.
	Columns []string
	// Where is a SQL condition, which may use any column. Files that cannot hold a
	// matching row are not read.
	Where string
	// Limit is the most rows to return. Zero means no limit.
	Limit int64
	// Now is the time that current_date and its kin read in Where. Zero means that of the call.
	Now time.Time
}

var errScanStopped = errors.New("the scan was stopped")

// Scan yields the snapshot's rows: files by modification time and path, and the
// rows of each as stored. A batch is never empty, and is valid only until the next
// one; Clone it to keep it. An error is the last thing yielded.
func (s *Snapshot) Scan(ctx context.Context, opts ScanOptions) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		err := scan.Rows(ctx, s.table, s.snap, scan.Query(opts), func(b *batch.Batch) error {
			if !yield(b, nil) {
				return errScanStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errScanStopped) {
			yield(nil, err)
		}
	}
}
