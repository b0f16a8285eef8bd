package fusefs

import (
	"encoding/binary"
	"hash/fnv"
	"path"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/internal/metrics"
)

// inode is a node that the kernel knows.
type inode struct {
	id     uint64 // the kernel's name for it, never reused
	number uint64 // st_ino
	node   node
	stamp  string

	lookups uint64 // guarded by the table's lock, like the two below
	parent  uint64
	name    string

	idle  atomic.Int32 // sweeps since the last request
	opens atomic.Int32
	cache *dirCache // of a directory
}

// inodeKey identifies an inode by its name; or, for one in incoming/, which can
// be renamed, by its number.
type inodeKey struct {
	parent uint64
	name   string
	number uint64
}

// numbered is a node that brings its own st_ino.
type numbered interface{ Inode() uint64 }

func keyOf(parent uint64, name string, n node) inodeKey {
	if own, ok := n.(numbered); ok {
		return inodeKey{number: own.Inode()}
	}
	return inodeKey{parent: parent, name: name}
}

// inodeNumber returns the st_ino of an entry. It depends on the path and stamps
// alone, so it is the same after the kernel has forgotten the inode.
func inodeNumber(parent *inode, name string, e entry) uint64 {
	if own, ok := e.node.(numbered); ok {
		return own.Inode()
	}
	h := fnv.New64a()
	h.Write(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), parent.number))
	h.Write([]byte(name + "/" + e.stamp))
	return h.Sum64()>>2 | 1<<62 // clear of the small numbers in incoming/
}

// inodeTable holds the inodes from their lookup until the kernel forgets them.
type inodeTable struct {
	mu     sync.RWMutex
	byID   map[uint64]*inode
	byKey  map[inodeKey]*inode
	lastID uint64
	// reported is this table's share of metrics.Inodes.
	reported int
}

func newInodeTable(root node) *inodeTable {
	const id = fuse.FUSE_ROOT_ID
	return &inodeTable{
		byID:   map[uint64]*inode{id: {id: id, number: id, node: root, lookups: 1, cache: new(dirCache)}},
		byKey:  make(map[inodeKey]*inode),
		lastID: id,
	}
}

// get returns an inode that the kernel holds.
func (t *inodeTable) get(id uint64) *inode {
	t.mu.RLock()
	in := t.byID[id]
	t.mu.RUnlock()
	in.idle.Store(0)
	return in
}

// closed counts an open out. Its RELEASE may come after the inode's FORGET.
func (t *inodeTable) closed(id uint64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if in := t.byID[id]; in != nil {
		in.opens.Add(-1)
	}
}

// add counts one lookup of an entry, and returns its inode.
func (t *inodeTable) add(parent *inode, name string, e entry) *inode {
	key := keyOf(parent.id, name, e.node)
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byKey[key]
	if in == nil || in.stamp != e.stamp || !reusable(in.node, e.node) {
		t.lastID++
		in = &inode{id: t.lastID, number: inodeNumber(parent, name, e), node: e.node, stamp: e.stamp}
		if _, ok := e.node.(directory); ok {
			in.cache = new(dirCache)
		}
		t.byID[in.id], t.byKey[key] = in, in
		t.report(len(t.byID))
	}
	in.parent, in.name = parent.id, name
	in.lookups++
	in.idle.Store(0)
	return in
}

// reusable reports whether the inode of old can stand for an equal node.
func reusable(old, equal node) bool {
	if file, ok := old.(*contentFile); ok {
		return file.sharesSizeWith(equal.(*contentFile))
	}
	if file, ok := old.(*growingFile); ok {
		return !file.stale.Load()
	}
	if file, ok := old.(streamFile); ok {
		return file.content.id == equal.(streamFile).content.id
	}
	return true
}

// forget takes back lookups, and returns the node if they were the last.
func (t *inodeTable) forget(id, lookups uint64) node {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byID[id]
	if in == nil || id == fuse.FUSE_ROOT_ID {
		return nil
	}
	if in.lookups -= min(lookups, in.lookups); in.lookups > 0 {
		return nil
	}
	delete(t.byID, id)
	t.report(len(t.byID))
	if key := keyOf(in.parent, in.name, in.node); t.byKey[key] == in {
		delete(t.byKey, key)
	}
	return in.node
}

func (t *inodeTable) report(count int) {
	metrics.Inodes.Add(float64(count - t.reported))
	t.reported = count
}

// unmounted takes the inodes out of the metrics, since the kernel forgets them without a word.
func (t *inodeTable) unmounted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report(0)
}

// path returns where a name in an inode is in the mount, for messages.
func (t *inodeTable) path(id uint64, name string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	// Renames can leave stale parents that form a loop.
	for in := t.byID[id]; in != nil && len(name) < 4096; in = t.byID[in.parent] {
		name = path.Join(in.name, name)
	}
	return "/" + name
}

// age counts a sweep, and tells visit for how many each inode has been idle.
func (t *inodeTable) age(visit func(in *inode, sweeps int32)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, in := range t.byID {
		visit(in, in.idle.Add(1))
	}
}

// handleTable numbers open files or directories.
type handleTable[T any] struct {
	mu   sync.RWMutex
	open map[uint64]T
	last uint64
}

func (t *handleTable[T]) add(h T) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = make(map[uint64]T)
	}
	t.last++
	t.open[t.last] = h
	return t.last
}

func (t *handleTable[T]) get(id uint64) T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.open[id]
}

func (t *handleTable[T]) take(id uint64) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.open[id]
	delete(t.open, id)
	return h
}

func (t *handleTable[T]) takeAll() map[uint64]T {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.open
	t.open = nil
	return all
}
