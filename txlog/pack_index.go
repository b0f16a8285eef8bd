package txlog

import "slices"

// A packIndex finds a row by the hash of its path. It is a table with linear
// probing, from which nothing is deleted. Slots lie in the order of their
// hashes, so growing it reads and writes memory in sequence.
type packIndex struct {
	slots []indexSlot
	used  int
	// warmed keeps the compiler from dropping the loads in prepare.
	warmed uint32
}

type indexSlot struct {
	hash uint32
	next row // the row plus one, so that a free slot is zero
}

func (x *packIndex) clone() packIndex { return packIndex{slots: slices.Clone(x.slots), used: x.used} }

func (x *packIndex) home(hash uint32) int { return int(uint64(hash) * uint64(len(x.slots)) >> 32) }

// probe returns the slot whose row has the hash and matches, or else a free one.
func (x *packIndex) probe(hash uint32, matches func(row) bool) *indexSlot {
	for i := x.home(hash); ; i++ {
		if i == len(x.slots) {
			i = 0
		}
		if slot := &x.slots[i]; slot.next == 0 || slot.hash == hash && matches(slot.next-1) {
			return slot
		}
	}
}

func (x *packIndex) get(hash uint32, matches func(row) bool) (row, bool) {
	if x.used == 0 {
		return 0, false
	}
	slot := x.probe(hash, matches)
	return slot.next - 1, slot.next != 0
}

// put stores a row whose hash has been prepared, and returns the one that it replaced.
func (x *packIndex) put(hash uint32, r row, matches func(row) bool) (old row, replaced bool) {
	slot := x.probe(hash, matches)
	if old, replaced = slot.next-1, slot.next != 0; !replaced {
		x.used++
	}
	*slot = indexSlot{hash, r + 1}
	return old, replaced
}

// prepare makes room for rows with these hashes, and brings their slots into the
// processor's cache. In this loop the misses overlap; in put, each would be waited for.
func (x *packIndex) prepare(hashes []uint32) {
	if need := x.used + len(hashes); 4*need > 3*len(x.slots) {
		old := x.slots
		x.slots = make([]indexSlot, 2*need)
		for _, slot := range old {
			if slot.next != 0 {
				*x.probe(slot.hash, func(row) bool { return false }) = slot
			}
		}
	}
	var warmed uint32
	for _, hash := range hashes {
		warmed ^= x.slots[x.home(hash)].hash
	}
	x.warmed = warmed
}
