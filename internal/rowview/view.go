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
)

// turns bounds the renders of all views together: more than one for each core would only take
// more memory. A render that lasts longer than longestTurn goes on but gives up its turn, so that
// a stalled store or a huge commit does not hold up other tables.
var turns = make(lock, runtime.GOMAXPROCS(0))

const longestTurn = 2 * time.Second

var _ served.File = (*view)(nil)

// view is content in a format, served through the disk cache.
type view struct {
	id     string
	key    string // names what the cache holds about the view as a whole
	format format
	cache  *diskcache.Cache
	// list makes the content. It reads the log at most.
	list func(context.Context) (*content, error)

	listing lock
	layout  atomic.Pointer[layout]
	size    atomic.Int64 // -1 while unknown
	workers lock         // bounds the renders of this view, slow ones included
}

// newView takes a key that identifies the content.
func newView(cache *diskcache.Cache, key string, f format, list func(context.Context) (*content, error)) *view {
	v := &view{
		id: "view/" + digest(key, f.key()), format: f, cache: cache, list: list,
		listing: newLock(), workers: make(lock, runtime.GOMAXPROCS(0)),
	}
	v.key = v.id
	v.size.Store(-1)
	return v
}

func (v *view) ID() string { return v.id }

func (v *view) KnownSize() (int64, bool) {
	if v.size.Load() < 0 {
		if note, _ := v.cache.Metadata(v.key); len(note) == 8 {
			v.size.Store(int64(binary.BigEndian.Uint64(note)))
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
	l, err := v.prepare(ctx)
	if err != nil {
		return 0, err
	}
	if err := v.measure(ctx, l, math.MaxInt64); err != nil {
		return 0, err
	}
	size := l.find(math.MaxInt64).start
	v.setSize(size)
	return size, nil
}

func (v *view) Open(ctx context.Context) (served.Handle, error) {
	l, err := v.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return newHandle(v, l), nil
}

func (v *view) prepare(ctx context.Context) (*layout, error) {
	if l := v.layout.Load(); l != nil {
		return l, nil
	}
	if err := v.listing.acquire(ctx); err != nil {
		return nil, err
	}
	defer v.listing.release()
	if l := v.layout.Load(); l != nil {
		return l, nil
	}
	c, err := v.list(ctx)
	if err != nil {
		return nil, err
	}
	l, err := newLayout(v.key, newRenderer(c, v.format, v.cache))
	v.layout.Store(l)
	return l, err
}

// measure renders segments of unknown size, on all cores, until the layout covers offset or the
// whole view. It keeps their bytes for the reader that usually follows, but only while they fit in
// the cache: more would evict the first ones, which that reader wants first.
func (v *view) measure(ctx context.Context, l *layout, offset int64) error {
	var room atomic.Int64
	room.Store(v.cache.Limit() / 4 * 3)
	group, ctx := parallel.WithContext(ctx)
	group.SetLimit(cap(v.workers))
	for i := l.find(offset).segment; l.find(offset).end < 0; i++ {
		s, size, err := l.segment(ctx, i)
		if err == nil {
			err = ctx.Err()
		}
		if s == nil || err != nil {
			group.Go(func() error { return err })
			break
		}
		if size < 0 {
			group.Go(func() error { return v.measureSegment(ctx, l, s, &room) })
		}
	}
	if err := group.Wait(); err != nil && l.find(offset).end < 0 {
		return err
	}
	return nil
}

func (v *view) measureSegment(ctx context.Context, l *layout, s *segment, room *atomic.Int64) error {
	if room.Load() <= 0 {
		return v.count(ctx, l, s)
	}
	file, size, err := v.load(ctx, l, s)
	if err != nil {
		return err
	}
	room.Add(-size)
	return file.Close()
}

// load opens the bytes of a segment, rendering them unless they are cached.
func (v *view) load(ctx context.Context, l *layout, s *segment) (*os.File, int64, error) {
	file, size, err := v.fill(ctx, s.key, func(ctx context.Context, w io.Writer) error { return v.render(ctx, s, w) })
	if err != nil {
		return nil, 0, err
	}
	if err := l.setSize(s, size); err != nil {
		v.cache.Remove(s.key) // it may be the entry that is damaged
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// count learns the size of a segment without keeping its bytes. The size passes through a cache
// entry, so that callers share the work.
func (v *view) count(ctx context.Context, l *layout, s *segment) error {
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
	return l.setSize(s, size)
}

func (v *view) render(ctx context.Context, s *segment, w io.Writer) error {
	if err := v.workers.acquire(ctx); err != nil {
		return err
	}
	defer v.workers.release()
	if err := turns.acquire(ctx); err != nil {
		return err
	}
	endTurn := sync.OnceFunc(turns.release)
	defer endTurn()
	defer time.AfterFunc(longestTurn, endTurn).Stop()
	return s.render(ctx, w)
}

// loadHead opens the first limit bytes of the view, or all of a shorter one, and renders no more than that.
func (v *view) loadHead(ctx context.Context, l *layout, limit int64) (*os.File, int64, error) {
	file, size, err := v.fill(ctx, v.key+"/head/"+strconv.FormatInt(limit, 10), func(ctx context.Context, w io.Writer) error {
		head := &headWriter{w: w, room: limit}
		if err := l.renderInTurn(ctx, head); !head.full {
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
	w    io.Writer
	room int64
	full bool
}

func (h *headWriter) Write(p []byte) (int, error) {
	n, err := h.w.Write(p[:min(int64(len(p)), h.room)])
	if h.room -= int64(n); err == nil && h.room == 0 {
		h.full, err = true, io.ErrShortWrite
	}
	return n, err
}
