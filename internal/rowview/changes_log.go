package rowview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// changeKind is what became of the rows of a file.
type changeKind string

const (
	inserted changeKind = "insert"
	deleted  changeKind = "delete"
	fromFeed changeKind = "" // each row says
)

// stamp identifies a commit in each row that it changed.
type stamp struct{ version, micros int64 }

// commitChanges is the files that hold what one commit changed, deletions first.
type commitChanges struct {
	stamp stamp
	files []changedFile
}

// changedFile is the live rows of a file, which came or went.
type changedFile struct {
	kind changeKind
	add  *txlog.Add
	snap *txlog.Snapshot // has the schema of the version in which these rows were live
	// only, if not nil, narrows the rows to those that this vector hides: the file is in the
	// table both before and after, and this is its vector on the other side.
	only *txlog.DeletionVector
}

// fileTracker follows the live files through consecutive commits.
type fileTracker struct {
	log     *txlog.Log
	base    *txlog.Snapshot       // has the current schema; nil before the first version, or if it is gone
	changed map[string]*txlog.Add // since base, by decoded path; nil for a file that has left
}

// changeVisitor takes what a commit changed, and a snapshot with the metadata that it left.
// redefined says that this may differ from that of the version before.
type changeVisitor func(commit commitChanges, snap *txlog.Snapshot, redefined bool) error

// eachChange visits the commits from first to last. known, which may be nil, saves loading the version before them if it is that.
func eachChange(ctx context.Context, t *table.Table, known *txlog.Snapshot, first, last int64, visit changeVisitor) (err error) {
	tracker := &fileTracker{log: t.Log, changed: map[string]*txlog.Add{}}
	if known != nil && known.Version() == first-1 {
		tracker.base = known
	} else if first > 0 {
		if tracker.base, err = t.Log.Snapshot(ctx, first-1); err != nil && !errors.Is(err, txlog.ErrNoVersion) {
			return err
		}
	}
	return parallel.InOrder(ctx, int(last-first+1), openAhead, func(ctx context.Context, i int) (*txlog.Commit, error) {
		return t.Log.ReadCommit(ctx, first+int64(i))
	}, func(_ int, commit *txlog.Commit) error {
		before := tracker.base
		files, err := tracker.step(ctx, commit)
		if err != nil {
			return fmt.Errorf("changes of version %d: %w", commit.Version, err)
		}
		return visit(commitChanges{stamp{commit.Version, commit.Timestamp.UnixMicro()}, files}, tracker.base, tracker.base != before)
	})
}

// step moves past a commit, and returns the files that hold its changes.
func (t *fileTracker) step(ctx context.Context, commit *txlog.Commit) (files []changedFile, err error) {
	before, after := t.base, t.base
	if before == nil || commit.Metadata != nil || commit.Protocol != nil {
		if after, err = t.log.Snapshot(ctx, commit.Version); err != nil {
			return nil, err
		}
	}
	switch {
	case len(commit.CDC) > 0:
		for _, cdc := range commit.CDC {
			add := &txlog.Add{Path: cdc.Path, PartitionValues: cdc.PartitionValues, Size: cdc.Size}
			files = append(files, changedFile{kind: fromFeed, add: add, snap: after})
		}
		t.apply(commit)
	case !changesRows(commit):
		t.apply(commit)
	default:
		if before == nil && commit.Version > 0 {
			if err := t.assumeRemoved(commit, after); err != nil {
				return nil, err
			}
		}
		files = pairFiles(t.apply(commit), cmp.Or(before, after), after)
	}
	if after != before {
		t.base = after
		clear(t.changed)
	}
	return files, nil
}

func changesRows(commit *txlog.Commit) bool {
	return slices.ContainsFunc(commit.Adds, func(a *txlog.Add) bool { return a.DataChange }) ||
		slices.ContainsFunc(commit.Removes, func(r *txlog.Remove) bool { return r.DataChange })
}

// assumeRemoved stands in for the version before the oldest, by what the commit says that it removed.
func (t *fileTracker) assumeRemoved(commit *txlog.Commit, after *txlog.Snapshot) error {
	for _, r := range commit.Removes {
		if commit.Metadata != nil || r.Size == 0 || r.PartitionValues == nil && len(after.PartitionColumns()) > 0 {
			return fmt.Errorf("they need the version before, which has been cleaned away: %w", txlog.ErrNoVersion)
		}
		t.changed[decodedPath(r.Path)] = &txlog.Add{Path: r.Path, PartitionValues: r.PartitionValues, Size: r.Size, DeletionVector: r.DeletionVector}
	}
	return nil
}

// transition is one path before and after a commit. Either side is nil if it was not live then.
type transition struct{ before, after *txlog.Add }

// apply returns a transition for each path that the commit names, in the commit's order.
func (t *fileTracker) apply(commit *txlog.Commit) (transitions []*transition) {
	byPath := map[string]*transition{}
	at := func(path string) *transition {
		key := decodedPath(path)
		if byPath[key] == nil {
			live, ok := t.changed[key]
			if !ok && t.base != nil {
				live = t.base.File(path)
			}
			byPath[key] = &transition{live, live}
			transitions = append(transitions, byPath[key])
		}
		return byPath[key]
	}
	for _, remove := range commit.Removes {
		if file := at(remove.Path); file.after != nil && file.after.DeletionVector.UniqueID() == remove.DeletionVector.UniqueID() {
			file.after = nil
		}
	}
	for _, add := range commit.Adds {
		at(add.Path).after = add
	}
	for key, file := range byPath {
		t.changed[key] = file.after
	}
	return transitions
}

// pairFiles reduces a file that stays in the table to the difference of its deletion vectors.
func pairFiles(transitions []*transition, before, after *txlog.Snapshot) []changedFile {
	var gone, come []changedFile
	for _, file := range transitions {
		old, now := changedFile{deleted, file.before, before, nil}, changedFile{inserted, file.after, after, nil}
		stays := old.add != nil && now.add != nil && maps.Equal(old.add.PartitionValues, now.add.PartitionValues)
		if stays {
			old.only, now.only = now.add.DeletionVector, old.add.DeletionVector
			if old.only.UniqueID() == now.only.UniqueID() {
				continue
			}
		}
		if old.add != nil && (!stays || old.only != nil) {
			gone = append(gone, old)
		}
		if now.add != nil && (!stays || now.only != nil) {
			come = append(come, now)
		}
	}
	return append(gone, come...)
}

// decodedPath is equal for the different ways in which writers escape one path.
func decodedPath(path string) string {
	if decoded, err := url.PathUnescape(path); err == nil {
		return decoded
	}
	return path
}
