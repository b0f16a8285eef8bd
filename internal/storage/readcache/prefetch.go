package readcache

import (
	"context"

	"github.com/deltafs/deltafs/internal/storage"
)

// maxPrefetches bounds the objects that are being fetched before anyone has opened them.
const maxPrefetches = 4

// Prefetch fetches the start and the end of an object in the background, for an
// Open with the same arguments that is likely to follow. It may do nothing.
func (c *Cache) Prefetch(store storage.Store, name string, size int64, owner string) {
	if size <= 0 || min(size, maxWindow*blockBytes) > c.disk.Limit()/(2*maxPrefetches) {
		return // it might be evicted before its turn
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	c.prefetches.TryGo(func() error {
		opened, err := c.Open(c.ctx, store, name, size, owner)
		if err != nil {
			return nil //nolint:nilerr // the reader will meet the error itself
		}
		defer opened.Close()
		if r, ok := opened.(*reader); ok {
			r.object.prefetch()
			r.object.awaitIdle(c.ctx)
		}
		return nil
	})
}

// Close ends the prefetches.
func (c *Cache) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	_ = c.prefetches.Wait()
}

// prefetch starts on as much of the object as the largest window holds, and on its footer.
func (o *object) prefetch() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if blocks := len(o.present); blocks > requestBlocks {
		o.request(blocks-mebibyte, blocks, blocks, 0)
	}
	o.request(0, 0, maxWindow, requestBlocks)
}

// awaitIdle waits until no fetch is under way.
func (o *object) awaitIdle(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.fetches > 0 && o.awaitChange(ctx) == nil {
	}
}
