// Package write puts rows into a table. [Files] stores them as data files, and
// [Append] reads, checks, stores and commits them.
package write

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// AppendOptions choose how Append writes. Package engine describes them.
type AppendOptions struct {
	MergeSchema, Overwrite, Once bool
	// OverwriteSchema needs Overwrite too.
	OverwriteSchema bool
	// OnlyCreate makes Append do nothing if there is a table.
	OnlyCreate bool
	Create     *definition.Table
	CommitID   string
	Progress   func(done, total int64)
	// Amend, if set, adds to the commit.
	Amend func(*txlog.Transaction)
}

// Append loads the sources in one commit, and creates the table if there is
// none. Input without rows commits nothing. Refused input gives a *refusal.Error.
func Append(ctx context.Context, t *table.Table, sources []input.Source, opts AppendOptions) (commit.Result, error) {
	once, err := NewOnce(ctx, sources, opts, opts.Overwrite)
	if err != nil {
		return commit.Result{}, err
	}
	a := &appender{table: t, opts: opts, once: once}
	var result commit.Result
	err = commit.RetryOrCreate(ctx, t, !opts.Overwrite, func(snap *txlog.Snapshot) (err error) {
		if result, err = a.attempt(ctx, snap); errors.Is(err, storage.ErrUploadLost) {
			a.discard()
		}
		return err
	})
	if !result.Committed && !errors.Is(err, txlog.ErrOutcomeUnknown) {
		a.discard()
	}
	if a.locked {
		t.IdentityLock.Release(1)
	}
	if err == nil && !result.Committed && len(result.Skipped) > 0 {
		err = t.SyncLog()
	}
	if err != nil {
		return commit.Result{}, err
	}
	for _, name := range result.Skipped {
		t.Logger.Info("skipped a file that was loaded before", "file", name)
	}
	return result, nil
}

// appender carries one append across its attempts to commit.
type appender struct {
	table *table.Table
	opts  AppendOptions
	once  Once

	staged     *stagedFiles
	collisions int  // how often other writers took its identity values
	locked     bool // it holds the table's IdentityLock
}

// stagedFiles are data files that wait for a commit.
type stagedFiles struct {
	loader
	base    *txlog.Snapshot
	onceIDs []string
	adds    []*txlog.Add
}

func (a *appender) discard() {
	if a.staged != nil {
		a.staged.files.Abort()
		a.staged = nil
	}
}

// attempt tries to commit on top of snap, with the files of an earlier attempt if they still fit.
func (a *appender) attempt(ctx context.Context, snap *txlog.Snapshot) (result commit.Result, err error) {
	if snap != nil && a.opts.OnlyCreate {
		return commit.Result{Version: snap.Version()}, nil
	}
	if snap != nil && !a.locked && rules.HasIdentity(snap.Schema()) {
		if err := parallel.Await(ctx, func() error { return a.table.IdentityLock.Acquire(ctx, 1) }); err != nil {
			return result, err
		}
		a.locked = true
		if snap, err = commit.Latest(ctx, a.table); err != nil {
			return result, err
		}
	}
	pending := a.once.Pending(snap)
	result = commit.Result{Version: table.VersionOf(snap), Skipped: pending.Skipped}
	d, err := Plan(ctx, a.table, snap, pending.Sources, nil, a.opts)
	if err != nil || d == nil {
		return result, err
	}
	if err := a.stage(ctx, d, pending.Sources, pending.IDs); err != nil || a.staged.rows == 0 {
		return result, err
	}
	tx, err := a.transaction(ctx, d, pending, &result)
	if err != nil {
		return result, err
	}
	committed, err := a.table.Commit(ctx, snap, tx)
	if err != nil {
		return result, err
	}
	result.Version, result.Committed = committed.Version(), true
	return result, nil
}

// stage makes sure that a.staged holds the sources as d would have them stored.
func (a *appender) stage(ctx context.Context, d *definition.Draft, sources []input.Source, ids []string) error {
	var gap int64
	if s := a.staged; s != nil {
		sameTable := s.base == nil || d.Base != nil && s.base.Identity() == d.Base.Identity()
		if sameTable && slices.Equal(s.onceIDs, ids) && s.rules.Shape.SameAs(d.Shape) {
			if !s.rules.IdentitiesTaken(d.Schema) {
				return nil
			}
			// Quicker writers could overtake a long load for ever, so it leaves them a growing gap.
			a.collisions++
			gap = s.rows * int64(max(0, a.collisions-2))
		}
		a.discard()
	}
	enforcer, err := rules.ForShape(ctx, a.table, d.Base, d.Shape)
	if err != nil {
		return err
	}
	enforcer.SkipIdentities(uint64(gap))
	s := &stagedFiles{base: d.Base, onceIDs: ids}
	s.rules, s.files = enforcer, NewFiles(ctx, a.table, d.Shape, FilesOptions{DataChange: true})
	a.staged = s
	if err := s.load(ctx, sources, a.opts.Progress); err != nil {
		return err
	}
	s.adds, err = s.files.end(true)
	return err
}

// transaction returns the commit of the staged files, and counts it in result.
func (a *appender) transaction(ctx context.Context, d *definition.Draft, pending Pending, result *commit.Result) (*txlog.Transaction, error) {
	s := a.staged
	tx := &txlog.Transaction{
		ID:         a.opts.CommitID,
		Operation:  "WRITE",
		Parameters: map[string]string{"mode": "Append", "partitionBy": commit.Parameter(append([]string{}, d.PartitionBy...))},
		Extra:      commit.TrackingTags(d.Properties),
		Adds:       s.adds,
		AwaitFiles: s.files.syncs.Wait,
	}
	Describe(tx, pending.Sources, &s.notes)
	result.Notes = s.notes.List()
	if d.Base != nil && len(d.PartitionBy) < len(d.Base.PartitionColumns()) {
		lost := slices.DeleteFunc(slices.Clone(d.Base.PartitionColumns()), d.IsPartition)
		result.Notes = append(result.Notes, "the table is no longer partitioned by "+strings.Join(lost, ", "))
	}
	if pending.Record(tx, d.Base); a.opts.Amend != nil {
		a.opts.Amend(tx)
	}
	var bytes int64
	for _, add := range s.adds {
		bytes += add.Size
	}
	result.RowsAdded, result.FilesAdded = s.rows, int64(len(s.adds))
	tx.Metrics = map[string]string{
		"numFiles":       strconv.Itoa(len(s.adds)),
		"numOutputRows":  strconv.FormatInt(s.rows, 10),
		"numOutputBytes": strconv.FormatInt(bytes, 10),
	}
	if a.opts.Overwrite {
		a.removeAll(ctx, d.Base, tx, result)
	}
	var moved bool
	if d.Schema, moved = s.rules.RaiseWatermarks(d.Schema); moved || d.Extended {
		return tx, d.CommitIn(tx)
	}
	return tx, nil
}

// removeAll makes tx remove the files of snap. Readers of the change feed take
// whole removed files as deleted rows, so it needs no change data.
func (a *appender) removeAll(ctx context.Context, snap *txlog.Snapshot, tx *txlog.Transaction, result *commit.Result) {
	tx.Parameters["mode"], tx.ReadsMatch = "Overwrite", commit.AnyFile
	if snap == nil {
		return
	}
	now := time.Now()
	for add := range snap.UnorderedFiles() {
		tx.Removes = append(tx.Removes, add.Remove(now, true))
		// A file that cannot be read is only left out of the count: overwriting is a way to repair it.
		if rows, err := scan.StoredRows(ctx, a.table, snap, add); err == nil {
			result.RowsRemoved += rows - scan.DeletedRows(add.DeletionVector)
		}
	}
	result.FilesRemoved = int64(len(tx.Removes))
	tx.Metrics["numRemovedFiles"] = strconv.Itoa(len(tx.Removes))
	tx.Metrics["numDeletedRows"] = strconv.FormatInt(result.RowsRemoved, 10)
}
