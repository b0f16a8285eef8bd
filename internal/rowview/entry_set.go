package rowview

import (
	"context"
	"io"
	"os"
	"sync"
)

// loadFunc opens an entry, and says how many of its bytes are the view's.
type loadFunc func(context.Context) (*os.File, int64, error)

// entrySet holds the cache entries that one handle used last, or will use next. An open entry stays
// readable when it is evicted, so a reader makes progress however small the cache is. A load
// belongs to the handle and not to a read, so an interrupted read loses nothing.
type entrySet struct {
	limit int
	loads sync.WaitGroup

	mu     sync.Mutex
	byID   map[int]*heldEntry
	clock  int64
	closed bool
}

type heldEntry struct {
	cancel context.CancelFunc
	loaded chan struct{}
	// These are guarded by entrySet.mu.
	file     *os.File
	size     int64
	err      error
	users    int // the set, the load and each read
	lastUsed int64
}

func newEntrySet(limit int) *entrySet { return &entrySet{limit: limit, byID: map[int]*heldEntry{}} }

// prefetch starts to load an entry, unless that was tried already.
func (s *entrySet) prefetch(id int, load loadFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.get(id, load)
	}
}

// readAt reads from an entry once it is loaded. It tries again one that failed earlier.
func (s *entrySet) readAt(ctx context.Context, id int, dst []byte, off int64, load loadFunc) (int, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return 0, os.ErrClosed
	}
	if e := s.byID[id]; e != nil && e.err != nil {
		s.drop(id)
	}
	e := s.get(id, load)
	e.users++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		e.release()
	}()
	select {
	case <-e.loaded:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if e.err != nil || len(dst) == 0 {
		return 0, e.err
	}
	return io.NewSectionReader(e.file, 0, e.size).ReadAt(dst, off)
}

func (s *entrySet) get(id int, load loadFunc) *heldEntry {
	e := s.byID[id]
	if e == nil {
		s.evict()
		e = s.start(load)
		s.byID[id] = e
	}
	s.clock++
	e.lastUsed = s.clock
	return e
}

func (s *entrySet) start(load loadFunc) *heldEntry {
	ctx, cancel := context.WithCancel(context.Background())
	e := &heldEntry{cancel: cancel, loaded: make(chan struct{}), users: 2}
	s.loads.Go(func() {
		file, size, err := load(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		e.file, e.size, e.err = file, size, err
		close(e.loaded)
		e.release()
	})
	return e
}

// evict drops the entries unused for longest, but none that a read is waiting for.
func (s *entrySet) evict() {
	for len(s.byID) >= s.limit {
		var oldest *heldEntry
		var oldestID int
		for id, e := range s.byID {
			if !e.inUse() && (oldest == nil || e.lastUsed < oldest.lastUsed) {
				oldest, oldestID = e, id
			}
		}
		if oldest == nil {
			return
		}
		s.drop(oldestID)
	}
}

func (s *entrySet) drop(id int) {
	e := s.byID[id]
	delete(s.byID, id)
	e.cancel()
	e.release()
}

func (s *entrySet) close() {
	s.mu.Lock()
	s.closed = true
	for id := range s.byID {
		s.drop(id)
	}
	s.mu.Unlock()
	s.loads.Wait()
}

// inUse reports whether a read is under way.
func (e *heldEntry) inUse() bool {
	select {
	case <-e.loaded:
		return e.users > 1
	default:
		return e.users > 2
	}
}

func (e *heldEntry) release() {
	if e.users--; e.users == 0 && e.file != nil {
		_ = e.file.Close() // it was only read
	}
}
