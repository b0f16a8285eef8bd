// Package maintain looks after a table as a whole: it vacuums, restores,
// checkpoints, verifies and describes it.
package maintain

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

// parallelRequests is how many listings, lookups or deletions are in flight at once.
const parallelRequests = 16

// A tree is the files in a table's directory that belong to the table.
type tree struct {
	mu    sync.Mutex
	files map[string]*storedFile
	// foreign holds the hidden names, links to directories and nested tables that were passed over.
	foreign map[string]bool
	// partitions holds the starts of the names of partition directories.
	partitions []string
}

// walk lists a table's directory, one level at a time.
func walk(ctx context.Context, store storage.Store, snap *txlog.Snapshot) (*tree, error) {
	t := &tree{files: map[string]*storedFile{}, foreign: map[string]bool{}, partitions: partitionPrefixes(snap)}
	for level := []string{""}; len(level) > 0; {
		below := make([][]string, len(level))
		err := parallel.ForEach(ctx, len(level), parallelRequests, func(ctx context.Context, i int) (err error) {
			below[i], err = t.visit(ctx, store, level[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		level = slices.Concat(below...)
	}
	return t, nil
}

// visit records the files of one directory, and returns the directories to go on to.
func (t *tree) visit(ctx context.Context, store storage.Store, dir string) (dirs []string, err error) {
	entries, err := listAll(ctx, store, dir)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range entries {
		if dir != "" && entry.Name == deltakey.LogDir {
			t.foreign[dir] = true
			return nil, nil
		}
	}
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name); {
		case t.isHidden(entry) || entry.Tag == storage.LinkTag || path.Base(name) != entry.Name:
			t.foreign[name] = true
		case entry.IsDir:
			dirs = append(dirs, name)
		default:
			t.add(name, entry)
		}
	}
	return dirs, nil
}

func (t *tree) add(name string, info storage.Info) {
	t.files[name] = &storedFile{size: info.Size, modified: info.ModTime, tag: info.Tag, temporary: isTemporary(info.Name)}
}

// passedOver reports whether the walk left a name out on purpose.
func (t *tree) passedOver(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if t.foreign[name] {
			return true
		}
	}
	return false
}

// isHidden follows Delta: names that start with _ or . are not the table's, but
// for change data and the directories of partition columns named that way.
func (t *tree) isHidden(entry storage.Info) bool {
	if !strings.HasPrefix(entry.Name, "_") && !strings.HasPrefix(entry.Name, ".") {
		return false
	}
	if !entry.IsDir {
		return !isTemporary(entry.Name)
	}
	return entry.Name != deltakey.ChangeDataDir &&
		!slices.ContainsFunc(t.partitions, func(prefix string) bool { return strings.HasPrefix(entry.Name, prefix) })
}

// partitionPrefixes returns name= for each partition column, as other writers and deltafs escape it.
func partitionPrefixes(snap *txlog.Snapshot) (prefixes []string) {
	for _, column := range snap.PartitionColumns() {
		name := snap.Schema()[snap.Schema().Index(column)].StoredName(snap.Mapping())
		for _, directory := range []string{partition.Directory(name, ""), partition.StoredDirectory(name, "")} {
			prefixes = append(prefixes, strings.TrimSuffix(directory, partition.NullDirectory))
		}
	}
	return prefixes
}

// isTemporary recognises a file that the local store had not finished writing.
func isTemporary(name string) bool {
	return strings.HasPrefix(name, ".deltafs-") && strings.HasSuffix(name, ".tmp")
}

func listAll(ctx context.Context, store storage.Store, dir string) ([]storage.Info, error) {
	var entries []storage.Info
	for entry, err := range store.List(ctx, dir, "") {
		if err != nil {
			return nil, fmt.Errorf("list %q: %w", dir, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
