package table

import (
	"context"
	"strings"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/readcache"
	"github.com/deltafs/deltafs/txlog"
)

func (s *Source) readCache() *readcache.Cache {
	s.readsOnce.Do(func() { s.reads = readcache.New(s.Cache, parquetio.Layout) })
	return s.reads
}

// Uncached returns the same table, but reading files from the store whatever the cache holds.
func (t *Table) Uncached() *Table {
	uncached := *t
	uncached.uncached = true
	return &uncached
}

// open reads a remote file through the cache. The key holds the table's identity,
// since a table that is deleted and made again may reuse a file's name.
func (t *Table) open(ctx context.Context, snap *txlog.Snapshot, store storage.Store, name string, size int64) (storage.Reader, error) {
	switch {
	case !store.Remote():
		return store.Open(ctx, name, size)
	case t.uncached:
		return t.source.readCache().OpenFresh(ctx, store, name, size, false)
	}
	return t.source.readCache().Open(ctx, store, name, size, snap.Identity())
}

// logStore fetches a remote checkpoint in a few parallel requests, and not page by page.
type logStore struct {
	storage.Store
	source *Source
}

func (s logStore) Open(ctx context.Context, name string, size int64) (storage.Reader, error) {
	if s.Remote() && strings.HasSuffix(name, ".parquet") {
		return s.source.readCache().OpenFresh(ctx, s.Store, name, size, true)
	}
	return s.Store.Open(ctx, name, size)
}

// Prefetch starts on a remote data file that is likely to be read soon.
func (t *Table) Prefetch(snap *txlog.Snapshot, add *txlog.Add) {
	if store, name, err := t.Locate(add.Path); err == nil && store.Remote() {
		t.source.readCache().Prefetch(store, name, add.Size, snap.Identity())
	}
}

// Close stops the background work of the source's caches.
func (s *Source) Close() {
	s.readCache().Close()
	s.Cache.Close()
}
