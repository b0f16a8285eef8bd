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

// segmentMap says where each segment of a view lies. It learns the segments, and then their
// offsets, from the front, as far as readers need them.
type segmentMap struct {
	*renderer
	header []byte // what comes before the segments

	planning parallel.Semaphore
	// These two are guarded by planning.
	unplanned []piece
	planAhead int

	mu       sync.Mutex // also guards the size of each segment
	segments []*segment
	planned  bool    // segments is complete
	offsets  []int64 // where each segment starts, up to the first of unknown size or the end
}

func newSegmentMap(key string, r *renderer) (*segmentMap, error) {
	var header bytes.Buffer
	if err := r.layout.writeHeader(&header, r.columns); err != nil {
		return nil, err
	}
	m := &segmentMap{renderer: r, header: header.Bytes(), planning: make(parallel.Semaphore, 1), planAhead: 1, offsets: []int64{int64(header.Len())}}
	if r.layout.isText() {
		m.unplanned = r.pieces
	} else {
		m.segments = []*segment{{key: key, size: -1, render: r.renderSerially}}
	}
	m.planned = len(m.unplanned) == 0
	return m, nil
}

// segment returns segment i and its size if known, or nil if the view has fewer segments.
func (m *segmentMap) segment(ctx context.Context, i int) (*segment, int64, error) {
	for {
		m.mu.Lock()
		if i < len(m.segments) {
			defer m.mu.Unlock()
			return m.segments[i], m.segments[i].size, nil
		}
		planned, have := m.planned, len(m.segments)
		m.mu.Unlock()
		if planned {
			return nil, 0, nil
		}
		if err := m.planMore(ctx, have); err != nil {
			return nil, 0, err
		}
	}
}

// planMore plans a few groups at once, unless another caller has added to the segments that this
// one knows of. It fails only if the first group does, so a bad file spoils nothing before it.
func (m *segmentMap) planMore(ctx context.Context, have int) error {
	if err := m.planning.Acquire(ctx); err != nil {
		return err
	}
	defer m.planning.Release()
	if len(m.segments) > have {
		return nil
	}
	var groups [][]piece
	for rest := m.unplanned; len(rest) > 0 && len(groups) < m.planAhead; {
		n := groupLen(rest)
		groups, rest = append(groups, rest[:n]), rest[n:]
	}
	m.planAhead = min(2*m.planAhead, openAhead)
	ctx, end := m.memory.Start(ctx)
	defer end()
	progressed := false
	err := parallel.InOrder(ctx, len(groups), len(groups), func(ctx context.Context, i int) ([]*segment, error) {
		return m.plan(ctx, groups[i])
	}, func(i int, segments []*segment) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.segments, m.unplanned = append(m.segments, segments...), m.unplanned[len(groups[i]):]
		m.planned, progressed = len(m.unplanned) == 0, true
		m.extendOffsets()
		return nil
	})
	if progressed {
		return nil
	}
	return err
}

// setSize records the size of a rendered segment, which must agree with any size given out before.
func (m *segmentMap) setSize(s *segment, size int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.size >= 0 && s.size != size {
		return errChanged
	}
	s.size = size
	m.extendOffsets()
	return nil
}

func (m *segmentMap) extendOffsets() {
	for i := len(m.offsets) - 1; i < len(m.segments) && m.segments[i].size >= 0; i++ {
		m.offsets = append(m.offsets, m.offsets[i]+m.segments[i].size)
	}
}

// position is the segment that holds an offset, or else the first whose end is unknown.
type position struct {
	segment    int
	start, end int64 // end is -1 unless the segment holds the offset
	atEnd      bool  // there is no such segment, and start is the size of the view
}

// find takes an offset that is not within m.header.
func (m *segmentMap) find(offset int64) position {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := sort.Search(len(m.offsets)-1, func(i int) bool { return m.offsets[i+1] > offset })
	if i+1 < len(m.offsets) {
		return position{segment: i, start: m.offsets[i], end: m.offsets[i+1]}
	}
	return position{segment: i, start: m.offsets[i], end: -1, atEnd: m.planned && i == len(m.segments)}
}
