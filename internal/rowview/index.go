package rowview

import (
	"encoding/binary"
	"sync"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

// sizeIndex remembers rendered sizes in the cache's metadata, under one key for each group of
// pieces. The zero value remembers nothing.
type sizeIndex struct {
	cache   *diskcache.Cache
	updates *sync.Mutex
}

// groupSizes is keyed by the name of a small piece, or of a part of a large one.
type groupSizes map[string]indexEntry

type indexEntry struct {
	size          int64
	startsSegment bool
}

// size returns -1 for a name that is not known.
func (p groupSizes) size(name string) int64 {
	if entry, ok := p[name]; ok {
		return entry.size
	}
	return -1
}

func (x sizeIndex) load(key string) groupSizes {
	sizes := groupSizes{}
	if x.cache == nil {
		return sizes
	}
	saved, _ := x.cache.Metadata(key)
	for len(saved) > 8 && len(saved) > 8+int(saved[8]) {
		word, end := binary.BigEndian.Uint64(saved), 9+int(saved[8])
		sizes[string(saved[9:end])] = indexEntry{size: int64(word >> 1), startsSegment: word&1 != 0}
		saved = saved[end:]
	}
	return sizes
}

// add merges entries into those of a group, which other versions of the table share.
func (x sizeIndex) add(key string, entries groupSizes) {
	if x.cache == nil {
		return
	}
	x.updates.Lock()
	defer x.updates.Unlock()
	sizes, changed := x.load(key), false
	if _, large := sizes["parts"]; !large && len(sizes) > 4*groupPieces {
		clear(sizes) // most of it describes pieces that have left the table
	}
	for name, entry := range entries {
		if old, ok := sizes[name]; !ok || old != entry {
			sizes[name], changed = entry, true
		}
	}
	if !changed {
		return
	}
	var saved []byte
	for name, entry := range sizes {
		word := uint64(entry.size) << 1
		if entry.startsSegment {
			word |= 1
		}
		saved = append(append(binary.BigEndian.AppendUint64(saved, word), byte(len(name))), name...)
	}
	x.cache.SetMetadata(key, saved)
}
