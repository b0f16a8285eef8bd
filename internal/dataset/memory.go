package dataset

import (
	"slices"
	"sync"
)

const (
	// maxFacts bounds each of the two generations of remembered files.
	maxFacts  = 400_000
	maxShapes = 8
)

// Memory is what the datasets of one table have learnt, which outlasts any one
// version. The zero value is ready, and it is safe for concurrent use.
type Memory struct {
	mu         sync.Mutex
	facts, old map[fileKey]fact
	shapes     []*shape // served lately, oldest first
}

// fileKey is equal for two files only if their served bytes are.
type fileKey [16]byte

// fact is what a look at a data file showed.
type fact struct {
	size      int64
	corrected bool
}

func (m *Memory) fact(key fileKey) (fact, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, ok := m.facts[key]
	if !ok {
		f, ok = m.old[key]
	}
	return f, ok
}

func (m *Memory) setFact(key fileKey, f fact) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.facts == nil || len(m.facts) >= maxFacts {
		m.old, m.facts = m.facts, map[fileKey]fact{}
	}
	m.facts[key] = f
}

func (m *Memory) addShape(s *shape) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shapes = append(slices.DeleteFunc(m.shapes, func(old *shape) bool { return old.digest == s.digest }), s)
	if len(m.shapes) > maxShapes {
		m.shapes = slices.Delete(m.shapes, 0, 1)
	}
}

// relatedShapes returns s, then the other shapes served lately for the same
// table and options.
func (m *Memory) relatedShapes(s *shape) []*shape {
	m.mu.Lock()
	defer m.mu.Unlock()
	related := []*shape{s}
	for _, other := range m.shapes {
		if other.digest != s.digest && other.identity == s.identity && other.options == s.options {
			related = append(related, other)
		}
	}
	return related
}
