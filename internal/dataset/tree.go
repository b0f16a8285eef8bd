package dataset

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/txlog"
)

// tree places data files in directories. It never changes. Making one costs a
// step for each partition, and deriving the next a step for each file that differs.
type tree struct {
	shape *shape
	// Both are by path. A directory in changed stands for any with its path in
	// first, which derived trees share.
	first, changed []*treeDir
}

// newTree places partitions by their values. If lenient, it leaves out those
// whose directory cannot be named.
func newTree(s *shape, partitions []txlog.Partition, lenient bool) (*tree, error) {
	dirs, namer := map[string]*treeDir{}, newDirectoryNamer(s)
	var path []byte
	for _, p := range partitions {
		var err error
		if path, err = namer.appendPath(path[:0], p.File(0)); err != nil && lenient {
			continue
		} else if err != nil {
			return nil, err
		}
		dir := dirs[string(path)]
		if dir == nil {
			dir = &treeDir{path: string(path), first: &firstFiles{shape: s}}
			dirs[dir.path] = dir
		}
		dir.first.partitions, dir.len = append(dir.first.partitions, p), dir.len+p.Len()
	}
	return &tree{shape: s, first: slices.SortedFunc(maps.Values(dirs), comparePaths)}, nil
}

// with returns the tree less some of its files, and then with others.
func (t *tree) with(removed, added []*txlog.Add, lenient bool) (*tree, error) {
	gone, err := t.place(removed, lenient)
	if err != nil {
		return nil, err
	}
	come, err := t.place(added, lenient)
	if err != nil {
		return nil, err
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(gone)), maps.Keys(come))
	slices.Sort(paths)
	changed, rest := make([]*treeDir, 0, len(t.changed)+len(paths)), t.changed
	for _, path := range slices.Compact(paths) {
		i, found := search(rest, path)
		if changed, rest = append(changed, rest[:i]...), rest[i:]; found {
			rest = rest[1:]
		}
		if dir := t.at(path).with(gone[path], come[path]); dir.len > 0 || dir.first != nil {
			changed = append(changed, dir)
		}
	}
	return &tree{shape: t.shape, first: t.first, changed: append(changed, rest...)}, nil
}

// place groups files by the paths of their directories.
func (t *tree) place(adds []*txlog.Add, lenient bool) (map[string][]treeFile, error) {
	files, namer := map[string][]treeFile{}, newDirectoryNamer(t.shape)
	var path []byte
	for _, add := range adds {
		var err error
		if path, err = namer.appendPath(path[:0], add); err == nil {
			files[string(path)] = append(files[string(path)], t.shape.tagged(add))
		} else if !lenient {
			return nil, err
		}
	}
	return files, nil
}

func comparePaths(a, b *treeDir) int { return strings.Compare(a.path, b.path) }

func search(dirs []*treeDir, path string) (int, bool) {
	return slices.BinarySearchFunc(dirs, path, func(d *treeDir, path string) int { return strings.Compare(d.path, path) })
}

// at returns the directory with a path, which may hold no files.
func (t *tree) at(path string) *treeDir {
	for _, dirs := range [][]*treeDir{t.changed, t.first} {
		if i, found := search(dirs, path); found {
			return dirs[i]
		}
	}
	return &treeDir{path: path}
}

func pathOf(dir string) string {
	if dir == "" {
		return ""
	}
	return dir + "/"
}

// under yields in order the directories that hold files and whose paths have a prefix.
func (t *tree) under(prefix string) iter.Seq[*treeDir] {
	return func(yield func(*treeDir) bool) {
		i, _ := search(t.first, prefix)
		j, _ := search(t.changed, prefix)
		for first, changed := t.first[i:], t.changed[j:]; len(first)+len(changed) > 0; {
			var dir *treeDir
			if len(changed) == 0 || len(first) > 0 && first[0].path < changed[0].path {
				dir, first = first[0], first[1:]
			} else if dir, changed = changed[0], changed[1:]; dir.first != nil {
				first = first[1:]
			}
			if !strings.HasPrefix(dir.path, prefix) || dir.len > 0 && !yield(dir) {
				return
			}
		}
	}
}

func (t *tree) hasDirectory(dir string) bool {
	for range t.under(pathOf(dir)) {
		return true
	}
	return false
}

func (t *tree) subdirectories(dir string) (names []string) {
	prefix := pathOf(dir)
	for d := range t.under(prefix) {
		name, _, _ := strings.Cut(d.path[len(prefix):], "/")
		if name != "" && (len(names) == 0 || names[len(names)-1] != name) {
			names = append(names, name)
		}
	}
	return names
}

// filesIn returns the files of a directory in no particular order.
func (t *tree) filesIn(dir string) []treeFile { return t.at(pathOf(dir)).files() }

func (t *tree) find(dir, name string) (treeFile, bool) { return t.at(pathOf(dir)).find(name) }
