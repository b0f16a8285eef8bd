package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/rowview"
	"github.com/deltafs/deltafs/internal/scan"
)

// ErrBadSelection means that the columns or the condition of a read are wrong, or that the condition failed on a row.
var ErrBadSelection = scan.ErrBadQuery

// Select is View of the rows and columns that opts selects. A bad selection fails
// at once, with ErrBadSelection. A condition reads the clock once; see [File.Now].
func (s *Snapshot) Select(format Format, opts ScanOptions) (*File, error) {
	spec, err := rowview.Rows(s.table, s.snap, string(format))
	if err == nil {
		spec, err = spec.Select(scan.Query(opts))
	}
	if err != nil {
		return nil, err
	}
	return &File{file: spec.File(), now: spec.Query.Now}, nil
}

// Count returns the number of rows for which a SQL condition is true. The empty
// condition counts all, and reads no data file whose rows the log counts.
func (s *Snapshot) Count(ctx context.Context, where string) (int64, error) {
	return scan.Count(ctx, s.table, s.snap, where)
}
