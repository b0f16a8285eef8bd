// Package slab allocates many small values as a few larger blocks, which costs
// the allocator and the collector far less. A block lives as long as any value
// in it, so blocks start small and stay modest.
package slab

import "strings"

const (
	maxValues    = 64
	maxTextBytes = 4 << 10
)

// Values hands out zeroed values. The zero Values is ready to use.
type Values[T any] struct {
	free []T
	made int
}

// New returns a pointer to a zero T.
func (v *Values[T]) New() *T {
	if len(v.free) == 0 {
		v.free = make([]T, min(v.made+1, maxValues))
	}
	value := &v.free[0]
	v.free, v.made = v.free[1:], v.made+1
	return value
}

// Texts hands out strings. The zero Texts is ready to use.
type Texts struct {
	block strings.Builder
	made  int
}

// New returns a copy of text.
func (t *Texts) New(text []byte) string {
	if len(text) == 0 || len(text) > maxTextBytes/8 {
		return string(text)
	}
	if t.block.Cap()-t.block.Len() < len(text) {
		t.block.Reset()
		t.block.Grow(min(t.made+len(text), maxTextBytes))
	}
	start := t.block.Len()
	t.block.Write(text)
	t.made += len(text)
	return t.block.String()[start:]
}
