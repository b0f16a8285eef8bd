// Package spill sorts rows into buckets that may outgrow memory.
package spill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

const (
	// DefaultLimit is how many bytes of rows a store usually keeps in memory.
	DefaultLimit = 24 << 20
	// segmentBytes is about how many bytes of rows are gathered at a time.
	segmentBytes = 1 << 20
)

// Store keeps rows, in memory and then in a temporary file, until each bucket
// can be read back in one go.
type Store struct {
	cache   *diskcache.Cache
	limit   int
	held    *batch.Batch
	holders []*Bucket // those with rows in held
	scratch *batch.Batch

	file *diskcache.Scratch
	size int64
}

// New returns a store that keeps up to limit bytes in memory, and the rest in the cache's directory.
func New(cache *diskcache.Cache, limit int) *Store { return &Store{cache: cache, limit: limit} }

// Bucket is one group of rows in a Store. The zero value is empty.
type Bucket struct {
	held     []int32   // its rows in memory
	segments []segment // its rows in the file
}

// segment is some rows of one bucket in the temporary file.
type segment struct {
	offset int64
	size   int32
}

// Gather returns some rows of b, valid until the store is next used.
func (s *Store) Gather(b *batch.Batch, rows []int32) *batch.Batch {
	if s.scratch == nil {
		s.scratch = batch.New(b.Schema)
	}
	s.scratch.Reset()
	s.scratch.AppendRows(b, rows)
	return s.scratch
}

// Add keeps some rows of b in a bucket. Every batch must have the same columns.
func (s *Store) Add(bucket *Bucket, b *batch.Batch, rows []int32) error {
	if s.held == nil {
		s.held = batch.New(b.Schema)
	}
	if len(bucket.held) == 0 {
		s.holders = append(s.holders, bucket)
	}
	for i := range rows {
		bucket.held = append(bucket.held, int32(s.held.Len+i))
	}
	s.held.AppendRows(b, rows)
	if s.held.MemorySize()+4*s.held.Len < s.limit {
		return nil
	}
	return s.spill()
}

// segmentRows returns how many held rows make a segment.
func (s *Store) segmentRows() int {
	return max(1, segmentBytes/(1+s.held.MemorySize()/max(1, s.held.Len)))
}

// spill moves the held rows to the file.
func (s *Store) spill() (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("setting rows aside in the cache directory: %w", err)
		}
	}()
	if s.file == nil {
		if s.file, err = s.cache.TempFile(); err != nil {
			return err
		}
	}
	out, step := bufio.NewWriterSize(s.file, segmentBytes), s.segmentRows()
	var plain, packed []byte
	for _, bucket := range s.holders {
		for rows := range slices.Chunk(bucket.held, step) {
			plain = dumpColumns(plain[:0], s.Gather(s.held, rows).Columns)
			packed = s2.Encode(packed[:cap(packed)], plain)
			if _, err := out.Write(packed); err != nil {
				return err
			}
			bucket.segments = append(bucket.segments, segment{s.size, int32(len(packed))})
			s.size += int64(len(packed))
		}
		bucket.held = nil
	}
	s.holders = s.holders[:0]
	s.held.Reset()
	return out.Flush()
}

// Shrink gives back the store's memory if it has a file anyway.
func (s *Store) Shrink() error {
	if s.file == nil {
		return nil
	}
	err := s.spill()
	s.held, s.scratch = batch.New(s.held.Schema), nil
	return err
}

// Replay empties a bucket into visit, in the order that its rows came. Calls for
// different buckets may run at once.
func (s *Store) Replay(bucket *Bucket, visit func(*batch.Batch) error) error {
	if len(bucket.segments) == 0 && len(bucket.held) == 0 {
		return nil
	}
	b := batch.New(s.held.Schema)
	var plain, packed []byte
	for _, at := range bucket.segments {
		packed = slices.Grow(packed[:0], int(at.size))[:at.size]
		_, err := s.file.ReadAt(packed, at.offset)
		if err == nil {
			plain, err = s2.Decode(plain[:cap(plain)], packed)
		}
		if err != nil {
			return fmt.Errorf("reading rows back from the cache directory: %w", err)
		}
		restoreColumns(b.Columns, plain)
		b.Len = b.Columns[0].Len
		if err := visit(b); err != nil {
			return err
		}
	}
	for rows := range slices.Chunk(bucket.held, s.segmentRows()) {
		b.Reset()
		b.AppendRows(s.held, rows)
		if err := visit(b); err != nil {
			return err
		}
	}
	bucket.segments, bucket.held = nil, nil
	return nil
}

// Close frees the memory and the file.
func (s *Store) Close() {
	if s.file != nil {
		s.file.Close()
	}
	*s = Store{}
}

// dumpColumns appends the columns as they lie in memory. Only this process reads them back.
func dumpColumns(dst []byte, columns []*batch.Column) []byte {
	for _, c := range columns {
		dst = binary.AppendUvarint(dst, uint64(c.Len))
		dst = dump(dump(dump(dump(dst, c.Nulls), c.Bools), c.Ints), c.Floats)
		dst = dump(dump(dump(dst, c.Wides), c.Offsets), c.Bytes)
		dst = dumpColumns(dst, c.Children)
	}
	return dst
}

// restoreColumns undoes dumpColumns, and returns the rest of src.
func restoreColumns(columns []*batch.Column, src []byte) []byte {
	for _, c := range columns {
		length, n := binary.Uvarint(src)
		c.Len, src = int(length), src[n:]
		src = restore(&c.Floats, restore(&c.Ints, restore(&c.Bools, restore(&c.Nulls, src))))
		src = restore(&c.Bytes, restore(&c.Offsets, restore(&c.Wides, src)))
		src = restoreColumns(c.Children, src)
	}
	return src
}

// plainValue lists the element types of a column's slices, none of which holds a pointer.
type plainValue interface {
	bool | byte | int32 | int64 | float64 | batch.Int128
}

func dump[T plainValue](dst []byte, values []T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(values))), memoryOf(values)...)
}

func restore[T plainValue](values *[]T, src []byte) []byte {
	count, n := binary.Uvarint(src)
	*values = slices.Grow((*values)[:0], int(count))[:count]
	return src[n+copy(memoryOf(*values), src[n:]):]
}

func memoryOf[T plainValue](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}
