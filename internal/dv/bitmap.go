package dv

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const (
	portableMagic = 1681511377
	// The older layout numbers its 32-bit bitmaps by position and gives each a length.
	indexedMagic = 1681511376

	cookieWithRuns    = 12347
	cookieWithoutRuns = 12346
	largestArray      = 4096 // a container with more values is a bitset
	bitsetBytes       = 8192
	fewestWithOffsets = 4 // with runs, fewer containers have no table of offsets
)

var le = binary.LittleEndian

// decodeBitmap parses a serialized vector. The roaring library trusts counts and
// ordering, and its own validation is quadratic, so the bytes are checked first.
func decodeBitmap(data []byte) (*roaring64.Bitmap, error) {
	if len(data) < 8 {
		return nil, invalid("its bitmap is truncated")
	}
	var portable []byte
	switch {
	case le.Uint32(data) == portableMagic:
		portable = data[4:]
	case le.Uint32(data) == indexedMagic:
		portable = indexedToPortable(data[4:], le)
	case binary.BigEndian.Uint32(data) == indexedMagic:
		portable = indexedToPortable(data[4:], binary.BigEndian)
	default:
		return nil, invalid("its magic number is %d", le.Uint32(data))
	}
	checked, ok := checkPortable(portable)
	if !ok {
		return nil, invalid("its bitmap is damaged")
	}
	rows := roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(checked)); err != nil {
		return nil, invalid("%v", err)
	}
	return rows, nil
}

// indexedToPortable returns nil if the lengths do not fit the data.
func indexedToPortable(data []byte, order binary.ByteOrder) []byte {
	in := cursor{rest: data}
	count := in.uint32(order)
	portable := le.AppendUint64(nil, uint64(count))
	for key := range count {
		bitmap := in.take(int(in.uint32(order)))
		if in.short {
			return nil
		}
		portable = append(le.AppendUint32(portable, key), bitmap...)
	}
	return portable
}

// checkPortable reports whether data is a well-formed 64-bit bitmap, and
// returns it without its empty buckets, which the library cannot iterate over.
func checkPortable(data []byte) ([]byte, bool) {
	in := cursor{rest: data}
	head := in.take(8)
	if in.short {
		return nil, false
	}
	out := make([]byte, 8, len(data))
	kept, previous := uint64(0), int64(-1)
	for range le.Uint64(head) {
		bucket := in.rest
		key := int64(in.uint32(le))
		containers, ok := checkBucket(&in)
		if !ok || key <= previous || key > math.MaxInt32 {
			return nil, false
		}
		previous = key
		if containers > 0 {
			out = append(out, bucket[:len(bucket)-len(in.rest)]...)
			kept++
		}
	}
	le.PutUint64(out, kept)
	return out, len(in.rest) == 0
}

// checkBucket walks over one 32-bit bitmap.
func checkBucket(in *cursor) (containers int, ok bool) {
	var isRun []byte
	switch cookie := in.uint32(le); {
	case cookie&0xFFFF == cookieWithRuns:
		containers = int(cookie>>16) + 1
		isRun = in.take((containers + 7) / 8)
	case cookie == cookieWithoutRuns:
		containers = int(in.uint32(le))
	default:
		return 0, false
	}
	headers := in.take(4 * containers)
	if isRun == nil || containers >= fewestWithOffsets {
		in.take(4 * containers)
	}
	if in.short {
		return 0, false
	}
	previous := -1
	for i := range containers {
		key, values := int(le.Uint16(headers[4*i:])), int(le.Uint16(headers[4*i+2:]))+1
		var found int
		switch {
		case isRun != nil && isRun[i/8]>>(i%8)&1 == 1:
			found = countRuns(in.take(4 * int(in.uint16())))
		case values > largestArray:
			found = countBits(in.take(bitsetBytes))
		default:
			found = countArray(in.take(2 * values))
		}
		if found != values || key <= previous {
			return 0, false
		}
		previous = key
	}
	return containers, true
}

// countRuns returns the number of values in the runs, or -1 if they are out of order.
func countRuns(runs []byte) int {
	count, next := 0, 0
	for ; len(runs) > 0; runs = runs[4:] {
		start, length := int(le.Uint16(runs)), int(le.Uint16(runs[2:]))+1
		if start < next || start+length > 1<<16 {
			return -1
		}
		count, next = count+length, start+length
	}
	return count
}

// countArray returns the number of values, or -1 if they are out of order.
func countArray(values []byte) int {
	for i := 2; i < len(values); i += 2 {
		if le.Uint16(values[i:]) <= le.Uint16(values[i-2:]) {
			return -1
		}
	}
	return len(values) / 2
}

func countBits(words []byte) int {
	count := 0
	for ; len(words) > 0; words = words[8:] {
		count += bits.OnesCount64(le.Uint64(words))
	}
	return count
}

// cursor reads from a slice. Past its end, reads give nothing and set short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); b != nil {
		return le.Uint16(b)
	}
	return 0
}

func (c *cursor) uint32(order binary.ByteOrder) uint32 {
	if b := c.take(4); b != nil {
		return order.Uint32(b)
	}
	return 0
}
