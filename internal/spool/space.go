package spool

import (
	"sync"
	"syscall"
)

// space counts bytes against the spool's limit.
type space struct {
	limit   int64
	measure func() int64 // the size of rejected/, which other mounts change too

	mu       sync.Mutex
	incoming int64
	rejected int64
	measured bool
}

func (s *space) take(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.measured || n > s.limit-s.incoming-s.rejected {
		s.rejected, s.measured = s.measure(), true
	}
	if n > s.limit-s.incoming-s.rejected {
		return false
	}
	s.incoming += n
	return true
}

// move accounts for bytes that came or went without asking.
func (s *space) move(incoming, rejected int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.incoming += incoming
	s.rejected += rejected
}

// reserve takes n bytes, cutting the linger of committed files short if that
// helps. No inbox may be locked.
func (s *Spool) reserve(n int64) error {
	if n <= 0 || s.space.take(n) {
		return nil
	}
	for _, in := range s.allInboxes() {
		in.dropCommitted()
	}
	if s.space.take(n) {
		return nil
	}
	return refusal(syscall.ENOSPC, "waiting and rejected files would pass the limit of %d bytes: "+
		"remove some from incoming/ or rejected/, or raise --spool-size", s.space.limit)
}
