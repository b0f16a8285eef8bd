package rowview

import (
	"context"
	"io"
	"os"
	"sync"
)

// loadFunc opens an entry, and says how many of its bytes are the view's.
type loadFunc func(context.Context) (*os.File, int64, error)

// pins holds the cache entries that one handle used last, or will use next. An open entry stays
// readable when it is evicted, so a reader makes progress however small the cache is. A load
// belongs to the handle and not to a read, so an interrupted read loses nothing.
type pins struct {
	limit int
	loads sync.WaitGroup

	mu     sync.Mutex
	byID   map[int]*pin
	clock  int64
	closed bool
}

type pin struct {
	cancel context.CancelFunc
	loaded chan struct{}
	// These are guarded by pins.mu.
	file     *os.File
	size     int64
	err      error
	users    int // the set, the load and each read
	lastUsed int64
}

func newPins(limit int) *pins { return &pins{limit: limit, byID: map[int]*pin{}} }

// prefetch starts to load an entry, unless that was tried already.
func (s *pins) prefetch(id int, load loadFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.get(id, load)
	}
}

// readAt reads from an entry once it is loaded. It tries again one that failed earlier.
func (s *pins) readAt(ctx context.Context, id int, dst []byte, off int64, load loadFunc) (int, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return 0, os.ErrClosed
	}
	if p := s.byID[id]; p != nil && p.err != nil {
		s.drop(id)
	}
	p := s.get(id, load)
	p.users++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		p.release()
	}()
	select {
	case <-p.loaded:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if p.err != nil || len(dst) == 0 {
		return 0, p.err
	}
	return io.NewSectionReader(p.file, 0, p.size).ReadAt(dst, off)
}

func (s *pins) get(id int, load loadFunc) *pin {
	p := s.byID[id]
	if p == nil {
		s.makeRoom()
		p = s.start(load)
		s.byID[id] = p
	}
	s.clock++
	p.lastUsed = s.clock
	return p
}

func (s *pins) start(load loadFunc) *pin {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pin{cancel: cancel, loaded: make(chan struct{}), users: 2}
	s.loads.Go(func() {
		file, size, err := load(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		p.file, p.size, p.err = file, size, err
		close(p.loaded)
		p.release()
	})
	return p
}

// makeRoom drops the entries unused for longest, but none that a read is waiting for.
func (s *pins) makeRoom() {
	for len(s.byID) >= s.limit {
		var oldest *pin
		var oldestID int
		for id, p := range s.byID {
			if !p.inUse() && (oldest == nil || p.lastUsed < oldest.lastUsed) {
				oldest, oldestID = p, id
			}
		}
		if oldest == nil {
			return
		}
		s.drop(oldestID)
	}
}

func (s *pins) drop(id int) {
	p := s.byID[id]
	delete(s.byID, id)
	p.cancel()
	p.release()
}

func (s *pins) close() {
	s.mu.Lock()
	s.closed = true
	for id := range s.byID {
		s.drop(id)
	}
	s.mu.Unlock()
	s.loads.Wait()
}

// inUse reports whether a read is under way.
func (p *pin) inUse() bool {
	select {
	case <-p.loaded:
		return p.users > 1
	default:
		return p.users > 2
	}
}

func (p *pin) release() {
	if p.users--; p.users == 0 && p.file != nil {
		_ = p.file.Close() // it was only read
	}
}
