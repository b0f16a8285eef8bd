package txlog

import (
	"hash/maphash"
	"slices"
)

const (
	trieBits     = 3
	trieFanout   = 1 << trieBits
	trieLeafSize = 128
	trieMaxShift = 32 - trieBits
)

var trieSeed = maphash.MakeSeed()

// keyed is an action that replaces any earlier one with the same key.
type keyed interface {
	comparable
	key() string
}

// A trie is a persistent hash set of actions. Copying one is free, and a change
// copies only the nodes on its path, so successive snapshots share nearly all
// of their memory and a commit costs the same on a table of any size.
type trie[V keyed] struct {
	root *trieNode[V]
	len  int
}

// An owner marks the nodes that one builder made, and so may change in place.
type owner struct{ _ byte }

// A trieNode is a leaf if it has no children.
type trieNode[V keyed] struct {
	owner    *owner
	children *[trieFanout]*trieNode[V]
	hashes   []uint32
	values   []V
}

func trieHash(key string) uint32 { return uint32(maphash.String(trieSeed, key)) }

func (t *trie[V]) get(key string) (value V, ok bool) {
	if t.len == 0 {
		return value, false
	}
	hash, n := trieHash(key), t.root
	for shift := 0; n != nil && n.children != nil; shift += trieBits {
		n = n.children[hash>>shift%trieFanout]
	}
	if n != nil {
		if i := n.find(hash, key); i >= 0 {
			return n.values[i], true
		}
	}
	return value, false
}

// put stores value and returns the one that it replaced.
func (t *trie[V]) put(o *owner, value V) (old V, replaced bool) {
	key := value.key()
	hash := trieHash(key)
	n, shift := t.ownLeaf(o, hash)
	if i := n.find(hash, key); i >= 0 {
		old, n.values[i] = n.values[i], value
		return old, true
	}
	n.hashes, n.values = append(n.hashes, hash), append(n.values, value)
	t.len++
	if len(n.values) == trieLeafSize && shift <= trieMaxShift {
		n.split(shift)
	}
	return old, false
}

func (t *trie[V]) delete(o *owner, key string) {
	if _, ok := t.get(key); !ok {
		return
	}
	hash := trieHash(key)
	n, _ := t.ownLeaf(o, hash)
	i := n.find(hash, key)
	n.hashes, n.values = slices.Delete(n.hashes, i, i+1), slices.Delete(n.values, i, i+1)
	t.len--
}

// all yields the values in no particular order.
func (t *trie[V]) all(yield func(V) bool) { t.root.walk(yield) }

// diff returns the values that only t has, and those that only other has. It skips the nodes that they share.
func (t *trie[V]) diff(other *trie[V]) (ours, theirs []V) {
	var compare func(a, b *trieNode[V])
	compare = func(a, b *trieNode[V]) {
		switch {
		case a == b:
		case a != nil && b != nil && a.children != nil && b.children != nil:
			for i := range trieFanout {
				compare(a.children[i], b.children[i])
			}
		default:
			ours, theirs = a.appendMissing(ours, b), b.appendMissing(theirs, a)
		}
	}
	compare(t.root, other.root)
	return ours, theirs
}

// appendMissing appends the values below n that are not below other.
func (n *trieNode[V]) appendMissing(dst []V, other *trieNode[V]) []V {
	n.walk(func(value V) bool {
		if other.walk(func(v V) bool { return v != value }) {
			dst = append(dst, value)
		}
		return true
	})
	return dst
}

// ownLeaf returns the leaf for hash, having copied the nodes on the way that o does not own.
func (t *trie[V]) ownLeaf(o *owner, hash uint32) (leaf *trieNode[V], shift int) {
	for slot := &t.root; ; shift += trieBits {
		n := *slot
		if n == nil || n.owner != o {
			n = n.cloneFor(o)
			*slot = n
		}
		if n.children == nil {
			return n, shift
		}
		slot = &n.children[hash>>shift%trieFanout]
	}
}

func (n *trieNode[V]) cloneFor(o *owner) *trieNode[V] {
	switch {
	case n == nil:
		return &trieNode[V]{owner: o}
	case n.children != nil:
		return &trieNode[V]{owner: o, children: new(*n.children)}
	}
	return &trieNode[V]{owner: o, hashes: slices.Clone(n.hashes), values: slices.Clone(n.values)}
}

func (n *trieNode[V]) find(hash uint32, key string) int {
	for i, h := range n.hashes {
		if h == hash && n.values[i].key() == key {
			return i
		}
	}
	return -1
}

func (n *trieNode[V]) split(shift int) {
	const room = 2 * trieLeafSize / trieFanout
	n.children = new([trieFanout]*trieNode[V])
	for i, hash := range n.hashes {
		slot := &n.children[hash>>shift%trieFanout]
		if *slot == nil {
			*slot = &trieNode[V]{owner: n.owner, hashes: make([]uint32, 0, room), values: make([]V, 0, room)}
		}
		child := *slot
		child.hashes, child.values = append(child.hashes, hash), append(child.values, n.values[i])
	}
	n.hashes, n.values = nil, nil
}

func (n *trieNode[V]) walk(yield func(V) bool) bool {
	if n == nil {
		return true
	}
	if n.children != nil {
		for _, child := range n.children {
			if !child.walk(yield) {
				return false
			}
		}
	}
	for _, value := range n.values {
		if !yield(value) {
			return false
		}
	}
	return true
}
