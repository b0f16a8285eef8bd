package txlog

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

const (
	// packAfter is the fewest changes that are worth a new pack.
	packAfter = 4096
	// packShare spaces the new packs of a large set, since each copies the index
	// of the last: there is one after this fraction of the files has changed.
	packShare = 64
)

// A fileSet is the live files of a table, by path. Like a trie it is persistent:
// copying one is free. The bulk of a large set lies in a pack, which copies
// share, and two tries hold what has changed since that was made.
type fileSet struct {
	pack  *pack // nil until there are enough files
	gone  trie[goneRow]
	loose trie[*Add]
	len   int
	size  int64 // in bytes
	// packAfter is the constant of that name, or zero for a set that never packs.
	packAfter int
}

// A goneRow is a file of the pack that has left the set, or that a loose one replaces.
type goneRow struct {
	path string
	row  row
}

func (g goneRow) key() string { return g.path }

// get returns the file with a pathKey, or nil.
func (s *fileSet) get(key string) *Add {
	if add, ok := s.loose.get(key); ok {
		return add
	}
	if r, ok := s.packed(key); ok {
		return s.pack.file(r)
	}
	return nil
}

func (s *fileSet) packed(key string) (row, bool) {
	if _, gone := s.gone.get(key); gone || s.pack == nil {
		return 0, false
	}
	return s.pack.find(key)
}

// put stores files, each in place of any with its path.
func (s *fileSet) put(o *owner, adds []*Add) {
	if s.packIsDue(o, len(adds)) {
		s.repack(o, adds)
		return
	}
	for _, add := range adds {
		old, replaced := s.loose.put(o, add)
		if replaced {
			s.len, s.size = s.len-1, s.size-old.Size
		} else {
			s.hide(o, add.key())
		}
		s.len, s.size = s.len+1, s.size+add.Size
	}
}

func (s *fileSet) delete(o *owner, key string) {
	if old, ok := s.loose.get(key); ok {
		s.loose.delete(o, key)
		s.len, s.size = s.len-1, s.size-old.Size
	} else if s.hide(o, key); s.packIsDue(o, 0) {
		s.repack(o, nil)
	}
}

// hide takes out the packed file with a key, if there is one.
func (s *fileSet) hide(o *owner, key string) {
	if r, ok := s.packed(key); ok {
		s.gone.put(o, goneRow{key, r})
		s.len, s.size = s.len-1, s.size-s.pack.head(r).size
	}
}

func (s *fileSet) packIsDue(o *owner, coming int) bool {
	limit := s.packAfter
	if s.pack != nil && s.pack.owner == o {
		limit = min(limit, blockRows) // nothing needs copying
	} else {
		limit = max(limit, s.len/packShare)
	}
	return s.packAfter > 0 && s.loose.len+s.gone.len+coming >= limit
}

// repack moves the changes into a pack that o owns, and then more files.
func (s *fileSet) repack(o *owner, more []*Add) {
	p := s.pack.ownedBy(o)
	for gone := range s.gone.all {
		p.kill(gone.row)
	}
	p.add(s.sortedLoose())
	p.add(more)
	if p.dead > p.live {
		p = p.compacted()
	}
	*s = fileSet{pack: p, len: p.live, size: p.size, packAfter: s.packAfter}
}

func (s *fileSet) goneRows() map[row]bool {
	rows := make(map[row]bool, s.gone.len)
	for gone := range s.gone.all {
		rows[gone.row] = true
	}
	return rows
}

// unpack yields the files in those of the rows that have not gone.
func (s *fileSet) unpack(rows iter.Seq[row]) iter.Seq[*Add] {
	return func(yield func(*Add) bool) {
		gone := s.goneRows()
		for r := range rows {
			if !gone[r] && !yield(s.pack.file(r)) {
				return
			}
		}
	}
}

// all yields the files in no particular order.
func (s *fileSet) all(yield func(*Add) bool) {
	for add := range s.unpack(s.pack.rows) {
		if !yield(add) {
			return
		}
	}
	s.loose.all(yield)
}

func compareFiles(a, b *Add) int {
	if a.ModificationTime != b.ModificationTime {
		return cmp.Compare(a.ModificationTime, b.ModificationTime)
	}
	return strings.Compare(a.Path, b.Path)
}

func (s *fileSet) sortedLoose() []*Add {
	adds := slices.AppendSeq(make([]*Add, 0, s.loose.len), s.loose.all)
	slices.SortFunc(adds, compareFiles)
	return adds
}

// inOrder yields the files as compareFiles sorts them, given the result of sortedLoose.
func (s *fileSet) inOrder(loose []*Add, yield func(*Add) bool) {
	for add := range s.unpack(slices.Values(s.pack.sortedRows())) {
		for ; len(loose) > 0 && compareFiles(loose[0], add) < 0; loose = loose[1:] {
			if !yield(loose[0]) {
				return
			}
		}
		if !yield(add) {
			return
		}
	}
	slices.Values(loose)(yield)
}

// changesSince returns what turns old into s. It reports false if they have different packs.
func (s *fileSet) changesSince(old *fileSet) (removed, added []*Add, ok bool) {
	if s.pack != old.pack {
		return nil, nil, false
	}
	removed, added = old.loose.diff(&s.loose)
	back, gone := old.gone.diff(&s.gone)
	for _, g := range gone {
		removed = append(removed, s.pack.file(g.row))
	}
	for _, g := range back {
		added = append(added, s.pack.file(g.row))
	}
	return removed, added, true
}
