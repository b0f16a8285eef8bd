package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

// A file is a data, deletion vector, change or sidecar file that the copy should have.
type file struct {
	size int64 // -1 if the log does not say
	live bool  // the latest version needs it
	// removed is the last version that took it out of the table, or 0.
	removed int64
}

// neededFiles returns, by name, the files of the latest version and of the log files to be copied.
func (r *run) neededFiles(ctx context.Context) (map[string]*file, error) {
	n := &needs{run: r, files: map[string]*file{}}
	for add := range r.latest.UnorderedFiles() {
		n.addWithVector(add.Path, add.DeletionVector, file{size: add.Size, live: true})
	}
	if n.foreign != "" {
		return nil, fmt.Errorf("the log names %q by more than its place in the table's directory, so a copy would still depend on the original; "+
			"copy the rows instead, with deltafs cat --format parquet and deltafs append", n.foreign)
	}
	if err := n.addCommits(ctx); err != nil {
		return nil, err
	}
	if err := n.addCheckpoints(ctx); err != nil {
		return nil, err
	}
	if n.foreign != "" {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("earlier versions name files such as %q by their full paths, and those are not copied", n.foreign))
	}
	return n.files, nil
}

type needs struct {
	*run
	files   map[string]*file
	foreign string // a path that does not lead into the copy
}

func (n *needs) add(logPath string, f file) {
	from, name, err := n.source.Locate(logPath)
	to, sameName, destErr := n.dest.Locate(logPath)
	if err != nil || destErr != nil || from != n.source.Store || to != n.dest.Store || name != sameName || strings.HasPrefix(name, deltakey.LogDir+"/") {
		n.foreign, n.start = logPath, max(n.start, f.removed)
	} else if known := n.files[name]; known == nil {
		n.files[name] = &f
	} else if known.removed = max(known.removed, f.removed); known.size < 0 {
		known.size = f.size
	}
}

func (n *needs) addWithVector(logPath string, vector *txlog.DeletionVector, f file) {
	if n.add(logPath, f); vector == nil {
		return
	}
	// A descriptor that cannot be read names no file, and fails in the copy as it does in the source.
	if vectorPath, stored, err := dv.Descriptor(*vector).Path(); stored && err == nil {
		f.size = -1
		n.add(vectorPath, f)
	}
}

func (n *needs) addCommits(ctx context.Context) error {
	commits := slices.DeleteFunc(slices.Clone(n.missing), func(f txlog.File) bool { return !f.IsCommit })
	return parallel.InOrder(ctx, len(commits), parallelRequests, func(ctx context.Context, i int) (*txlog.Commit, error) {
		commit, err := n.source.Log.ReadCommit(ctx, commits[i].Version)
		if errors.Is(err, txlog.ErrCorrupt) {
			return nil, nil // a checkpoint has let the latest version past it
		}
		return commit, err
	}, func(i int, commit *txlog.Commit) error {
		if commit == nil {
			n.start = max(n.start, commits[i].Version+1)
			return nil
		}
		for _, add := range commit.Adds {
			n.addWithVector(add.Path, add.DeletionVector, file{size: add.Size})
		}
		for _, remove := range commit.Removes {
			n.addWithVector(remove.Path, remove.DeletionVector, file{size: -1, removed: commit.Version})
		}
		for _, change := range commit.CDC {
			n.add(change.Path, file{size: change.Size})
		}
		return nil
	})
}

// addCheckpoints adds the sidecars, and the files of versions that a gap in the log cuts off from the later commits.
func (n *needs) addCheckpoints(ctx context.Context) error {
	hasSidecars := false
	for _, err := range n.source.Store.List(ctx, deltakey.LogDir+"/_sidecars", "") {
		if hasSidecars = true; err != nil {
			return err
		}
		break
	}
	for _, f := range n.missing {
		if !f.IsCheckpoint {
			continue
		}
		if hasSidecars {
			names, err := n.source.Log.Sidecars(ctx, f)
			if err != nil && !errors.Is(err, txlog.ErrCorrupt) {
				return err
			}
			for _, name := range names {
				n.files[name] = &file{size: -1}
			}
		}
		if f.Version < n.start-1 {
			snap, err := n.source.Log.Snapshot(ctx, f.Version)
			if errors.Is(err, txlog.ErrCorrupt) || errors.Is(err, errors.ErrUnsupported) {
				continue
			} else if err != nil {
				return err
			}
			for add := range snap.UnorderedFiles() {
				n.addWithVector(add.Path, add.DeletionVector, file{size: add.Size})
			}
		}
	}
	return nil
}

// dropPresent takes out of files those that the copy has.
func (r *run) dropPresent(ctx context.Context, files map[string]*file) error {
	set := map[string]bool{}
	for name := range files {
		dir, _ := path.Split(name)
		set[strings.TrimSuffix(dir, "/")] = true
	}
	dirs := slices.Collect(maps.Keys(set))
	return parallel.ForEach(ctx, len(dirs), parallelRequests, func(ctx context.Context, i int) error {
		found := false
		for entry, err := range r.dest.Store.List(ctx, dirs[i], "") {
			if err != nil {
				return err
			}
			name := path.Join(dirs[i], entry.Name)
			r.mu.Lock()
			f := files[name]
			delete(files, name)
			r.mu.Unlock()
			if found = true; f != nil && f.size >= 0 && f.size != entry.Size {
				return fmt.Errorf("%s/%s has %d bytes, but the log says %d; delete it, and clone again", r.dest.URL, name, entry.Size, f.size)
			}
		}
		if found && len(r.missing) > 0 { // an earlier run may have died before it synced a name
			return storage.SyncDir(r.dest.Store, dirs[i])
		}
		return nil
	})
}

// copyFiles copies the files that the copy lacks. Those that only earlier versions need may be gone.
func (r *run) copyFiles(ctx context.Context, files map[string]*file) error {
	if err := r.dropPresent(ctx, files); err != nil {
		return err
	}
	var done, total, gone int64
	for _, f := range files {
		total += max(f.size, 0)
	}
	names := slices.Sorted(maps.Keys(files))
	err := parallel.ForEach(ctx, len(names), parallelCopies, func(ctx context.Context, i int) error {
		f := files[names[i]]
		w, size, err := r.stage(ctx, names[i], f.size)
		if err == nil {
			defer w.Abort()
			if err = w.Commit(); err == nil || errors.Is(err, fs.ErrExist) { // from another run, or a repeated request
				r.count(size)
			} else {
				return err
			}
		} else if !errors.Is(err, errGone) || f.live {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if errors.Is(err, errGone) {
			gone, r.start = gone+1, max(r.start, f.removed)
		}
		if done += max(f.size, 0); r.opts.Progress != nil {
			r.opts.Progress(done, total)
		}
		return nil
	})
	if err == nil && gone > 0 {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("the source has lost %d of the files of earlier versions, as after a vacuum, so the copy lacks them too", gone))
	}
	return err
}

var errGone = fmt.Errorf("it is missing from the source, or has another size than the log says: %w", fs.ErrNotExist)

// stage copies a file of the given size, or -1, and leaves it to the caller to commit or abort.
func (r *run) stage(ctx context.Context, name string, size int64) (_ storage.Writer, copied int64, err error) {
	from, err := r.source.Store.Open(ctx, name, size)
	if err != nil {
		return nil, 0, r.readError(name, err)
	}
	defer from.Close()
	if size >= 0 && from.Size() != size {
		return nil, 0, r.readError(name, fs.ErrNotExist)
	}
	w, err := r.dest.Store.Create(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	if err := storage.Copy(ctx, w, from); err != nil {
		w.Abort()
		if r.source.Store.Remote() { // which finds a file missing only now
			err = r.readError(name, err)
		}
		return nil, 0, err
	}
	return w, from.Size(), nil
}

func (r *run) readError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s/%s: %w", r.source.URL, name, errGone)
	}
	return err
}
