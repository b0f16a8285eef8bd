package engine

import (
	"context"
	"errors"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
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

// SettleCommit is [Table.FindCommit] for a caller that repeats the change at once.
// An object store may still carry out a request that it never answered. So if
// the commit is not there, SettleCommit takes the next version with an empty
// commit, and looks again. It cannot stop a commit that creates the table.
func (t *Table) SettleCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error) {
	if version, found, err = t.FindCommit(ctx, id, since); found || err != nil || !t.table.Store.Remote() {
		return version, found, err
	}
	plain := t.table.With(table.CommitOptions{})
	snap, err := commit.Latest(ctx, plain)
	if snap != nil && err == nil {
		_, err = plain.Commit(ctx, snap, &txlog.Transaction{Operation: "EMPTY COMMIT", Extra: commit.TrackingTags(snap.Metadata().Configuration)})
	}
	if errors.Is(err, ErrOutcomeUnknown) { // which would mean that the log can no longer tell
		return 0, false, errors.New("an empty commit got no answer: " + err.Error())
	} else if err != nil && !errors.Is(err, ErrConflict) {
		return 0, false, err
	}
	return t.FindCommit(ctx, id, since)
}
