package readcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

// blockBytes is the unit of fetching.
const blockBytes = 32 << 10

// errDisk sends readers past a file that cannot be written.
var errDisk = errors.New("the cache cannot be written")

// object is an open remote object, and the blocks of it that are on disk.
type object struct {
	cache  *Cache
	key    string // "" if nothing is kept
	remote storage.RangeReader
	size   int64
	file   *diskcache.Pending
	whole  atomic.Bool

	findColumns sync.Once
	columns     atomic.Pointer[columns] // what it points to is guarded by mu

	ctx      context.Context // of the fetches, which no single reader may end
	cancel   context.CancelFunc
	fetching sync.WaitGroup

	mu       sync.Mutex
	changed  chan struct{} // closed when a block arrives or a fetch fails
	present  []byte        // 1 for each block on disk
	missing  int
	inFlight []*fetch // by block
	fetches  int      // under way
	pattern  pattern
	broken   bool // the file cannot be written
}

// newObject returns nil where remote must be read directly.
func (c *Cache) newObject(remote storage.Reader, key string) *object {
	ranged, ok := remote.(storage.RangeReader)
	if !ok || remote.Size() == 0 || remote.Size() > maxObjectBytes {
		return nil
	}
	blocks := int((remote.Size() + blockBytes - 1) / blockBytes)
	o := &object{
		cache: c, key: key, remote: ranged, size: remote.Size(), changed: make(chan struct{}),
		present: make([]byte, blocks), inFlight: make([]*fetch, blocks), pattern: pattern{read: make([]bool, blocks)},
	}
	var err error
	if o.file, err = c.disk.Take(o.partialKey()); err != nil {
		return nil
	}
	// A partial entry ends with the list of its blocks.
	if _, err := o.file.ReadAt(o.present, o.size); err != nil {
		clear(o.present)
	}
	o.missing = bytes.Count(o.present, []byte{0})
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

func (o *object) partialKey() string { return fmt.Sprintf("blocks of %d of %s", blockBytes, o.key) }

func (o *object) close() {
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	o.fetching.Wait()
	if o.key != "" && !o.broken && 0 < o.missing && o.missing < len(o.present) {
		if _, err := o.file.WriteAt(o.present, o.size); err == nil {
			o.file.Keep(o.partialKey())
		}
	}
	_, _ = o.file.Close(), o.remote.Close()
}

// await returns once a range is on disk.
func (o *object) await(ctx context.Context, read span, copying bool) error {
	if read.start == read.end || o.whole.Load() {
		return nil
	}
	first, end := blocksOf(read)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.plan(read, copying, storage.MayReadAhead(ctx))
	var awaited []*fetch
	for block := first; block < end; block++ {
		if o.present[block] == 0 && (len(awaited) == 0 || awaited[len(awaited)-1] != o.inFlight[block]) {
			awaited = append(awaited, o.inFlight[block])
		}
	}
	for _, f := range awaited {
		if err := o.awaitFetch(ctx, f, end); err != nil {
			return err
		}
	}
	return nil
}

// awaitFetch waits for f's blocks below end. The caller holds o.mu.
func (o *object) awaitFetch(ctx context.Context, f *fetch, end int) error {
	if f == nil && o.broken {
		return errDisk
	} else if f == nil {
		return fs.ErrClosed
	}
	for f.next < min(f.end, end) {
		if f.err != nil {
			return f.err
		}
		if err := o.awaitChange(ctx); err != nil {
			return err
		}
	}
	return nil
}

// awaitChange lets go of o.mu until a block arrives or a fetch ends.
func (o *object) awaitChange(ctx context.Context) error {
	changed := o.changed
	o.mu.Unlock()
	defer o.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A fetch is one request for adjacent blocks, which become readable one by one.
type fetch struct {
	object *object
	offset int64 // of the next byte to arrive
	// The blocks still to come, and why they will not, are guarded by object.mu.
	next, end int
	err       error
}

// start fetches some blocks in the background, and then calls done. The caller holds o.mu.
func (o *object) start(first, end int, done func()) {
	f := &fetch{object: o, offset: int64(first) * blockBytes, next: first, end: end}
	for block := first; block < end; block++ {
		o.inFlight[block] = f
	}
	o.fetches++
	o.fetching.Go(func() {
		defer done()
		err := o.remote.ReadRange(o.ctx, f, f.offset, min(int64(end)*blockBytes, o.size)-f.offset)
		o.mu.Lock()
		defer o.mu.Unlock()
		for block := f.next; block < end; block++ {
			o.inFlight[block] = nil
		}
		o.fetches--
		f.err, o.broken = err, o.broken || errors.Is(err, errDisk)
		o.broadcast()
	})
}

func (f *fetch) Write(p []byte) (int, error) {
	o := f.object
	if _, err := o.file.WriteAt(p, f.offset); err != nil {
		o.file.Failed(err)
		return 0, errDisk
	}
	f.offset += int64(len(p))
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; f.next < f.end && f.offset >= min(int64(f.next+1)*blockBytes, o.size); f.next++ {
		o.inFlight[f.next] = nil
		o.present[f.next] = 1
		if o.missing--; o.missing == 0 && o.file.Truncate(o.size) == nil {
			if o.whole.Store(true); o.key != "" {
				o.file.Keep(o.key)
			}
		}
	}
	o.broadcast()
	return len(p), nil
}

func (o *object) broadcast() {
	close(o.changed)
	o.changed = make(chan struct{})
}
