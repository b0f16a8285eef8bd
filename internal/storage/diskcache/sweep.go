package diskcache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	blockSize = 4096
	// syncAfter is the age at which an entry is synced. The kernel has usually
	// written it back by then, so that costs little.
	syncAfter = time.Minute
	// minMetadataBytes is the space that metadata has however small the limit is.
	minMetadataBytes = 256 << 10
)

func diskUsage(size int64) int64 { return max(blockSize, (size+blockSize-1)/blockSize*blockSize) }

// usage estimates the cache's size between sweeps, which see other processes' entries too.
type usage struct {
	mu      sync.Mutex
	swept   bool
	found   int64 // by the last sweep
	added   int64 // by this process since
	timer   *time.Timer
	stopped bool
}

func (u *usage) stop() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped = true; u.timer != nil {
		u.timer.Stop()
	}
}

// reserve makes space for size more bytes.
func (c *Cache) reserve(size int64) {
	u := &c.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.swept || u.found+u.added+size > c.limit || u.added+size > c.limit/8 {
		u.swept, u.found, u.added = true, c.sweep(c.limit-size), 0
	}
	u.added += size
	if u.timer == nil && !u.stopped {
		u.timer = time.AfterFunc(2*syncAfter, func() {
			u.mu.Lock()
			u.timer = nil
			u.mu.Unlock()
			c.syncOld()
		})
	}
}

// shrink gives half of the cache back to a disk that is full before the limit is reached.
func (c *Cache) shrink() {
	u := &c.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.swept, u.found, u.added = true, c.sweep(c.sweep(c.limit)/2), 0
}

// sweep removes what crashes left and, if more than space bytes remain, the
// entries unused for longest. It returns the bytes that stay.
func (c *Cache) sweep(space int64) int64 {
	var entries, metadata []fs.FileInfo
	for _, info := range c.list() {
		switch ext := filepath.Ext(info.Name()); {
		case strings.HasPrefix(info.Name(), tempPrefix), info.Name()[0] == '.': // NFS and FUSE hide a removed file that is open
			c.removeAbandoned(info)
		case ext == metadataSuffix:
			metadata = append(metadata, info)
		case ext == "" || ext == c.unsynced:
			entries = append(entries, info)
		default:
			_ = os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
	used := c.evict(metadata, max(c.limit/4, minMetadataBytes))
	return used + c.evict(entries, space-used)
}

func (c *Cache) list() []fs.FileInfo {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	infos, _ := dir.Readdir(-1) // what was read before an error is still worth sweeping
	return infos
}

// evict frees a tenth more than it must, so that sweeps stay rare.
func (c *Cache) evict(files []fs.FileInfo, space int64) (used int64) {
	for _, info := range files {
		used += diskUsage(allocated(info))
	}
	if used <= space {
		return used
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		if used <= space-space/10 {
			break
		}
		_ = os.Remove(filepath.Join(c.dir, info.Name()))
		used -= diskUsage(allocated(info))
	}
	return used
}

func (c *Cache) removeAbandoned(info fs.FileInfo) {
	if time.Since(info.ModTime()) < touchAfter {
		return // its maker may not have locked it yet
	}
	f, err := os.Open(filepath.Join(c.dir, info.Name()))
	if err != nil {
		return
	}
	defer f.Close()
	if tryLock(f, syscall.LOCK_SH) {
		_ = os.Remove(f.Name())
	}
}

// syncOld makes this boot's older entries safe for later boots.
func (c *Cache) syncOld() {
	for _, info := range c.list() {
		name, unsynced := strings.CutSuffix(info.Name(), c.unsynced)
		if c.unsynced == "" || !unsynced || time.Since(info.ModTime()) < syncAfter {
			continue
		}
		if f, err := os.Open(filepath.Join(c.dir, info.Name())); err == nil {
			if f.Sync() == nil {
				_ = os.Rename(f.Name(), filepath.Join(c.dir, name))
			}
			_ = f.Close()
		}
	}
}
