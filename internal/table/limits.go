package table

import (
	"runtime"
	"sync"

	"github.com/deltafs/deltafs/internal/parallel"
)

// Limits bounds the work that the tables of one source do at once, and so its memory.
type Limits struct {
	// Memory is nil if there is no limit. Work takes its slot below before it reserves any.
	Memory *parallel.Budget
	// Renders has a slot for each core, since more renders of row views would only take more memory.
	Renders parallel.Semaphore
	// Corrections has few slots, since the correction of a large data file uses every core by itself.
	Corrections parallel.Semaphore
	// SizeIndex is held to update the sizes of row views in the cache, so that no update is lost.
	// Sizes that another source or process overwrites are only measured again.
	SizeIndex sync.Mutex
}

// NewLimits returns the limits that suit this machine.
func NewLimits() *Limits {
	cores := runtime.GOMAXPROCS(0)
	return &Limits{Renders: make(parallel.Semaphore, cores), Corrections: make(parallel.Semaphore, min(max(2, cores/2), 4))}
}

// Limits returns the limits that the table shares with the others of its source.
func (t *Table) Limits() *Limits { return t.source.Limits() }

// Limits returns the limits that the source's tables share.
func (s *Source) Limits() *Limits {
	s.limitsOnce.Do(func() { s.limits = NewLimits() })
	return s.limits
}
