package parquetio

import (
	"io"
	"slices"
	"sync"
)

// heldBlock is the unit in which a large chunk's pages wait. Blocks are used again, so
// a long write makes little garbage and touches little new memory.
type heldBlock = [128 << 10]byte

var heldBlocks = sync.Pool{New: func() any { return new(heldBlock) }}

// heldBytes is a queue of encoded bytes that are yet to be written.
type heldBytes struct {
	pieces [][]byte
	size   int
}

// add copies parts to the end.
func (h *heldBytes) add(parts ...[]byte) {
	for _, part := range parts {
		h.size += len(part)
	}
	if h.size < len(heldBlock{}) { // a block for each of many small columns would be mostly empty
		h.pieces = append(h.pieces, slices.Concat(parts...))
		return
	}
	for _, part := range parts {
		for len(part) > 0 {
			if n := len(h.pieces); n == 0 || len(h.pieces[n-1]) == cap(h.pieces[n-1]) {
				h.pieces = append(h.pieces, heldBlocks.Get().(*heldBlock)[:0])
			}
			last := &h.pieces[len(h.pieces)-1]
			n := min(len(part), cap(*last)-len(*last))
			*last, part = append(*last, part[:n]...), part[n:]
		}
	}
}

// take moves all of other to the end.
func (h *heldBytes) take(other *heldBytes) {
	h.pieces, h.size = append(h.pieces, other.pieces...), h.size+other.size
	*other = heldBytes{}
}

// drain writes from the start until at most keep bytes are left.
func (h *heldBytes) drain(w io.Writer, keep int) error {
	for h.size > max(keep, 0) {
		piece := h.pieces[0]
		if _, err := w.Write(piece); err != nil {
			return err
		}
		h.pieces[0] = nil
		h.pieces, h.size = h.pieces[1:], h.size-len(piece)
		if cap(piece) == len(heldBlock{}) {
			heldBlocks.Put((*heldBlock)(piece[:cap(piece)]))
		}
	}
	return nil
}
