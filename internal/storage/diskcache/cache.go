// Package diskcache keeps rebuildable data on disk within a size limit. Several
// processes may share a directory, and a crash never leaves a damaged entry.
//
// An entry is written under a temporary name and then renamed. It is not synced
// at first, so its name carries the id of the boot that wrote it, and no other
// boot trusts it. A later sweep syncs it and drops that suffix.
package diskcache

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/metrics"
)

const (
	// formatDir changes whenever the meaning of an entry does.
	formatDir  = "v1"
	tempPrefix = "tmp-"
	// touchAfter is how stale an entry's time of last use may get.
	touchAfter = time.Second
)

// Cache is safe for concurrent use.
type Cache struct {
	dir   string
	limit int64
	// unsynced is the suffix of entries that only this boot may trust, or ""
	// where a boot has no id and entries are synced at once.
	unsynced string

	mu      sync.Mutex
	flights map[string]*flight
	fills   sync.WaitGroup

	usage usage
}

// New returns the cache in dir, which is made when first written to.
func New(dir string, limit int64) *Cache {
	c := &Cache{dir: filepath.Join(dir, formatDir), limit: limit, flights: map[string]*flight{}}
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		c.unsynced = "." + strings.TrimSpace(string(id))
	}
	return c
}

// Limit returns how many bytes the cache may hold.
func (c *Cache) Limit() int64 { return c.limit }

// Close stops the cache's background work. Open files stay readable.
func (c *Cache) Close() {
	c.mu.Lock()
	for _, f := range c.flights {
		f.cancel()
	}
	c.mu.Unlock()
	c.fills.Wait()
	c.usage.stop()
}

func (c *Cache) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return c.dir + "/" + hex.EncodeToString(sum[:20])
}

// Get opens the entry under key. The caller closes the file, which stays
// readable even if the entry is evicted.
func (c *Cache) Get(key string) (*os.File, bool) {
	path := c.path(key)
	f, err := os.Open(path + c.unsynced)
	if err != nil {
		f, err = os.Open(path)
	}
	if err != nil {
		metrics.CacheLookups.WithLabelValues("miss").Inc()
		return nil, false
	}
	metrics.CacheLookups.WithLabelValues("hit").Inc()
	touch(f)
	return f, true
}

// touch marks an entry as used, for eviction's sake.
func touch(f *os.File) {
	if info, err := f.Stat(); err == nil && time.Since(info.ModTime()) > touchAfter {
		_ = os.Chtimes(f.Name(), time.Time{}, time.Now())
	}
}

// Remove drops the entry under key, if there is one.
func (c *Cache) Remove(key string) {
	path := c.path(key)
	_ = os.Remove(path + c.unsynced)
	_ = os.Remove(path)
}

// TempFile returns a nameless scratch file, which is outside the limit and
// goes when it is closed.
func (c *Cache) TempFile() (*os.File, error) {
	f, err := c.createTemp()
	if err == nil {
		_ = os.Remove(f.Name()) // a sweep takes it otherwise
	}
	return f, err
}

// createTemp makes a file that is locked while open, so that a sweep can tell
// it from what a dead process left.
func (c *Cache) createTemp() (*os.File, error) {
	f, err := os.CreateTemp(c.dir, tempPrefix)
	if os.IsNotExist(err) {
		if err = os.MkdirAll(c.dir, 0o700); err == nil {
			f, err = os.CreateTemp(c.dir, tempPrefix)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cache directory (see --cache-dir): %w", err)
	}
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return f, nil
}
