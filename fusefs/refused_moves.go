package fusefs

import (
	"sync"
	"time"
)

// refusedMoves lets mv report why a rename was refused. After a failure mv looks
// at the source again, and if that has gone to rejected/, it says only that
// there is no such file. So the next lookup by the same caller still finds it.
type refusedMoves struct{ sources sync.Map }

type moveKey struct {
	dir  uint64
	name string
	pid  uint32
}

func (m *refusedMoves) add(key moveKey, source entry) {
	m.sources.Store(key, source)
	time.AfterFunc(time.Second, func() { m.sources.Delete(key) })
}

func (m *refusedMoves) take(key moveKey) (entry, bool) {
	if _, ok := m.sources.Load(key); !ok { // unlike LoadAndDelete, this never locks
		return entry{}, false
	}
	source, _ := m.sources.LoadAndDelete(key)
	e, ok := source.(entry)
	return e, ok
}
