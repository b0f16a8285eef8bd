package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// The properties that name the stored columns for row ids and commit versions.
var trackingProperties = [...]struct{ key, prefix string }{
	{deltakey.RowIDColumn, "_row-id-col-"},
	{deltakey.RowVersionColumn, "_row-commit-version-col-"},
}

// operation stages a change to w.snap and returns its commit, or nil if there
// is nothing to do. It is called again after a conflict.
type operation func(ctx context.Context) (*txlog.Transaction, error)

// work is the state of an operation for as long as the table's definition holds.
type work struct {
	table    *table.Table
	snap     *txlog.Snapshot
	progress *progress

	shape    rules.Shape   // of the version to commit
	tracking schema.Schema // the stored columns for row ids and versions, if rows are tracked
	fields   schema.Schema // the table's columns, then tracking
	feed     bool          // write change data
	vectors  bool          // delete rows with deletion vectors

	groups      []*fileGroup
	searched    map[fileID]bool // files that have no match, or belong to a group
	vectorFiles []string        // of the last attempt
	rowsAdded   int64           // for the result of the last attempt
	rowsRemoved int64
	notes       []string
}

// fileID is a logical file: the same path with another vector holds other rows.
type fileID struct{ path, vector string }

func idOf(add *txlog.Add) fileID { return fileID{add.Path, add.DeletionVector.UniqueID()} }

func newWork(t *table.Table, snap *txlog.Snapshot, report func(done, total int64)) *work {
	w := &work{
		table: t, snap: snap, progress: &progress{report: report}, searched: map[fileID]bool{},
		feed:    hasFeed(snap),
		vectors: snap.Enabled(deltakey.DeletionVectors) && snap.Supports("deletionVectors"),
	}
	if snap.Enabled(deltakey.RowTracking) && snap.Supports("rowTracking") {
		for _, p := range trackingProperties {
			name := cmp.Or(snap.Property(p.key), p.prefix+uuid.NewString())
			w.tracking = append(w.tracking, schema.Field{Name: name, Type: schema.Type{Kind: schema.Long}, Nullable: true})
		}
	}
	w.reshape(rules.ShapeOf(snap))
	return w
}

// reshape sets the definition by which rows are read and written. It may have more fields than w.snap.
func (w *work) reshape(s rules.Shape) { w.shape, w.fields = s, slices.Concat(s.Schema, w.tracking) }

// hasFeed goes by the property alone, as readers of the feed do.
func hasFeed(snap *txlog.Snapshot) bool { return snap.Enabled(deltakey.ChangeFeed) }

// run commits the operation that prepare binds to the table's definition, and
// removes whatever it wrote unless that may have been committed.
func run(ctx context.Context, t *table.Table, report func(done, total int64), prepare func(*work) (operation, error)) (commit.Result, error) {
	var (
		w      *work
		op     operation
		result commit.Result
	)
	ctx, end := t.Limits().Memory.Start(ctx)
	defer end()
	err := commit.Retry(ctx, t, func(snap *txlog.Snapshot) (err error) {
		if w != nil && sameDefinition(w.snap, snap) {
			w.advance(ctx, snap)
		} else {
			w.discard(ctx)
			w = newWork(t, snap, report)
			if op, err = prepare(w); err != nil {
				return err
			}
		}
		if result, err = w.attempt(ctx, op); errors.Is(err, storage.ErrUploadLost) {
			w.discard(ctx)
			w = nil
		}
		return err
	})
	if !result.Committed && !errors.Is(err, txlog.ErrOutcomeUnknown) {
		w.discard(ctx)
	}
	return result, err
}

func (w *work) attempt(ctx context.Context, op operation) (commit.Result, error) {
	tx, err := op(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		// Another writer may have replaced the file, and vacuumed it.
		if head, headErr := w.table.Log.Latest(ctx); headErr == nil && head.Version() != w.snap.Version() {
			err = fmt.Errorf("%w: %w", txlog.ErrConflict, err)
		}
	}
	if err != nil {
		return commit.Result{}, err
	}
	if tx == nil {
		return commit.Result{Version: w.snap.Version()}, nil
	}
	w.declareTracking(tx)
	committed, err := w.table.Commit(ctx, w.snap, tx)
	if err != nil {
		return commit.Result{}, err
	}
	return commit.Result{
		Version: committed.Version(), Committed: true, RowsAdded: w.rowsAdded, RowsRemoved: w.rowsRemoved,
		FilesAdded: int64(len(tx.Adds)), FilesRemoved: int64(len(tx.Removes)), Notes: w.notes,
	}, nil
}

// declareTracking says that row ids were kept, and names their columns if the table never has.
func (w *work) declareTracking(tx *txlog.Transaction) {
	for i, f := range w.tracking {
		tx.Extra = commit.TrackingTags(w.snap.Metadata().Configuration)
		if key := trackingProperties[i].key; w.snap.Property(key) == "" {
			tx.Metadata = cmp.Or(tx.Metadata, w.snap.Metadata()).Clone()
			tx.Metadata.Configuration[key] = f.Name
		}
	}
}

// sameDefinition reports whether files staged for one version suit the other.
// Identity watermarks, which every append moves, do not matter to them.
func sameDefinition(a, b *txlog.Snapshot) bool {
	definition := func(snap *txlog.Snapshot) *txlog.Metadata {
		metadata := snap.Metadata().Clone()
		metadata.SchemaString = rules.WithoutWatermarks(snap.Schema()).JSONInPlaceOf(metadata.SchemaString)
		return metadata
	}
	return a.Identity() == b.Identity() && a.Protocol().Equal(b.Protocol()) && definition(a).Equal(definition(b))
}

// advance moves to a later version, keeping the finished groups whose files it still has.
func (w *work) advance(ctx context.Context, snap *txlog.Snapshot) {
	w.snap = snap
	w.discardVectors(ctx)
	w.groups = slices.DeleteFunc(w.groups, func(p *fileGroup) bool {
		valid := p.finished
		for _, h := range p.matched {
			live := snap.File(h.add.Path)
			if valid = valid && live != nil && idOf(live) == idOf(h.add); valid {
				h.add = live // its row ids or statistics may be newer
			}
		}
		if !valid {
			p.abort()
			for _, h := range p.matched {
				delete(w.searched, idOf(h.add))
			}
		}
		return !valid
	})
}

// discard deletes all that was staged, even if ctx has ended. A nil work has nothing.
func (w *work) discard(ctx context.Context) {
	if w == nil {
		return
	}
	for _, p := range w.groups {
		p.abort()
	}
	w.discardVectors(ctx)
	w.groups, w.searched = nil, map[fileID]bool{}
}

// candidates returns, in the order of rows, the files yet to be searched that mayMatch accepts.
func (w *work) candidates(mayMatch func(*txlog.Add) bool) []*txlog.Add {
	var files []*txlog.Add
	for add := range w.snap.UnorderedFiles() {
		if !w.searched[idOf(add)] && mayMatch(add) {
			files = append(files, add)
		}
	}
	slices.SortFunc(files, func(a, b *txlog.Add) int {
		return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
	})
	return files
}

func (w *work) isPartition(column int) bool {
	s := w.snap.Schema()
	return slices.ContainsFunc(w.snap.PartitionColumns(), func(name string) bool { return s.Index(name) == column })
}

// checkChangeable refuses to change the rows of an append-only table.
func (w *work) checkChangeable() error {
	if w.snap.Enabled(deltakey.AppendOnly) {
		return errors.New("the table is append-only (delta.appendOnly), so no row may be changed or removed")
	}
	return nil
}
