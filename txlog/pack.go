package txlog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

const (
	rowBits   = 10
	blockRows = 1 << rowBits
	// blockBytes ends a block early when its records are long.
	blockBytes = 1 << 20
)

// A row is the place of a record in a pack: its block's number, and then its own.
type row uint32

func (r row) block() int { return int(r >> rowBits) }
func (r row) index() int { return int(r % blockRows) }

// A pack holds many files as records in blocks of text, with a hash index by
// path. That takes a fraction of the memory of their actions, and has no
// pointers for the collector to follow. Only its owner changes it. A nil pack is empty.
type pack struct {
	owner      *owner
	blocks     []block
	index      packIndex
	partitions partitionTable
	live, dead int   // records
	size       int64 // of the live files

	sortOnce sync.Once
	sorted   []row

	groupOnce sync.Once
	grouped   [][]row // by partition
}

// A block is some records. Its text never changes, so successive packs share it.
type block struct {
	text   string
	starts []uint32
	time   int64 // what the records' times count from
	dead   [blockRows / 64]uint64
}

// ownedBy returns p, or else a copy that o may change.
func (p *pack) ownedBy(o *owner) *pack {
	switch {
	case p == nil:
		return &pack{owner: o}
	case p.owner == o:
		return p
	}
	return &pack{
		owner: o, blocks: slices.Clone(p.blocks), index: p.index.clone(), partitions: p.partitions.clone(),
		live: p.live, dead: p.dead, size: p.size,
	}
}

// compacted returns a pack of only the live records.
func (p *pack) compacted() *pack {
	fresh, adds := &pack{owner: p.owner}, make([]*Add, 0, blockRows)
	for r := range p.rows {
		if adds = append(adds, p.file(r)); len(adds) == blockRows {
			fresh.add(adds)
			adds = adds[:0]
		}
	}
	fresh.add(adds)
	return fresh
}

// add stores files, each in place of any with its path.
func (p *pack) add(adds []*Add) {
	for len(adds) > 0 {
		first := row(len(p.blocks) << rowBits)
		n := p.appendBlock(adds[:min(len(adds), blockRows)])
		p.indexBlock(first, adds[:n])
		adds = adds[n:]
	}
}

// appendBlock makes a block of the first files, and returns their number.
func (p *pack) appendBlock(adds []*Add) int {
	buffer := chunkBuffers.Get().(*[]byte)
	b, text := block{starts: make([]uint32, 0, len(adds)), time: adds[0].ModificationTime}, (*buffer)[:0]
	for _, add := range adds {
		b.starts = append(b.starts, uint32(len(text)))
		text = appendRecord(text, add, p.partitions.id(add.PartitionValues), b.time)
		p.live, p.size = p.live+1, p.size+add.Size
		if len(text) >= blockBytes {
			break
		}
	}
	b.text = string(text)
	p.blocks = append(p.blocks, b)
	if *buffer = text; cap(text) <= 2*chunkBytes {
		chunkBuffers.Put(buffer)
	}
	return len(b.starts)
}

func (p *pack) indexBlock(first row, adds []*Add) {
	var room [blockRows]uint32
	hashes := room[:len(adds)]
	for i, add := range adds {
		hashes[i] = trieHash(add.key())
	}
	p.index.prepare(hashes)
	for i, add := range adds {
		same := func(r row) bool { return pathKey(p.head(r).path) == add.key() }
		if old, replaced := p.index.put(hashes[i], first+row(i), same); replaced && !p.isDead(old) {
			p.kill(old)
		}
	}
}

// find returns the live record with a pathKey.
func (p *pack) find(key string) (row, bool) {
	r, ok := p.index.get(trieHash(key), func(r row) bool { return pathKey(p.head(r).path) == key })
	return r, ok && !p.isDead(r)
}

func (p *pack) isDead(r row) bool { return p.blocks[r.block()].dead[r.index()/64]>>(r%64)&1 != 0 }

func (p *pack) kill(r row) {
	p.blocks[r.block()].dead[r.index()/64] |= 1 << (r % 64)
	p.live, p.dead, p.size = p.live-1, p.dead+1, p.size-p.head(r).size
}

func (p *pack) record(r row) (record recordReader, time int64) {
	b := &p.blocks[r.block()]
	return recordReader{b.text, int(b.starts[r.index()])}, b.time
}

func (p *pack) head(r row) recordHead {
	record, time := p.record(r)
	return record.head(time)
}

// file makes the action of a record. Its strings are parts of the block.
func (p *pack) file(r row) *Add {
	record, time := p.record(r)
	return record.add(time, p.partitions.values)
}

// rows yields the live records in the order in which they came.
func (p *pack) rows(yield func(row) bool) {
	if p == nil {
		return
	}
	for i := range p.blocks {
		for j := range p.blocks[i].starts {
			if r := row(i<<rowBits | j); !p.isDead(r) && !yield(r) {
				return
			}
		}
	}
}

// sortedRows returns the live records as compareFiles sorts them.
func (p *pack) sortedRows() []row {
	if p == nil {
		return nil
	}
	p.sortOnce.Do(func() {
		// Keeping the time beside the row spares most comparisons a cache miss.
		type dated struct {
			time int64
			row  row
		}
		files := make([]dated, 0, p.live)
		for r := range p.rows {
			files = append(files, dated{p.head(r).time, r})
		}
		slices.SortFunc(files, func(a, b dated) int {
			if a.time != b.time {
				return cmp.Compare(a.time, b.time)
			}
			return strings.Compare(p.head(a.row).path, p.head(b.row).path)
		})
		p.sorted = make([]row, len(files))
		for i, file := range files {
			p.sorted[i] = file.row
		}
	})
	return p.sorted
}

// rowsByPartition returns the live records for each id of p.partitions.
func (p *pack) rowsByPartition() [][]row {
	p.groupOnce.Do(func() {
		counts := make([]int, len(p.partitions.values))
		for r := range p.rows {
			counts[p.head(r).partition]++
		}
		p.grouped = make([][]row, len(counts))
		room := make([]row, p.live)
		for id, n := range counts {
			p.grouped[id], room = room[:0:n], room[n:]
		}
		for r := range p.rows {
			id := p.head(r).partition
			p.grouped[id] = append(p.grouped[id], r)
		}
	})
	return p.grouped
}
