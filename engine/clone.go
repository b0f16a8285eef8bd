package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/clone"
)

// CloneOptions configures Table.Clone.
type CloneOptions struct {
	// Progress is told how many bytes of data files are done.
	Progress func(done, total int64)
}

// CloneResult reports what Table.Clone copied.
type CloneResult struct {
	// Version is the latest version of the copy.
	Version int64 `json:"version"`
	// Versions counts the commits among the Files.
	Versions int64 `json:"versions_copied"`
	Files    int64 `json:"files_copied"`
	Bytes    int64 `json:"bytes_copied"`
	// Notes says, in a sentence each, what the caller might not expect.
	Notes []string `json:"notes,omitempty"`
}

// Clone copies the table, with its history and commit times, to dest, which may be
// in another store. Dest is a vacant directory from [Source.Table], or an earlier
// copy, which gets only what it lacks. A copy that has commits of its own is refused.
// At every moment dest shows no table, or a version of this one that can be read.
func (t *Table) Clone(ctx context.Context, dest *Table, opts CloneOptions) (CloneResult, error) {
	result, err := clone.Clone(ctx, t.table, dest.table, clone.Options(opts))
	return CloneResult(result), err
}
