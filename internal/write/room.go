package write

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
	// maxWaitingBytes is how many bytes of rows a Room keeps in memory.
	maxWaitingBytes = 24 << 20
	// segmentBytes is about how many bytes of rows are gathered at a time.
	segmentBytes = 1 << 20
)

// Room sorts rows into bins and keeps them, in memory and then in a temporary
// file, until each bin can be taken in one go.
type Room struct {
	cache   *diskcache.Cache
	limit   int
	held    *batch.Batch
	holders []*Bin // those with rows in held
	scratch *batch.Batch

	file *diskcache.Scratch
	size int64
}

// NewRoom returns a room whose temporary file lies in the cache's directory.
func NewRoom(cache *diskcache.Cache) *Room { return &Room{cache: cache, limit: maxWaitingBytes} }

// Bin is one group of rows in a Room. The zero value is empty.
type Bin struct {
	held     []int32   // its rows in memory
	segments []segment // its rows in the file
}

// segment is some rows of one bin in the temporary file.
type segment struct {
	offset int64
	size   int32
}

// gather returns some rows of b, valid until the room is next used.
func (r *Room) gather(b *batch.Batch, rows []int32) *batch.Batch {
	if r.scratch == nil {
		r.scratch = batch.New(b.Schema)
	}
	r.scratch.Reset()
	r.scratch.AppendRows(b, rows)
	return r.scratch
}

// Add keeps some rows of b in a bin. Every batch must have the same columns.
func (r *Room) Add(bin *Bin, b *batch.Batch, rows []int32) error {
	if r.held == nil {
		r.held = batch.New(b.Schema)
	}
	if len(bin.held) == 0 {
		r.holders = append(r.holders, bin)
	}
	for i := range rows {
		bin.held = append(bin.held, int32(r.held.Len+i))
	}
	r.held.AppendRows(b, rows)
	if r.held.MemorySize()+4*r.held.Len < r.limit {
		return nil
	}
	return r.spill()
}

// segmentRows returns how many held rows make a segment.
func (r *Room) segmentRows() int {
	return max(1, segmentBytes/(1+r.held.MemorySize()/max(1, r.held.Len)))
}

// spill moves the held rows to the file.
func (r *Room) spill() (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("setting rows aside in the cache directory: %w", err)
		}
	}()
	if r.file == nil {
		if r.file, err = r.cache.TempFile(); err != nil {
			return err
		}
	}
	out, step := bufio.NewWriterSize(r.file, segmentBytes), r.segmentRows()
	var plain, packed []byte
	for _, bin := range r.holders {
		for rows := range slices.Chunk(bin.held, step) {
			plain = dumpColumns(plain[:0], r.gather(r.held, rows).Columns)
			packed = s2.Encode(packed[:cap(packed)], plain)
			if _, err := out.Write(packed); err != nil {
				return err
			}
			bin.segments = append(bin.segments, segment{r.size, int32(len(packed))})
			r.size += int64(len(packed))
		}
		bin.held = nil
	}
	r.holders = r.holders[:0]
	r.held.Reset()
	return out.Flush()
}

// shrink gives back the room's memory if it has a file anyway.
func (r *Room) shrink() error {
	if r.file == nil {
		return nil
	}
	err := r.spill()
	r.held, r.scratch = batch.New(r.held.Schema), nil
	return err
}

// Replay empties a bin into visit, in the order that its rows came. Calls for
// different bins may run at once.
func (r *Room) Replay(bin *Bin, visit func(*batch.Batch) error) error {
	if len(bin.segments) == 0 && len(bin.held) == 0 {
		return nil
	}
	b := batch.New(r.held.Schema)
	var plain, packed []byte
	for _, at := range bin.segments {
		packed = slices.Grow(packed[:0], int(at.size))[:at.size]
		_, err := r.file.ReadAt(packed, at.offset)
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
	for rows := range slices.Chunk(bin.held, r.segmentRows()) {
		b.Reset()
		b.AppendRows(r.held, rows)
		if err := visit(b); err != nil {
			return err
		}
	}
	bin.segments, bin.held = nil, nil
	return nil
}

// Close frees the memory and the file.
func (r *Room) Close() {
	if r.file != nil {
		r.file.Close()
	}
	*r = Room{}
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
