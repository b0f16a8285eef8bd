package rowview

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/deltafs/deltafs/internal/served"
)

const (
	// nearby is how far from the last read the next may be and still count as sequential.
	// The kernel sends several reads at once, which arrive in any order.
	nearby = 4 << 20
	// streakBytes of sequential reading start the read-ahead.
	streakBytes = 256 << 10
	// maxReadAhead is how many segments are rendered ahead of one reader, which seldom keeps up with more.
	maxReadAhead = 4
)

// headSizes are the steps in which the start of a view is rendered for a reader that may want no more.
var headSizes = []int64{16 << 10, 128 << 10, 1 << 20}

var _ served.Handle = (*handle)(nil)

// handle reads a view, through a few segments that it keeps open.
type handle struct {
	view     *view
	segments *segmentMap
	entries  *entrySet
	heads    []int64
	// startCached reports whether the first segment could be read without rendering it.
	startCached func() bool

	mu     sync.Mutex
	next   int64 // the end of the last read
	streak int64 // bytes read sequentially
}

func newHandle(v *view, m *segmentMap) *handle {
	h := &handle{view: v, segments: m, entries: newEntrySet(2 * (maxReadAhead + 1)), heads: headSizes}
	if m.layout.isText() && len(m.pieces) > 0 && m.pieces[0].weight() <= smallWeight {
		h.heads = headSizes[:1] // segments of small pieces come quickly too, and later versions reuse them
	}
	h.startCached = sync.OnceValue(func() bool {
		m.mu.Lock()
		segments := m.segments
		m.mu.Unlock()
		if len(segments) == 0 {
			return false
		}
		file, ok := v.cache.Get(segments[0].key)
		return ok && file.Close() == nil
	})
	return h
}

func (h *handle) Backing() *os.File { return nil }

// Close stops the read-ahead, and waits for it.
func (h *handle) Close() error {
	h.entries.close()
	return nil
}

func (h *handle) ReadAt(ctx context.Context, p []byte, off int64) (n int, err error) {
	if off < 0 {
		return 0, fmt.Errorf("read at offset %d: %w", off, os.ErrInvalid)
	}
	if size := h.view.size.Load(); size >= 0 && off >= size {
		return 0, io.EOF
	}
	sequential := h.noteRead(off, len(p))
	for step, limit := range h.heads {
		if off <= limit-int64(len(p)) && !h.startCached() {
			return h.entries.readAt(ctx, -1-step, p, off, func(ctx context.Context) (*os.File, int64, error) {
				return h.view.loadHead(ctx, h.segments, limit)
			})
		}
	}
	if header := h.segments.header; off < int64(len(header)) {
		n = copy(p, header[off:])
	}
	for n < len(p) && err == nil {
		var more int
		more, err = h.readSegment(ctx, p[n:], off+int64(n), sequential)
		n += more
	}
	return n, err
}

func (h *handle) noteRead(off int64, length int) (sequential bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if off < h.next-nearby || off > h.next+nearby {
		h.streak = 0
	}
	sequential = h.streak >= streakBytes
	h.next, h.streak = off+int64(length), h.streak+int64(length)
	return sequential
}

// readSegment reads from the segment that holds off. If that is not yet known, it reads nothing
// but learns more of the segment map.
func (h *handle) readSegment(ctx context.Context, p []byte, off int64, sequential bool) (int, error) {
	at := h.segments.find(off)
	switch {
	case at.atEnd:
		h.view.setSize(at.start)
		return 0, io.EOF
	case at.end < 0 && off-at.start > nearby:
		return 0, h.view.measure(ctx, h.segments, off)
	case at.end < 0:
		if s, size, err := h.segments.segment(ctx, at.segment); s == nil || size >= 0 {
			return 0, err
		}
		p = nil // loading the segment gives its size
	default:
		p = p[:min(int64(len(p)), at.end-off)]
	}
	if sequential {
		for i := range min(cap(h.view.workers), maxReadAhead) + 1 {
			h.entries.prefetch(at.segment+i, h.loader(at.segment+i))
		}
	}
	n, err := h.entries.readAt(ctx, at.segment, p, off-at.start, h.loader(at.segment))
	if err == io.EOF { //nolint:errorlint // only a file's own end is meant
		err = fmt.Errorf("a cache entry was cut short: %w", io.ErrUnexpectedEOF)
	}
	return n, err
}

func (h *handle) loader(i int) loadFunc {
	return func(ctx context.Context) (*os.File, int64, error) {
		s, _, err := h.segments.segment(ctx, i)
		if s == nil {
			return nil, 0, err
		}
		return h.view.load(ctx, h.segments, s)
	}
}
