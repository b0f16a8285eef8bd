package rowview

import (
	"encoding/binary"
	"sync"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

// sizeIndex remembers rendered sizes in the cache's notes, one page for each group of pieces.
type sizeIndex struct{ cache *diskcache.Cache }

// indexPage is keyed by the name of a small piece, or of a part of a large one.
type indexPage map[string]indexEntry

type indexEntry struct {
	size      int64
	startsRun bool
}

// indexUpdates keeps this process from losing its own entries. One that another process
// overwrites is only measured again.
var indexUpdates sync.Mutex

// size returns -1 for a name that the page lacks.
func (p indexPage) size(name string) int64 {
	if entry, ok := p[name]; ok {
		return entry.size
	}
	return -1
}

func (x sizeIndex) load(key string) indexPage {
	page := indexPage{}
	if x.cache == nil {
		return page
	}
	note, _ := x.cache.Metadata(key)
	for len(note) > 8 && len(note) > 8+int(note[8]) {
		word, end := binary.BigEndian.Uint64(note), 9+int(note[8])
		page[string(note[9:end])] = indexEntry{size: int64(word >> 1), startsRun: word&1 != 0}
		note = note[end:]
	}
	return page
}

// add merges entries into a page, which other versions of the table share.
func (x sizeIndex) add(key string, entries indexPage) {
	if x.cache == nil {
		return
	}
	indexUpdates.Lock()
	defer indexUpdates.Unlock()
	page, changed := x.load(key), false
	if _, large := page["parts"]; !large && len(page) > 4*groupPieces {
		clear(page) // most of it describes pieces that have left the table
	}
	for name, entry := range entries {
		if old, ok := page[name]; !ok || old != entry {
			page[name], changed = entry, true
		}
	}
	if !changed {
		return
	}
	var note []byte
	for name, entry := range page {
		word := uint64(entry.size) << 1
		if entry.startsRun {
			word |= 1
		}
		note = append(append(binary.BigEndian.AppendUint64(note, word), byte(len(name))), name...)
	}
	x.cache.SetMetadata(key, note)
}
