package rowview

import (
	"bytes"
	"context"
	"errors"
	"sort"
	"sync"

	"github.com/deltafs/deltafs/internal/parallel"
)

var errChanged = errors.New("a data file no longer gives the rows that it gave before; if it was replaced, clear the cache directory")

// layout says where each segment of a view lies. It learns the segments, and then their
// offsets, from the front, as far as readers need them.
type layout struct {
	*renderer
	start []byte // what comes before the segments

	planning lock
	// These two are guarded by planning.
	unplanned []piece
	planAhead int

	mu       sync.Mutex // also guards the size of each segment
	segments []*segment
	planned  bool    // segments is complete
	offsets  []int64 // where each segment starts, up to the first of unknown size or the end
}

func newLayout(key string, r *renderer) (*layout, error) {
	var start bytes.Buffer
	if err := r.format.writeStart(&start, r.columns); err != nil {
		return nil, err
	}
	l := &layout{renderer: r, start: start.Bytes(), planning: newLock(), planAhead: 1, offsets: []int64{int64(start.Len())}}
	if r.format.isText() {
		l.unplanned = r.pieces
	} else {
		l.segments = []*segment{{key: key, size: -1, render: r.renderInTurn}}
	}
	l.planned = len(l.unplanned) == 0
	return l, nil
}

// segment returns segment i and its size if known, or nil if the view has fewer segments.
func (l *layout) segment(ctx context.Context, i int) (*segment, int64, error) {
	for {
		l.mu.Lock()
		if i < len(l.segments) {
			defer l.mu.Unlock()
			return l.segments[i], l.segments[i].size, nil
		}
		planned, have := l.planned, len(l.segments)
		l.mu.Unlock()
		if planned {
			return nil, 0, nil
		}
		if err := l.planMore(ctx, have); err != nil {
			return nil, 0, err
		}
	}
}

// planMore plans a few groups at once, unless another caller has added to the segments that this
// one knows of. It fails only if the first group does, so a bad file spoils nothing before it.
func (l *layout) planMore(ctx context.Context, have int) error {
	if err := l.planning.acquire(ctx); err != nil {
		return err
	}
	defer l.planning.release()
	if len(l.segments) > have {
		return nil
	}
	type plan struct {
		group    []piece
		segments []*segment
		err      error
	}
	var plans []*plan
	var wait sync.WaitGroup
	for rest := l.unplanned; len(rest) > 0 && len(plans) < l.planAhead; {
		p := &plan{group: rest[:groupLen(rest)]}
		plans, rest = append(plans, p), rest[len(p.group):]
		wait.Go(func() {
			defer parallel.Contain(&p.err)
			p.segments, p.err = l.plan(ctx, p.group)
		})
	}
	wait.Wait()
	l.planAhead = min(2*l.planAhead, openAhead)

	l.mu.Lock()
	defer l.mu.Unlock()
	for i, p := range plans {
		if p.err != nil && i == 0 {
			return p.err
		} else if p.err != nil {
			break
		}
		l.segments, l.unplanned = append(l.segments, p.segments...), l.unplanned[len(p.group):]
	}
	l.planned = len(l.unplanned) == 0
	l.extendOffsets()
	return nil
}

// setSize records the size of a rendered segment, which must agree with any size given out before.
func (l *layout) setSize(s *segment, size int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.size >= 0 && s.size != size {
		return errChanged
	}
	s.size = size
	l.extendOffsets()
	return nil
}

func (l *layout) extendOffsets() {
	for i := len(l.offsets) - 1; i < len(l.segments) && l.segments[i].size >= 0; i++ {
		l.offsets = append(l.offsets, l.offsets[i]+l.segments[i].size)
	}
}

// position is the segment that holds an offset, or else the first whose end is unknown.
type position struct {
	segment    int
	start, end int64 // end is -1 unless the segment holds the offset
	atEnd      bool  // there is no such segment, and start is the size of the view
}

// find takes an offset that is not within l.start.
func (l *layout) find(offset int64) position {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(len(l.offsets)-1, func(i int) bool { return l.offsets[i+1] > offset })
	if i+1 < len(l.offsets) {
		return position{segment: i, start: l.offsets[i], end: l.offsets[i+1]}
	}
	return position{segment: i, start: l.offsets[i], end: -1, atEnd: l.planned && i == len(l.segments)}
}

// lock is a mutex, or with more room a semaphore, whose wait a context can end.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) release() { <-l }
