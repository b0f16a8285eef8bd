package parquetio

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
)

// maxDeltaBlock bounds the values in a block of DELTA_BINARY_PACKED. Writers use 128 to 2048.
const maxDeltaBlock = 1 << 20

var errDeltaPage = damaged("a page's delta encoding is invalid")

// transcoder rewrites the values of a page in one of the rarer encodings as
// plain ones, so that a single decoder serves them all.
type transcoder struct {
	budget                  *budget
	out, prefixes, suffixes buffer
}

func (t *transcoder) close() {
	t.out.release(t.budget)
	t.prefixes.release(t.budget)
	t.suffixes.release(t.budget)
}

// toPlain returns the page's values in the plain encoding, valid until the next call.
func (t *transcoder) toPlain(leaf *node, p page) ([]byte, error) {
	physical := leaf.physical()
	switch {
	case p.encoding == format.Plain || len(p.values) == 0:
		return p.values, nil
	case p.encoding == format.ByteStreamSplit && leaf.width() > 0:
		return t.joinStreams(p.values, leaf.width())
	case p.encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		return t.deltaIntegers(p, leaf.width())
	case p.encoding == format.DeltaLengthByteArray && physical == format.ByteArray,
		p.encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		return t.deltaByteArrays(p, leaf.width())
	}
	return nil, notSupported("encoding %d is not supported for %s values", p.encoding, physical)
}

func (t *transcoder) joinStreams(src []byte, width int) ([]byte, error) {
	if len(src)%width != 0 {
		return nil, errShortPage
	}
	out, err := t.out.take(len(src), t.budget)
	if err != nil {
		return nil, err
	}
	count := len(src) / width
	for stream := range width {
		for i, b := range src[stream*count:][:count] {
			out[i*width+stream] = b
		}
	}
	return out, nil
}

func (t *transcoder) deltaIntegers(p page, width int) ([]byte, error) {
	values, _, err := t.unpackDeltas(&t.out, p.values, p.count)
	if err != nil {
		return nil, err
	}
	out := unsafecast.Slice[byte](values)
	if width == 4 {
		for i, v := range values {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(v))
		}
	}
	return out[:width*len(values)], nil
}

// deltaByteArrays decodes both delta encodings of byte arrays. A width of 0 means that lengths vary.
func (t *transcoder) deltaByteArrays(p page, width int) ([]byte, error) {
	var prefixes []int64
	var err error
	src := p.values
	if p.encoding == format.DeltaByteArray {
		if prefixes, src, err = t.unpackDeltas(&t.prefixes, src, p.count); err != nil {
			return nil, err
		}
	}
	suffixes, src, err := t.unpackDeltas(&t.suffixes, src, p.count)
	if err != nil {
		return nil, err
	}
	if p.encoding == format.DeltaByteArray && len(prefixes) != len(suffixes) {
		return nil, errDeltaPage
	}
	size, err := measureByteArrays(prefixes, suffixes, len(src), width)
	if err != nil {
		return nil, err
	}
	out, err := t.out.take(size, t.budget)
	if err != nil {
		return nil, err
	}
	out = out[:0]
	previous := 0
	for i := range suffixes {
		prefix, suffix := deltaLengths(prefixes, suffixes, i)
		if width == 0 {
			out = binary.LittleEndian.AppendUint32(out, uint32(prefix+suffix))
		}
		start := len(out)
		out = append(append(out, out[previous:previous+prefix]...), src[:suffix]...)
		previous, src = start, src[suffix:]
	}
	return out, nil
}

func deltaLengths(prefixes, suffixes []int64, i int) (prefix, suffix int) {
	if len(prefixes) > 0 {
		prefix = int(int32(prefixes[i]))
	}
	return prefix, int(int32(suffixes[i]))
}

// measureByteArrays checks the lengths and returns the size of the plain values.
func measureByteArrays(prefixes, suffixes []int64, available, width int) (int, error) {
	size, previous := 0, 0
	for i := range suffixes {
		prefix, suffix := deltaLengths(prefixes, suffixes, i)
		if prefix < 0 || prefix > previous || suffix < 0 || suffix > available || width > 0 && prefix+suffix != width {
			return 0, errDeltaPage
		}
		previous, available = prefix+suffix, available-suffix
		size += previous
	}
	if width == 0 {
		size += 4 * len(suffixes)
	}
	return size, nil
}

// unpackDeltas decodes at most limit integers in DELTA_BINARY_PACKED, and returns the bytes after them.
func (t *transcoder) unpackDeltas(into *buffer, src []byte, limit int) (values []int64, rest []byte, err error) {
	var header [3]uint64
	for i := range header {
		var n int
		if header[i], n = binary.Uvarint(src); n <= 0 {
			return nil, nil, errDeltaPage
		}
		src = src[n:]
	}
	block, miniblocks, count := header[0], header[1], header[2]
	first, n := binary.Varint(src)
	if n <= 0 || count > uint64(limit) || block > maxDeltaBlock || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 {
		return nil, nil, errDeltaPage
	}
	if src = src[n:]; count == 0 {
		return nil, src, nil
	}
	memory, err := into.take(8*int(count), t.budget)
	if err != nil {
		return nil, nil, err
	}
	values = unsafecast.Slice[int64](memory)
	values[0] = first
	for done := 1; done < len(values) && err == nil; done += int(block) {
		end := min(done+int(block), len(values))
		src, err = unpackDeltaBlock(values[done:end], values[done-1], src, int(miniblocks), int(block/miniblocks))
	}
	return values, src, err
}

func unpackDeltaBlock(dst []int64, last int64, src []byte, miniblocks, each int) (rest []byte, err error) {
	least, n := binary.Varint(src)
	if n <= 0 || len(src) < n+miniblocks {
		return nil, errDeltaPage
	}
	widths := src[n : n+miniblocks]
	src = src[n+miniblocks:]
	for i := 0; len(dst) > 0; i++ {
		part, width := dst[:min(each, len(dst))], int(widths[i])
		if width > 64 || len(src) < (len(part)*width+7)/8 {
			return nil, errDeltaPage
		}
		unpackBits(part, src, width)
		for j, delta := range part {
			last += least + delta
			part[j] = last
		}
		dst, src = dst[len(part):], src[min(each/8*width, len(src)):]
	}
	return src, nil
}
