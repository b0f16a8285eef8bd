package write

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

const (
	// maxWaitingBytes is how many bytes of rows wait in memory for their partition's turn.
	maxWaitingBytes = 24 << 20
	// segmentBytes is about how many bytes of rows are gathered at a time.
	segmentBytes = 1 << 20
)

// waitingRoom keeps the rows of many partitions until each can be written in one go.
type waitingRoom struct {
	cache   *diskcache.Cache
	limit   int
	held    *batch.Batch
	holders []*series // those with rows in held
	scratch *batch.Batch

	file *os.File
	size int64
}

// segment is some rows of one partition in the temporary file.
type segment struct {
	offset int64
	size   int32
}

// gather returns some rows of b, valid until the room is next used.
func (w *waitingRoom) gather(b *batch.Batch, rows []int32) *batch.Batch {
	if w.scratch == nil {
		w.scratch = batch.New(b.Schema)
	}
	w.scratch.Reset()
	w.scratch.AppendRows(b, rows)
	return w.scratch
}

// add keeps some rows of b for s.
func (w *waitingRoom) add(s *series, b *batch.Batch, rows []int32) error {
	if w.held == nil {
		w.held = batch.New(b.Schema)
	}
	if len(s.held) == 0 {
		w.holders = append(w.holders, s)
	}
	for i := range rows {
		s.held = append(s.held, int32(w.held.Len+i))
	}
	w.held.AppendRows(b, rows)
	if w.held.MemorySize()+4*w.held.Len < w.limit {
		return nil
	}
	if err := w.spill(); err != nil {
		return fmt.Errorf("setting rows aside in the cache directory: %w", err)
	}
	return nil
}

// segmentRows returns how many held rows make a segment.
func (w *waitingRoom) segmentRows() int {
	return max(1, segmentBytes/(1+w.held.MemorySize()/max(1, w.held.Len)))
}

// spill moves the held rows to the file.
func (w *waitingRoom) spill() (err error) {
	if w.file == nil {
		if w.file, err = w.cache.TempFile(); err != nil {
			return err
		}
	}
	out, step := bufio.NewWriterSize(w.file, segmentBytes), w.segmentRows()
	var plain, packed []byte
	for _, s := range w.holders {
		for rows := range slices.Chunk(s.held, step) {
			plain = dumpColumns(plain[:0], w.gather(w.held, rows).Columns)
			packed = s2.Encode(packed[:cap(packed)], plain)
			if _, err := out.Write(packed); err != nil {
				return err
			}
			s.segments = append(s.segments, segment{w.size, int32(len(packed))})
			w.size += int64(len(packed))
		}
		s.held = nil
	}
	w.holders = w.holders[:0]
	w.held.Reset()
	return out.Flush()
}

// replay passes the rows of s to visit, in the order that they came. Calls for
// different series may run at once.
func (w *waitingRoom) replay(s *series, visit func(*batch.Batch) error) error {
	if len(s.segments) == 0 && len(s.held) == 0 {
		return nil
	}
	b := batch.New(w.held.Schema)
	var plain, packed []byte
	for _, at := range s.segments {
		packed = slices.Grow(packed[:0], int(at.size))[:at.size]
		_, err := w.file.ReadAt(packed, at.offset)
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
	for rows := range slices.Chunk(s.held, w.segmentRows()) {
		b.Reset()
		b.AppendRows(w.held, rows)
		if err := visit(b); err != nil {
			return err
		}
	}
	s.segments, s.held = nil, nil
	return nil
}

func (w *waitingRoom) close() {
	if w.file != nil {
		w.file.Close()
	}
	*w = waitingRoom{}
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
