package dataset

import (
	"cmp"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/txlog"
)

// A treeDir is the files of one directory: those that it first had, less the
// removed, and with the added. It never changes.
type treeDir struct {
	path           string      // ends with a slash, unless it is the root
	first          *firstFiles // nil if the tree first had no such directory
	removed, added []treeFile  // by tag
	len            int
}

// firstFiles tags the files of some partitions when they are first asked for,
// and then spends 16 bytes on each.
type firstFiles struct {
	shape      *shape
	partitions []txlog.Partition
	once       sync.Once
	refs       []fileRef // by tag
}

type fileRef struct {
	tag              uint64
	partition, index uint32
}

func (f *firstFiles) all() []fileRef {
	if f == nil {
		return nil
	}
	f.once.Do(func() {
		for i, p := range f.partitions {
			f.refs = slices.Grow(f.refs, p.Len())
			for j := range p.Len() {
				f.refs = append(f.refs, fileRef{f.shape.tagged(p.File(j)).tag, uint32(i), uint32(j)})
			}
		}
		slices.SortFunc(f.refs, func(a, b fileRef) int { return cmp.Compare(a.tag, b.tag) })
	})
	return f.refs
}

func (f *firstFiles) file(ref fileRef) treeFile {
	return treeFile{ref.tag, f.partitions[ref.partition].File(int(ref.index))}
}

// withTag returns the items that have a tag, of a list sorted by it.
func withTag[T any](list []T, tag uint64, tagOf func(T) uint64) []T {
	start, _ := slices.BinarySearchFunc(list, tag, func(item T, tag uint64) int { return cmp.Compare(tagOf(item), tag) })
	end := start
	for end < len(list) && tagOf(list[end]) == tag {
		end++
	}
	return list[start:end]
}

func fileTag(f treeFile) uint64 { return f.tag }

func compareTags(a, b treeFile) int { return cmp.Compare(a.tag, b.tag) }

// holds reports whether a list, sorted by tag, has a file.
func holds(list []treeFile, f treeFile) bool {
	return slices.ContainsFunc(withTag(list, f.tag, fileTag), func(other treeFile) bool { return other.add.Path == f.add.Path })
}

// merged returns a list sorted by tag with more files, which it sorts.
func merged(list, more []treeFile) []treeFile {
	if len(more) == 0 {
		return list
	}
	slices.SortFunc(more, compareTags)
	all := make([]treeFile, 0, len(list)+len(more))
	for _, f := range more {
		i, _ := slices.BinarySearchFunc(list, f, compareTags)
		all, list = append(append(all, list[:i]...), f), list[i:]
	}
	return append(all, list...)
}

// with returns the directory less some of its files, and then with others. It reuses both lists.
func (d *treeDir) with(removed, added []treeFile) *treeDir {
	next := *d
	next.len += len(added) - len(removed)
	if len(removed) > 0 {
		slices.SortFunc(removed, compareTags)
		next.added = slices.DeleteFunc(slices.Clone(d.added), func(f treeFile) bool { return holds(removed, f) })
		next.removed = merged(d.removed, slices.DeleteFunc(removed, func(f treeFile) bool { return holds(d.added, f) }))
	}
	next.added = merged(next.added, added)
	return &next
}

func (d *treeDir) files() []treeFile {
	files := append(make([]treeFile, 0, d.len), d.added...)
	for _, ref := range d.first.all() {
		if f := d.first.file(ref); !holds(d.removed, f) {
			files = append(files, f)
		}
	}
	return files
}

func (d *treeDir) find(name string) (treeFile, bool) {
	tag, ok := tagOf(name)
	if !ok {
		return treeFile{}, false
	}
	for _, f := range withTag(d.added, tag, fileTag) {
		if f.name() == name {
			return f, true
		}
	}
	for _, ref := range withTag(d.first.all(), tag, func(ref fileRef) uint64 { return ref.tag }) {
		if f := d.first.file(ref); f.name() == name && !holds(d.removed, f) {
			return f, true
		}
	}
	return treeFile{}, false
}
