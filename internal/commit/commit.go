// Package commit holds what all changes to a table share: retrying after a
// conflict, deleting uncommitted files, and the result.
package commit

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// cleanupTimeout bounds the time spent deleting the files of a failed change.
const cleanupTimeout = time.Minute

// parallelDeletes and parallelCopies bound the requests in flight.
const parallelDeletes, parallelCopies = 16, 4

// Result reports what an operation did. Package engine describes it.
type Result struct {
	Version                  int64
	Committed                bool
	RowsAdded, RowsRemoved   int64
	FilesAdded, FilesRemoved int64
	Skipped                  []string
	Notes                    []string
	RowsRejected             int64
}

// Parameter spells a commit's parameter.
func Parameter[T []string | map[string]string](value T) string {
	text, _ := json.Marshal(value) // strings always encode
	return string(text)
}

// AnyFile is the ReadsMatch of a transaction that depends on every row.
func AnyFile(*txlog.Add) bool { return true }

// TrackingTags returns the commitInfo fields that tell readers of a table with
// these properties that a commit kept every row id.
func TrackingTags(properties map[string]string) map[string]any {
	if !strings.EqualFold(properties[deltakey.RowTracking], "true") {
		return nil
	}
	return map[string]any{"tags": map[string]string{deltakey.RowTrackingPreserved: "true"}}
}

// Discard deletes files that no commit names, even if ctx has ended. One that
// cannot be deleted is left to vacuum.
func Discard(ctx context.Context, t *table.Table, names []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	var deletes parallel.Group
	deletes.SetLimit(parallelDeletes)
	for _, name := range names {
		deletes.Go(func() error { return t.Store.Delete(ctx, name) })
	}
	if err := deletes.Wait(); err != nil {
		t.Logger.Warn("uncommitted data files remain until a vacuum", "error", err)
	}
}
