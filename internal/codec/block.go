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

// ShortText is how many bytes CopyShort moves.
const ShortText = 48

// CopyShort copies ShortText bytes. For shorter text, whose excess the caller then
// overwrites, that is several times faster than a call to copy.
func CopyShort(dst, src []byte) {
	to, from := (*[ShortText]byte)(dst), (*[ShortText]byte)(src)
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
}
