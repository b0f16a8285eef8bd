package rowview

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/table"
)

// slowRender is how long a render counts against the limit that tables share. After that it
// goes on uncounted, so that a stalled store or a huge commit does not hold up other tables.
const slowRender = 2 * time.Second

var _ served.File = (*view)(nil)

// view is content in a layout, served through the disk cache.
type view struct {
	id     string
	key    string // names what the cache holds about the view as a whole
	layout Layout
	cache  *diskcache.Cache
	limits *table.Limits
	// list makes the content. It reads the log at most.
	list func(context.Context) (*content, error)

	listing  parallel.Semaphore
	segments atomic.Pointer[segmentMap]
	size     atomic.Int64       // -1 while unknown
	workers  parallel.Semaphore // bounds the renders of this view, slow ones included
}

// newView takes a key that identifies the content and its layout.
func newView(cache *diskcache.Cache, limits *table.Limits, key string, layout Layout, list func(context.Context) (*content, error)) *view {
	v := &view{
		id: "view/" + key, layout: layout, cache: cache, limits: limits, list: list,
		listing: make(parallel.Semaphore, 1), workers: make(parallel.Semaphore, runtime.GOMAXPROCS(0)),
	}
	v.key = v.id
	v.size.Store(-1)
	return v
}

func (v *view) ID() string { return v.id }

func (v *view) KnownSize() (int64, bool) {
	if v.size.Load() < 0 {
		if saved, _ := v.cache.Metadata(v.key); len(saved) == 8 {
			v.size.Store(int64(binary.BigEndian.Uint64(saved)))
		}
	}
	size := v.size.Load()
	return max(size, 0), size >= 0
}

func (v *view) setSize(size int64) {
	if v.size.Swap(size) != size {
		v.cache.SetMetadata(v.key, binary.BigEndian.AppendUint64(nil, uint64(size)))
	}
}

func (v *view) Size(ctx context.Context) (int64, error) {
	if size, ok := v.KnownSize(); ok {
		return size, nil
	}
	m, err := v.prepare(ctx)
	if err != nil {
		return 0, err
	}
	if err := v.measure(ctx, m, math.MaxInt64); err != nil {
		return 0, err
	}
	size := m.find(math.MaxInt64).start
	v.setSize(size)
	return size, nil
}

func (v *view) Open(ctx context.Context) (served.Handle, error) {
	m, err := v.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return newHandle(v, m), nil
}

func (v *view) prepare(ctx context.Context) (*segmentMap, error) {
	if m := v.segments.Load(); m != nil {
		return m, nil
	}
	if err := v.listing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer v.listing.Release()
	if m := v.segments.Load(); m != nil {
		return m, nil
	}
	c, err := v.list(ctx)
	if err != nil {
		return nil, err
	}
	m, err := newSegmentMap(v.key, newRenderer(c, v.layout, sizeIndex{v.cache, &v.limits.SizeIndex}))
	v.segments.Store(m)
	return m, err
}

// measure renders segments of unknown size, on all cores, until the map covers offset or the
// whole view. It keeps their bytes for the reader that usually follows, but only while they fit in
// the cache: more would evict the first ones, which that reader wants first.
func (v *view) measure(ctx context.Context, m *segmentMap, offset int64) error {
	var remaining atomic.Int64
	remaining.Store(v.cache.Limit() / 4 * 3)
	group, ctx := parallel.WithContext(ctx)
	group.SetLimit(cap(v.workers))
	for i := m.find(offset).segment; m.find(offset).end < 0; i++ {
		s, size, err := m.segment(ctx, i)
		if err == nil {
			err = ctx.Err()
		}
		if s == nil || err != nil {
			group.Go(func() error { return err })
			break
		}
		if size < 0 {
			group.Go(func() error { return v.measureSegment(ctx, m, s, &remaining) })
		}
	}
	if err := group.Wait(); err != nil && m.find(offset).end < 0 {
		return err
	}
	return nil
}

func (v *view) measureSegment(ctx context.Context, m *segmentMap, s *segment, remaining *atomic.Int64) error {
	if remaining.Load() <= 0 {
		return v.count(ctx, m, s)
	}
	file, size, err := v.load(ctx, m, s)
	if err != nil {
		return err
	}
	remaining.Add(-size)
	return file.Close()
}

// load opens the bytes of a segment, rendering them unless they are cached.
func (v *view) load(ctx context.Context, m *segmentMap, s *segment) (*os.File, int64, error) {
	file, size, err := v.fill(ctx, s.key, func(ctx context.Context, w io.Writer) error { return v.render(ctx, s, w) })
	if err != nil {
		return nil, 0, err
	}
	if err := m.setSize(s, size); err != nil {
		v.cache.Remove(s.key) // it may be the entry that is damaged
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// count learns the size of a segment without keeping its bytes. The size passes through a cache
// entry, so that callers share the work.
func (v *view) count(ctx context.Context, m *segmentMap, s *segment) error {
	file, _, err := v.fill(ctx, s.key+"/size", func(ctx context.Context, w io.Writer) error {
		counter := &countingWriter{w: io.Discard}
		if err := v.render(ctx, s, counter); err != nil {
			return err
		}
		return binary.Write(w, binary.BigEndian, counter.n)
	})
	if err != nil {
		return err
	}
	defer file.Close()
	var size int64
	if err := binary.Read(io.NewSectionReader(file, 0, 8), binary.BigEndian, &size); err != nil {
		return err
	}
	return m.setSize(s, size)
}

func (v *view) render(ctx context.Context, s *segment, w io.Writer) error {
	if err := v.workers.Acquire(ctx); err != nil {
		return err
	}
	defer v.workers.Release()
	if err := v.limits.Renders.Acquire(ctx); err != nil {
		return err
	}
	release := sync.OnceFunc(v.limits.Renders.Release)
	defer release()
	defer time.AfterFunc(slowRender, release).Stop()
	ctx, end := v.limits.Memory.Start(ctx)
	defer end()
	return s.render(ctx, w)
}

// loadHead opens the first limit bytes of the view, or all of a shorter one, and renders no more than that.
func (v *view) loadHead(ctx context.Context, m *segmentMap, limit int64) (*os.File, int64, error) {
	file, size, err := v.fill(ctx, v.key+"/head/"+strconv.FormatInt(limit, 10), func(ctx context.Context, w io.Writer) error {
		ctx, end := v.limits.Memory.Start(ctx)
		defer end()
		head := &headWriter{w: w, remaining: limit}
		if err := m.renderSerially(ctx, head); !head.full {
			return err
		}
		return nil
	})
	if err == nil && size < limit {
		v.setSize(size)
	}
	return file, size, err
}

// headWriter stops a render, by failing, once it has taken enough.
type headWriter struct {
	w         io.Writer
	remaining int64
	full      bool
}

func (h *headWriter) Write(p []byte) (int, error) {
	n, err := h.w.Write(p[:min(int64(len(p)), h.remaining)])
	if h.remaining -= int64(n); err == nil && h.remaining == 0 {
		h.full, err = true, io.ErrShortWrite
	}
	return n, err
}
