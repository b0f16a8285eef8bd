package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/table"
)

// CommitOptions apply to any change to a table, through [Table.With].
type CommitOptions struct {
	// ID identifies the commit to [Table.FindCommit], so give each change its
	// own. It is random if empty, and [AppendOptions.CommitID] overrides it.
	ID string
	// ExpectedVersion, if set, is the version that the change must directly
	// follow, or -1 if there must be no table yet. After any other commit the
	// change fails with [ErrConflict], and is not tried again.
	ExpectedVersion *int64
}

// With returns the same table, with options for the change that is made through it:
//
//	table.With(engine.CommitOptions{ID: "job-7", ExpectedVersion: new(snap.Version())}).Delete(ctx, opts)
//
// It does no I/O, and the result needs no closing.
func (t *Table) With(opts CommitOptions) *Table {
	return &Table{table: t.table.With(table.CommitOptions(opts))}
}

// FindCommit looks for the commit with a [CommitOptions.ID] among the versions
// from since on.
func (t *Table) FindCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error) {
	if version, found, err = t.table.Log.FindCommit(ctx, id, since); found {
		err = t.table.SyncLog()
	}
	return version, found && err == nil, err
}
