// Package clone copies a table, with its history, to another store. Data files go
// first, and then the log, in an order that shows only versions that can be read.
package clone

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// parallelRequests bounds the listings and log files that are under way.
	parallelRequests = 16
	// parallelCopies bounds the data files that are under way. An upload holds its parts in memory.
	parallelCopies = 8
	// attempts is how often a clone starts again when files go from under it.
	attempts = 4
)

// Options is engine.CloneOptions.
type Options struct {
	Progress func(done, total int64)
}

// Result is engine.CloneResult.
type Result struct {
	Version                int64
	Versions, Files, Bytes int64
	Notes                  []string
}

// A run brings the copy up to one version of the source.
type run struct {
	source, dest *table.Table
	opts         Options
	latest       *txlog.Snapshot // of the source
	// sourceLog ends at latest, and missing is the part of it that destLog lacks.
	sourceLog, destLog, missing []txlog.File
	destVersion                 int64 // -1 without a table
	// start is the first version that may be the copy's latest: from it on, the
	// source has every commit and all their data files.
	start int64

	mu     sync.Mutex
	result *Result
}

// Clone copies to dest what it lacks of source.
func Clone(ctx context.Context, source, dest *table.Table, opts Options) (result Result, err error) {
	for attempt := 1; ; attempt++ {
		r := &run{source: source, dest: dest, opts: opts, result: &result}
		if r.latest, err = source.Log.Latest(ctx); err != nil {
			return result, err
		}
		if feature := deltakey.CatalogFeature(r.latest.Supports); feature != "" {
			return result, fmt.Errorf("%s has the feature %q, so no reader would open a copy that its catalog does not know%.0w",
				source.URL, feature, errors.ErrUnsupported)
		}
		result.Version = r.latest.Version()
		if err = r.copy(ctx); err == nil || attempt == attempts || !r.overtaken(ctx, err) {
			return result, err
		}
	}
}

// overtaken reports whether a vacuum or a log cleanup of the source may explain an error.
func (r *run) overtaken(ctx context.Context, err error) bool {
	if errors.Is(err, txlog.ErrNoVersion) {
		return true
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	now, err := r.source.Log.Latest(ctx)
	return err == nil && now.Version() > r.latest.Version()
}

func (r *run) copy(ctx context.Context) error {
	if err := r.compareLogs(ctx); err != nil {
		return err
	}
	files, err := r.neededFiles(ctx)
	if err != nil {
		return err
	}
	if r.destVersion < 0 {
		if err := r.claimDirectory(ctx); err != nil {
			return err
		}
	}
	if err := r.copyFiles(ctx, files); err != nil {
		return err
	}
	if now, err := r.source.Log.Latest(ctx); err == nil && now.Identity() != r.latest.Identity() {
		return fmt.Errorf("%s was replaced during the copy", r.source.URL)
	}
	if err := r.copyLog(ctx); err != nil {
		return err
	}
	if r.destVersion < 0 {
		_ = r.dest.Store.Delete(ctx, r.marker()) // beside a log it means nothing
	}
	return nil
}

// compareLogs finds the log files to copy, and refuses a destination whose history is not the source's.
func (r *run) compareLogs(ctx context.Context) (err error) {
	// The copy comes first: whatever another clone has put there is then in the source's listing too.
	if r.destLog, err = r.dest.Log.Files(ctx); err != nil {
		return err
	}
	if r.sourceLog, err = r.source.Log.Files(ctx); err != nil {
		return err
	}
	// Only now is it known where a catalog's tables lie.
	if home := r.source.FilesURL(); home != "" && strings.HasPrefix(r.dest.FilesURL()+"/", strings.TrimSuffix(home, "/")+"/") {
		return fmt.Errorf("%s is the table's own directory, or lies in it", r.dest.URL)
	}
	r.destVersion = -1
	present := make(map[string]bool, len(r.destLog))
	for _, f := range r.destLog {
		if present[f.Path] = true; f.IsCommit || f.IsCheckpoint {
			r.destVersion = f.Version
		}
	}
	if r.destVersion >= 0 {
		if err := r.checkSameHistory(ctx); err != nil {
			return fmt.Errorf("%s is not a copy that can follow %s: %w", r.dest.URL, r.source.URL, err)
		}
	}
	r.sourceLog = slices.DeleteFunc(r.sourceLog, func(f txlog.File) bool { return f.Version > r.latest.Version() })
	if !slices.ContainsFunc(r.sourceLog, func(f txlog.File) bool { return f.Version == r.latest.Version() }) {
		return fmt.Errorf("version %d: %w: the log was cleaned during the copy", r.latest.Version(), txlog.ErrNoVersion)
	}
	r.missing = slices.DeleteFunc(slices.Clone(r.sourceLog), func(f txlog.File) bool { return present[f.Path] })
	r.start = r.latest.Version() + 1
	for _, f := range slices.Backward(r.sourceLog) {
		if f.IsCommit && f.Version == r.start-1 {
			r.start--
		}
	}
	return nil
}

// checkSameHistory compares the copy's latest version with that version of the source.
func (r *run) checkSameHistory(ctx context.Context) error {
	const remedy = "clone to an empty directory"
	ours, err := r.dest.Log.Snapshot(ctx, r.destVersion)
	if err != nil {
		return err
	}
	diverged := fmt.Errorf("it has diverged, since its version %d is not the source's; %s", r.destVersion, remedy)
	destCommit, inDest := findCommit(r.destLog, r.destVersion)
	sourceCommit, inSource := findCommit(r.sourceLog, r.destVersion)
	switch {
	case inDest && inSource:
		if same, err := r.sameContent(ctx, sourceCommit, destCommit.Size); same || err != nil {
			return err
		}
		fallthrough
	case r.destVersion > r.latest.Version() || ours.Metadata().ID != r.latest.Metadata().ID:
		if ours.Metadata().ID != r.latest.Metadata().ID {
			return errors.New("it is another table; " + remedy)
		}
		return diverged
	}
	// One side has only a checkpoint of that version.
	theirs, err := r.source.Log.Snapshot(ctx, r.destVersion)
	if errors.Is(err, txlog.ErrNoVersion) {
		return fmt.Errorf("the source's log has been cleaned past the copy's version %d; %s", r.destVersion, remedy)
	} else if err != nil {
		return err
	}
	for add := range ours.UnorderedFiles() {
		if live := theirs.File(add.Path); live == nil || live.DeletionVector.UniqueID() != add.DeletionVector.UniqueID() {
			return diverged
		}
	}
	if ours.NumFiles() != theirs.NumFiles() || !ours.Schema().Equal(theirs.Schema()) {
		return diverged
	}
	return nil
}

func findCommit(log []txlog.File, version int64) (txlog.File, bool) {
	for _, f := range slices.Backward(log) {
		if f.IsCommit && f.Version == version {
			return f, true
		}
	}
	return txlog.File{}, false
}

func (r *run) marker() string {
	return fmt.Sprintf("%s%.16x", deltakey.UnfinishedClonePrefix, sha256.Sum256([]byte(r.latest.Metadata().ID)))
}

// claimDirectory marks a vacant directory, so that a later run knows the files in it for its own.
func (r *run) claimDirectory(ctx context.Context) error {
	if _, err := r.dest.Store.Stat(ctx, r.marker()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if name, err := table.Occupant(ctx, r.dest.Store, ""); err != nil {
		return err
	} else if name != "" {
		return fmt.Errorf("%s cannot become a copy, since it holds other files, such as %q: use an empty directory", r.dest.URL, name)
	}
	if err := storage.Put(ctx, r.dest.Store, r.marker(), nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// count adds a copied file to the result.
func (r *run) count(size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Files++
	r.result.Bytes += size
}
