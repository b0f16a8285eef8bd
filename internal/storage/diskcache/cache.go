// Package diskcache keeps rebuildable data on disk within a size limit. Several
// processes may share a directory, and a crash never leaves a damaged entry.
//
// An entry is written under a temporary name and then renamed. It is not synced
// at first, so its name carries the id of the boot that wrote it, and no other
// boot trusts it. A later sweep syncs it and drops that suffix.
//
// A directory that is full, unwritable or another user's costs time and nothing
// else: entries are then built in the system's temporary directory, and not kept.
package diskcache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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
	// Logger hears when the directory cannot be used. It may be set before first use.
	Logger *slog.Logger
	warned atomic.Int64 // when, in Unix seconds

	dir   string
	limit int64
	// unsynced is the suffix of entries that only this boot may trust, or ""
	// where a boot has no id and entries are synced at once.
	unsynced string

	mu      sync.Mutex
	flights map[string]*flight
	fills   sync.WaitGroup
	// open ends when the cache is closed.
	open  context.Context
	close context.CancelFunc

	usage usage
}

// New returns the cache in dir, which is made when first written to.
func New(dir string, limit int64) *Cache {
	c := &Cache{Logger: slog.New(slog.DiscardHandler), dir: filepath.Join(dir, formatDir), limit: limit, flights: map[string]*flight{}}
	c.open, c.close = context.WithCancel(context.Background())
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		c.unsynced = "." + strings.TrimSpace(string(id))
	}
	return c
}

// Limit returns how many bytes the cache may hold.
func (c *Cache) Limit() int64 { return c.limit }

// Ahead runs work, which fills entries that are likely to be needed, in the
// background. Close ends its context and waits for it.
func (c *Cache) Ahead(work func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() == nil {
		c.fills.Go(func() { work(c.open) })
	}
}

// Close stops the cache's background work. Open files stay readable.
func (c *Cache) Close() {
	c.mu.Lock()
	c.close()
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
	f, err := use(path + c.unsynced)
	if err != nil {
		f, err = use(path)
	}
	if err != nil {
		metrics.CacheLookups.WithLabelValues("miss").Inc()
		return nil, false
	}
	metrics.CacheLookups.WithLabelValues("hit").Inc()
	return f, true
}

// use opens an entry or metadata, unless another user made it, and marks it as
// used for eviction's sake.
func use(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = checkOwner(path, info)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	if time.Since(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
	return f, nil
}

// Remove drops the entry under key, if there is one.
func (c *Cache) Remove(key string) {
	path := c.path(key)
	_ = os.Remove(path + c.unsynced)
	_ = os.Remove(path)
}
