package dataset

import (
	"slices"
	"sync"

	"github.com/deltafs/deltafs/txlog"
)

const (
	// maxInfos bounds each of the two generations of remembered files.
	maxInfos  = 400_000
	maxShapes = 8
)

// Memory is what the datasets of one table have found out, which outlasts any one
// version. The zero value is ready, and it is safe for concurrent use.
type Memory struct {
	mu         sync.Mutex
	infos, old map[fileKey]fileInfo
	shapes     []*shape // served lately, oldest first
	unread     unreadCorrections
	// The trees of the next version are derived from these.
	newest   laidOut
	departed departedTrees
}

// laidOut is the tree of a snapshot.
type laidOut struct {
	tree *tree
	snap *txlog.Snapshot
}

// layOut returns the tree of a snapshot, if it can by changing that of the newest one so far.
func (m *Memory) layOut(s *shape, snap *txlog.Snapshot) (t *tree, err error) {
	m.mu.Lock()
	last := m.newest
	m.mu.Unlock()
	diff, derived := last.diffTo(s, snap)
	if derived {
		t, err = last.tree.with(diff.RemovedFiles, diff.AddedFiles, false)
	} else {
		t, err = newTree(s, snap.Partitions(), false)
	}
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newest.givesWayTo(snap) {
		if m.newest = (laidOut{t, snap}); !derived {
			m.departed = departedTrees{} // they would only keep an old list of files in memory
		}
	}
	return t, nil
}

// diffTo returns how a snapshot differs, if it has the same shape and that is cheap to tell.
func (l laidOut) diffTo(s *shape, snap *txlog.Snapshot) (txlog.Diff, bool) {
	if l.tree == nil || l.tree.shape.digest != s.digest || !l.tree.shape.sameSource(s) {
		return txlog.Diff{}, false
	}
	return snap.DiffFrom(l.snap)
}

// givesWayTo reports whether snap is at least as good a start for the versions to come.
func (l laidOut) givesWayTo(snap *txlog.Snapshot) bool {
	return l.snap == nil || l.snap.Version() <= snap.Version() || l.snap.Identity() != snap.Identity()
}

// sameSource reports whether two shapes are for one table, with the same options.
func (s *shape) sameSource(other *shape) bool {
	return other.identity == s.identity && other.options == s.options
}

// fileKey is equal for two files only if their served bytes are.
type fileKey [16]byte

// fileInfo says how a data file is served.
type fileInfo struct {
	size      int64
	corrected bool
}

func (m *Memory) info(key fileKey) (fileInfo, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, ok := m.infos[key]
	if !ok {
		f, ok = m.old[key]
	}
	return f, ok
}

func (m *Memory) setInfo(key fileKey, f fileInfo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.infos == nil || len(m.infos) >= maxInfos {
		m.old, m.infos = m.infos, map[fileKey]fileInfo{}
	}
	m.infos[key] = f
}

func (m *Memory) addShape(s *shape) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shapes = append(slices.DeleteFunc(m.shapes, func(old *shape) bool { return old.digest == s.digest }), s)
	if len(m.shapes) > maxShapes {
		m.shapes = slices.Delete(m.shapes, 0, 1)
	}
}

// relatedShapes returns s, then the other shapes served lately for the same
// table and options.
func (m *Memory) relatedShapes(s *shape) []*shape {
	m.mu.Lock()
	defer m.mu.Unlock()
	related := []*shape{s}
	for _, other := range m.shapes {
		if other.digest != s.digest && other.sameSource(s) {
			related = append(related, other)
		}
	}
	return related
}
