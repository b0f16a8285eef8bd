package rowview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sort"
	"sync"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// keptViews is how many of the last extents keep their views. The others hold no snapshot.
const keptViews = 4

var errRetimed = errors.New("the log no longer gives the changes, or their times, that it gave before")

// Growing is the changes of a table from one version on, as a file that is only ever added to.
// Each run of commits is an ordinary view, which the cache holds. It is safe for concurrent use.
type Growing struct {
	growing  parallel.Semaphore // guards the follower's advances
	follower *follower

	mu      sync.Mutex
	table   *table.Table
	extents []extent
}

// extent is the place of a run that has any bytes.
type extent struct {
	first, last int64 // versions
	start, end  int64
	times       int64 // the sum of its commits' times, which touching the log can change
	view        *view // or nil, and then it is made again from the log
}

// NewGrowing returns an empty file, for a first version that the log has or the one after latest.
func NewGrowing(ctx context.Context, t *table.Table, latest *txlog.Snapshot, first int64, format string) (*Growing, error) {
	f, err := newFollower(ctx, t, latest, first, format)
	if err != nil {
		return nil, err
	}
	return &Growing{growing: make(parallel.Semaphore, 1), follower: f, table: t}, nil
}

// Size returns how far the file has grown.
func (g *Growing) Size() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.extents) == 0 {
		return 0
	}
	return g.extents[len(g.extents)-1].end
}

// Grow adds the commits up to latest, but may stop once the file has enough bytes.
func (g *Growing) Grow(ctx context.Context, t *table.Table, latest *txlog.Snapshot, enough int64) error {
	if err := g.growing.Acquire(ctx); err != nil {
		return err
	}
	defer g.growing.Release()
	if g.Size() >= enough {
		return nil
	}
	return g.follower.advance(ctx, t, latest, func(r run) error {
		v, start := g.viewOf(t, r), g.Size()
		size, err := v.Size(ctx)
		if err != nil || size == 0 {
			return err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.table, g.extents = t, append(g.extents, extent{r.first, r.last, start, start + size, r.times(), v})
		if old := len(g.extents) - 1 - keptViews; old >= 0 {
			g.extents[old].view = nil
		}
		if start+size >= enough {
			return errEnough
		}
		return nil
	})
}

func (r run) times() (sum int64) {
	for _, commit := range r.commits {
		sum += commit.stamp.micros
	}
	return sum
}

func (g *Growing) viewOf(t *table.Table, r run) *view {
	c, layout := g.follower.show(t, r)
	continues := r.first > g.follower.first
	key := digest(c.key, r.snap.Fingerprint(), r.first, r.last, r.times(), layout.key(), continues)
	v := newView(t.Cache, t.Limits(), key, layout, func(context.Context) (*content, error) { return c, nil })
	if len(c.pieces) == 0 && continues {
		v.size.Store(0)
	}
	return v
}

// find returns the extent that holds an offset.
func (g *Growing) find(off int64) (e extent, t *table.Table, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := sort.Search(len(g.extents), func(i int) bool { return g.extents[i].end > off }); i < len(g.extents) {
		return g.extents[i], g.table, true
	}
	return extent{}, nil, false
}

// open reads an extent, and makes sure that one made again has the bytes that it had.
func (g *Growing) open(ctx context.Context, t *table.Table, e extent) (served.Handle, error) {
	if e.view != nil {
		return e.view.Open(ctx)
	}
	r := run{first: e.first, last: e.last}
	err := eachChange(ctx, t, nil, e.first, e.last, func(commit commitChanges, snap *txlog.Snapshot, _ bool) error {
		r.commits, r.snap = append(r.commits, commit), snap
		return nil
	})
	if err != nil {
		return nil, err
	}
	v := g.viewOf(t, r)
	if size, err := v.Size(ctx); err != nil {
		return nil, err
	} else if size != e.end-e.start || r.times() != e.times {
		return nil, errRetimed
	}
	return v.Open(ctx)
}

// Open returns a handle whose end is wherever the file has grown to.
func (g *Growing) Open() served.Handle { return &growingHandle{file: g} }

// growingHandle keeps open the extent that it read last.
type growingHandle struct {
	file *Growing

	mu      sync.Mutex
	extent  extent
	current served.Handle
	closed  bool
}

func (h *growingHandle) Backing() *os.File { return nil }

func (h *growingHandle) ReadAt(ctx context.Context, p []byte, off int64) (n int, err error) {
	if off < 0 {
		return 0, fmt.Errorf("read at offset %d: %w", off, os.ErrInvalid)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for n < len(p) {
		if err := h.seek(ctx, off); err != nil {
			return n, err
		}
		part := p[n:][:min(int64(len(p)-n), h.extent.end-off)]
		more, err := h.current.ReadAt(ctx, part, off-h.extent.start)
		if n, off = n+more, off+int64(more); err == io.EOF && more < len(part) { //nolint:errorlint // only a file's own end is meant
			return n, errChanged
		} else if more < len(part) {
			return n, err
		}
	}
	return n, nil
}

// seek opens the extent that holds off, or gives io.EOF.
func (h *growingHandle) seek(ctx context.Context, off int64) error {
	if h.closed {
		return os.ErrClosed
	}
	if h.extent.start <= off && off < h.extent.end {
		return nil
	}
	e, t, ok := h.file.find(off)
	if !ok {
		return io.EOF
	}
	next, err := h.file.open(ctx, t, e)
	if err != nil {
		return fmt.Errorf("changes from version %d on: %w", e.first, err)
	}
	h.release()
	h.extent, h.current = e, next
	return nil
}

func (h *growingHandle) release() {
	if h.current != nil {
		_ = h.current.Close() // it was only read
	}
	h.extent, h.current = extent{}, nil
}

func (h *growingHandle) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.release()
	h.closed = true
	return nil
}
