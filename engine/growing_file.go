package engine

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/deltafs/deltafs/internal/rowview"
	"github.com/deltafs/deltafs/internal/scan"
)

// GrowingFile is the changes of a table from one version on. Its bytes never change, and
// are the same whenever and however it grew. It is safe for concurrent use.
//
// In JSONL each row has the columns of its own version. CSV and TSV keep the columns and
// dialect of the first, so their header comes with that version, and a later column is logged.
type GrowingFile struct {
	file *rowview.Growing
}

// ChangesFrom returns a file, empty until it is told to grow, for the rows that [Table.Changes]
// gives for each version from first on. first may be the version that follows this snapshot.
func (s *Snapshot) ChangesFrom(ctx context.Context, first int64, format Format) (*GrowingFile, error) {
	file, err := rowview.NewGrowing(ctx, s.table, s.snap, first, string(format))
	if err != nil {
		return nil, err
	}
	return &GrowingFile{file}, nil
}

// Grow adds the changes up to a snapshot, and reads only the commits that are new to the file.
// After any failure but [ErrReplaced] it can be tried again.
func (f *GrowingFile) Grow(ctx context.Context, latest *Snapshot) error {
	return f.GrowTo(ctx, latest, math.MaxInt64)
}

// GrowTo is Grow, but may stop early once the file has at least size bytes.
func (f *GrowingFile) GrowTo(ctx context.Context, latest *Snapshot, size int64) error {
	return f.file.Grow(ctx, latest.table, latest.snap, size)
}

// Size returns how far the file has grown.
func (f *GrowingFile) Size() int64 { return f.file.Size() }

// Open returns a reader, which also sees later growth and must be closed.
func (f *GrowingFile) Open() *FileReader { return &FileReader{f.file.Open()} }

// FollowChanges writes the rows of a [GrowingFile] that opts selects, without the cache. If refresh
// is positive, it goes on to look for commits that often, until ctx ends or opts.Limit is reached.
// It then waits out an outage of the store, unless that cuts a commit's rows short.
func (t *Table) FollowChanges(ctx context.Context, w io.Writer, first int64, format Format, opts ScanOptions, refresh time.Duration) error {
	return rowview.Follow(ctx, w, t.table, first, string(format), scan.Query(opts), refresh)
}
