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
	maxBatchBytes      = 256 << 20 // reached only by huge rows, since batches end at targetBatchBytes
)

// pageMemory returns the limit on the pages and dictionaries that one Reader holds.
// A file of many columns needs a page of each, so the limit grows with the file's size.
func pageMemory(fileSize int64) int {
	const least, most = 384 << 20, 4 << 30
	return int(min(least+4*min(fileSize, most), most))
}

// A dropped file has tighter limits, since a few kilobytes of Parquet can stand for
// terabytes. They grow with its size.
const (
	maxDroppedRowBytes = 32 << 20

	droppedPageBytes = 64 << 20
	droppedPageRatio = 250

	droppedValueBytes = 1 << 30
	droppedValueRatio = 10_000
)

// limitAsDropped tightens a prepared reader's budgets.
func (r *Reader) limitAsDropped() {
	r.dropped = true
	r.pages.limit = int(min(int64(r.pages.limit), droppedPageBytes+droppedPageRatio*r.file.size))
	// A large row may follow a batch's worth of others.
	r.rows.limit = min(r.rows.limit, maxDroppedRowBytes+2*targetBatchBytes+len(r.variable)*minColumnBytes)
}

// countExpansion charges a batch to the file, whose readers share one limit. Nulls count too.
func (r *Reader) countExpansion(rows int) error {
	limit := droppedValueBytes + droppedValueRatio*r.file.size
	if r.dropped && r.file.expanded.Add(int64(r.rows.used+rows*(8+len(r.leaves)))) > limit {
		return tooLarge("its values come to more than the limit for its size, %d MiB; if that much is meant, split it", limit>>20)
	}
	return nil
}

// budget counts memory that the columns of one Reader hold. A nil budget has no limit.
type budget struct {
	used, limit int
	subject     string
	// grown, if set, is called when reserved has been raised to cover used.
	grown    func() error
	reserved int
}

func (b *budget) charge(n int) error {
	if b == nil {
		return nil
	}
	if n > b.limit-b.used {
		return tooLarge("its %s need more than %d MiB of memory at once", b.subject, b.limit>>20)
	}
	if b.used += n; b.used <= b.reserved || b.grown == nil {
		return nil
	}
	b.reserved = b.used + b.used/16
	return b.grown()
}

func (b *budget) refund(n int) {
	if b != nil {
		b.used -= n
	}
}

// bufferPadding is the capacity that a buffer has past its length, which lets
// bit unpacking load whole words.
const bufferPadding = 64

// Buffers between these sizes are pooled, in four classes for each power of two.
const (
	minPooledBytes = 1 << 10
	maxPooledBits  = 22
)

var bufferPools [4*maxPooledBits + 4]sync.Pool

// bufferClass rounds n up to the size of its class, and returns that class's pool if it has one.
func bufferClass(n int) (size int, pool *sync.Pool) {
	if n > 1<<maxPooledBits {
		return n, nil
	}
	last := uint(max(n, minPooledBytes) - 1)
	shift := bits.Len(last) - 3
	return int(last>>shift+1) << shift, &bufferPools[4*shift+int(last>>shift)]
}

// buffer is scratch memory that is charged to a budget and drawn from a pool.
type buffer struct{ data *[]byte }

// take returns n bytes of undefined content, valid until the next call.
func (b *buffer) take(n int, from *budget) ([]byte, error) {
	if n < 0 || n > maxPageBytes+maxPageHeaderBytes {
		return nil, tooLarge("a page holds more than %d MiB", maxPageBytes>>20)
	}
	if b.data != nil && len(*b.data) >= n {
		return (*b.data)[:n], nil
	}
	b.release(from)
	size, pool := bufferClass(n)
	if err := from.charge(size); err != nil {
		return nil, err
	}
	if pool != nil {
		b.data, _ = pool.Get().(*[]byte)
	}
	if b.data == nil {
		b.data = new(make([]byte, size, size+bufferPadding))
	}
	return (*b.data)[:n], nil
}

// release gives the memory back.
func (b *buffer) release(to *budget) {
	if b.data == nil {
		return
	}
	size, pool := bufferClass(len(*b.data))
	to.refund(size)
	if pool != nil {
		pool.Put(b.data)
	}
	b.data = nil
}

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrTooLarge, fmt.Sprintf(format, args...))
}
