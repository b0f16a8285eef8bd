package txlog

import (
	"slices"
	"sync"
)

const (
	// Old snapshots are kept up to this number, and this total of files and tombstones.
	maxCachedSnapshots = 16
	maxCachedFiles     = 400_000
	// Recent commits are kept up to this number, and this total of JSON bytes.
	maxCachedCommits     = 256
	maxCachedCommitBytes = 4 << 20
)

// snapshotCache holds old snapshots, the most recently used last.
type snapshotCache struct {
	mu      sync.Mutex
	entries []*Snapshot
}

func (c *snapshotCache) add(snapshot *Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = append(slices.DeleteFunc(c.entries, func(s *Snapshot) bool { return s.version == snapshot.version }), snapshot)
	keep, files := 0, 0
	for _, s := range slices.Backward(c.entries) {
		if files += s.files.len + s.tombstones.len; keep == maxCachedSnapshots || keep > 0 && files > maxCachedFiles {
			break
		}
		keep++
	}
	c.entries = slices.Delete(c.entries, 0, len(c.entries)-keep)
}

// nearest returns the newest snapshot of an epoch that is no newer than version, or nil.
func (c *snapshotCache) nearest(version int64, epoch string) (best *Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.entries {
		if s.epoch == epoch && s.version <= version && (best == nil || s.version > best.version) {
			best = s
		}
	}
	return best
}

func (c *snapshotCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}

// commitCache holds the commits last read or written, which conflict checks
// and change feeds are about to ask for.
type commitCache struct {
	mu      sync.Mutex
	entries []cachedCommit
	bytes   int64
}

type cachedCommit struct {
	file    logFile
	actions *Actions
}

func (c *commitCache) add(f logFile, actions *Actions) {
	if f.size < 0 || f.size > chunkBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.bytes = append(c.entries, cachedCommit{f, actions}), c.bytes+f.size
	for len(c.entries) > maxCachedCommits || c.bytes > maxCachedCommitBytes {
		c.bytes -= c.entries[0].file.size
		c.entries[0] = cachedCommit{}
		c.entries = c.entries[1:]
	}
}

func (c *commitCache) get(version int64) (cachedCommit, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.entries) - 1; i >= 0; i-- {
		if c.entries[i].file.version == version {
			return c.entries[i], true
		}
	}
	return cachedCommit{}, false
}

func (c *commitCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.bytes = nil, 0
}

// timeCache holds the in-commit timestamp of each commit whose first line has
// been read, or zero where it has none.
type timeCache struct {
	mu      sync.Mutex
	entries map[int64]cachedTime
}

type cachedTime struct{ size, modTime, millis int64 }

func (c *timeCache) add(f logFile, millis int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[int64]cachedTime{}
	}
	c.entries[f.version] = cachedTime{f.size, f.modTime, millis}
}

func (c *timeCache) get(f logFile) (millis int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries[f.version]
	return entry.millis, ok && entry.size == f.size && entry.modTime == f.modTime
}

func (c *timeCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}
