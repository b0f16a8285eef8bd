package codec

import "sync"

// BlockSize is about how much an encoder gathers before it writes: enough to make a system call
// cheap, and little enough to stay in the processor's cache.
const BlockSize = 128 << 10

type block = [BlockSize + BlockSize/4]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// NewBlock returns an empty buffer with room for BlockSize and a usual row more.
func NewBlock() []byte { return blocks.Get().(*block)[:0] }

// FreeBlock takes back a buffer from NewBlock, unless it has grown.
func FreeBlock(b []byte) {
	if cap(b) == len(block{}) {
		blocks.Put((*block)(b[:cap(b)]))
	}
}
