package parquetio

import (
	"fmt"
	"math/bits"
	"sync"
)

// Limits on what a file may ask of its reader.
const (
	maxFooterBytes     = 64 << 20
	maxFooterChunks    = 400_000   // columns times row groups
	maxFooterItems     = 3_000_000 // entries of all the footer's lists
	maxSchemaElements  = 200_000
	maxThriftDepth     = 32
	maxSchemaDepth     = 256
	maxFileRows        = 1 << 33
	maxPageHeaderBytes = 16 << 20
	maxPageBytes       = 256 << 20
	maxReaderBytes     = 512 << 20 // the pages and dictionaries that one Reader holds
	maxBatchBytes      = 256 << 20 // reached only by huge rows, since batches end at targetBatchBytes
)

// budget counts memory that the columns of one Reader hold. A nil budget has no limit.
type budget struct {
	used, limit int
	subject     string
}

func (b *budget) charge(n int) error {
	if b == nil {
		return nil
	}
	if n > b.limit-b.used {
		return tooLarge("its %s need more than %d MiB of memory at once", b.subject, b.limit>>20)
	}
	b.used += n
	return nil
}

func (b *budget) refund(n int) {
	if b != nil {
		b.used -= n
	}
}

// bufferPadding is the capacity that a buffer has past its length, which lets
// bit unpacking load whole words.
const bufferPadding = 64

// Buffers are pooled by size, in powers of two between these.
const (
	minPooledBits = 10
	maxPooledBits = 22
)

var bufferPools [maxPooledBits + 1]sync.Pool

// buffer is scratch memory that is charged to a budget and drawn from a pool.
type buffer struct{ data *[]byte }

// take returns n bytes of undefined content, valid until the next call.
func (b *buffer) take(n int, from *budget) ([]byte, error) {
	if n < 0 || n > maxPageBytes+maxPageHeaderBytes {
		return nil, tooLarge("a page holds more than %d MiB", maxPageBytes>>20)
	}
	size := n + bufferPadding
	if b.data != nil && len(*b.data) >= size {
		return (*b.data)[:n], nil
	}
	b.release(from)
	class := max(bits.Len(uint(n-min(n, 1))), minPooledBits)
	if class <= maxPooledBits {
		size = pooledSize(class)
	}
	if err := from.charge(size); err != nil {
		return nil, err
	}
	if class <= maxPooledBits {
		b.data, _ = bufferPools[class].Get().(*[]byte)
	}
	if b.data == nil {
		b.data = new(make([]byte, size))
	}
	return (*b.data)[:n], nil
}

func pooledSize(class int) int { return 1<<class + bufferPadding }

// release gives the memory back.
func (b *buffer) release(to *budget) {
	if b.data == nil {
		return
	}
	size := len(*b.data)
	to.refund(size)
	if size <= pooledSize(maxPooledBits) {
		bufferPools[bits.Len(uint(size-bufferPadding-1))].Put(b.data)
	}
	b.data = nil
}

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrTooLarge, fmt.Sprintf(format, args...))
}
