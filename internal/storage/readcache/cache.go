// Package readcache reads remote objects through the disk cache, with parallel
// ranged requests and read-ahead.
//
// While an object is open, its bytes go straight from the network into one
// sparse file that all its readers share. Once whole, that file becomes a cache
// entry, fit for passthrough. If it is closed sooner, it is kept under another
// key with a list of the blocks that it has, and the next open carries on.
package readcache

import (
	"context"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

const (
	// aheadRequests bounds the requests in flight that no reader waits for yet.
	aheadRequests = 32
	// maxObjectBytes bounds the lists of blocks. A larger object is read directly.
	maxObjectBytes = 64 << 30
)

// Cache is safe for concurrent use.
type Cache struct {
	disk   *diskcache.Cache
	layout Layout
	ahead  chan struct{} // one item for each request that reads ahead

	ctx        context.Context // of the prefetches
	cancel     context.CancelFunc
	prefetches errgroup.Group

	mu     sync.Mutex
	shares map[string]*sharedObject
}

// A sharedObject lets all the readers of one object use one file and one set of requests.
type sharedObject struct {
	holders int // guarded by Cache.mu

	mu      sync.Mutex // held while the object opens and closes
	readers int
	object  *object
}

// New returns a cache that keeps its data in disk. Read-ahead follows the columns
// that layout finds in an object; it may be nil.
func New(disk *diskcache.Cache, layout Layout) *Cache {
	c := &Cache{disk: disk, layout: layout, ahead: make(chan struct{}, aheadRequests), shares: map[string]*sharedObject{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.prefetches.SetLimit(maxPrefetches)
	return c
}

// Open is store.Open through the cache. Among the calls with one owner, a name
// must always mean the same bytes. An object of unknown size is fetched whole.
func (c *Cache) Open(ctx context.Context, store storage.Store, name string, size int64, owner string) (storage.Reader, error) {
	key := fmt.Sprintf("object %q %q %q %d", owner, store.URL(), name, size)
	if size < 0 {
		return c.openWhole(ctx, store, name, key)
	}
	s := c.hold(key)
	r, err := c.join(ctx, s, store, name, size, key)
	if _, joined := r.(*reader); !joined {
		c.release(key, s)
	}
	return r, err
}

func (c *Cache) join(ctx context.Context, s *sharedObject, store storage.Store, name string, size int64, key string) (storage.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.object == nil {
		if file, ok := c.disk.Get(key); ok {
			if info, err := file.Stat(); err == nil && info.Size() == size {
				return storage.NewFileReader(file, size), nil
			}
			_ = file.Close()
		}
		remote, err := store.Open(ctx, name, size)
		if err != nil {
			return nil, err
		}
		if s.object = c.newObject(remote, key); s.object == nil {
			return remote, nil
		}
	}
	s.readers++
	return &reader{ctx: ctx, object: s.object, leave: sync.OnceFunc(func() { c.leave(key, s) })}, nil
}

func (c *Cache) leave(key string, s *sharedObject) {
	defer c.release(key, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers--; s.readers == 0 {
		s.object.close()
		s.object = nil
	}
}

func (c *Cache) hold(key string) *sharedObject {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shares[key] == nil {
		c.shares[key] = new(sharedObject)
	}
	c.shares[key].holders++
	return c.shares[key]
}

func (c *Cache) release(key string, s *sharedObject) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.holders--; s.holders == 0 {
		delete(c.shares, key)
	}
}

func (c *Cache) openWhole(ctx context.Context, store storage.Store, name, key string) (storage.Reader, error) {
	file, err := c.disk.Fill(ctx, key, func(ctx context.Context, file *os.File) error {
		remote, err := store.Open(ctx, name, -1)
		if err != nil {
			return err
		}
		defer remote.Close()
		return copyAll(ctx, file, remote)
	})
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return storage.NewFileReader(file, info.Size()), nil
}

// OpenFresh is store.Open with read-ahead, but takes nothing from the cache and
// leaves nothing there. With eager, it starts on the object before the first read.
func (c *Cache) OpenFresh(ctx context.Context, store storage.Store, name string, size int64, eager bool) (storage.Reader, error) {
	remote, err := store.Open(ctx, name, size)
	if err != nil {
		return nil, err
	}
	o := c.newObject(remote, "")
	if o == nil {
		return remote, nil
	}
	if eager {
		o.prefetch()
	}
	return &reader{ctx: ctx, object: o, leave: sync.OnceFunc(o.close)}, nil
}
