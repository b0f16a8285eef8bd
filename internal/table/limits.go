package table

import (
	"runtime"
	"sync"

	"github.com/deltafs/deltafs/internal/parallel"
)

// Limits bounds the work that the tables of one source do at once, and so its memory.
type Limits struct {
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
func (t *Table) Limits() *Limits {
	t.source.limitsOnce.Do(func() { t.source.limits = NewLimits() })
	return t.source.limits
}
