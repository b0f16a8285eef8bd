package txlog

import (
	"maps"
	"reflect"
	"slices"
)

// Partition is the live files of a snapshot whose partition values the log spells alike, so
// "1" and "01" make two. It never changes, and gives a packed file's action only when asked.
type Partition struct {
	pack  *pack
	rows  []row
	loose []*Add
}

// Len returns the number of files, which is at least one.
func (p Partition) Len() int { return len(p.rows) + len(p.loose) }

// File returns the file at an index below Len. Their order is fixed, but means nothing.
func (p Partition) File(i int) *Add {
	if i < len(p.rows) {
		return p.pack.file(p.rows[i])
	}
	return p.loose[i-len(p.rows)]
}

// Partitions groups the live files, in no particular order. A table without
// partition columns may have more than one group too.
func (s *Snapshot) Partitions() []Partition {
	var groups []Partition
	var packed map[string]int
	if p := s.files.pack; p != nil {
		groups, packed = s.files.packedPartitions(), p.partitions.ids
	}
	var table partitionTable
	var loose [][]*Add
	for add := range s.files.loose.all {
		id := table.id(add.PartitionValues)
		if id == len(loose) {
			loose = append(loose, nil)
		}
		loose[id] = append(loose[id], add)
	}
	for key, id := range table.ids {
		if at, ok := packed[key]; ok {
			groups[at].loose = loose[id]
		} else {
			groups = append(groups, Partition{loose: loose[id]})
		}
	}
	return slices.DeleteFunc(groups, func(p Partition) bool { return p.Len() == 0 })
}

// packedPartitions returns the packed files that have not gone, for each of the pack's partition ids.
func (s *fileSet) packedPartitions() []Partition {
	groups := make([]Partition, len(s.pack.partitions.values))
	for id, rows := range s.pack.rowsByPartition() {
		groups[id] = Partition{pack: s.pack, rows: rows}
	}
	gone, thinned := s.goneRows(), map[int]bool{}
	for r := range gone {
		if id := s.pack.head(r).partition; !thinned[id] {
			thinned[id] = true
			groups[id].rows = slices.DeleteFunc(slices.Clone(groups[id].rows), func(r row) bool { return gone[r] })
		}
	}
	return groups
}

// A partitionTable numbers sets of partition values from zero.
type partitionTable struct {
	values []map[string]string
	ids    map[string]int // by partitionKey
	// byAddress knows the maps in values, which most files of a partition share.
	byAddress map[uintptr]int
}

func (t *partitionTable) clone() partitionTable {
	return partitionTable{slices.Clone(t.values), maps.Clone(t.ids), maps.Clone(t.byAddress)}
}

func (t *partitionTable) id(values map[string]string) int {
	address := reflect.ValueOf(values).Pointer()
	if id, ok := t.byAddress[address]; ok {
		return id
	}
	var room [128]byte
	key := appendPartitionKey(room[:0], values)
	id, ok := t.ids[string(key)]
	if !ok {
		if t.ids == nil {
			t.ids, t.byAddress = map[string]int{}, map[uintptr]int{}
		}
		id, t.values = len(t.values), append(t.values, values)
		t.ids[string(key)], t.byAddress[address] = id, id
	}
	return id
}

// appendPartitionKey spells values. It tells a missing map from an empty one, as a tombstone must.
func appendPartitionKey(dst []byte, values map[string]string) []byte {
	if values == nil {
		return dst
	}
	var room [8]string
	names := room[:0]
	for name := range values {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		dst = appendText(appendText(dst, name), values[name])
	}
	return append(dst, 0)
}
