package parquetio

import (
	"encoding/binary"
	"errors"
)

// Snappy is most of the work of reading a usual file. Text and numbers compress to short literals
// and copies in no predictable order, so a decoder that branches on each, as the library's does,
// spends its time on wrong guesses. This one treats both as a move from an address that it picks
// without a branch.

var errSnappy = errors.New("it is not valid Snappy")

// A block is a list of elements. The low bits of an element's first byte, its tag, give its kind.
const (
	tagLiteral = iota
	tagCopy1   // and so on: a copy of earlier output, whose offset follows in that many bytes
	tagCopy2
	tagCopy4
)

const (
	// longLiteral is the length from which a literal's length follows its tag.
	longLiteral = 61
	// snappySlack is more than snappyRun reads or writes past the start of one element.
	snappySlack = 96
	// snappyShrink is the most bytes that an element of snappyRun takes for each that it gives.
	snappyShrink = 3
	// snappyRunBytes bounds the output of one call to snappyRun, which the scheduler cannot interrupt.
	snappyRunBytes = 128 << 10
)

// snappyTag describes a tag to snappyRun. An element's offset is the two bytes after its tag, and
// mask, or high. A literal gets an offset that passes a copy's checks, and a rare element gets none.
type snappyTag struct {
	length, mask uint16
	high         uint32
}

var snappyTags = func() (t [256]snappyTag) {
	for tag := range uint16(256) {
		switch length := tag>>2 + 1; {
		case tag&3 == tagCopy1:
			t[tag] = snappyTag{length: 4 + tag>>2&7, mask: 0xff, high: uint32(tag >> 5 << 8)}
		case tag&3 == tagCopy2:
			t[tag] = snappyTag{length: length, mask: 0xffff}
		case tag&3 == tagLiteral && length < longLiteral:
			t[tag] = snappyTag{length: length, high: uint32(length)}
		default:
			t[tag] = snappyTag{length: length}
		}
	}
	return t
}()

// snappyRun decodes from dst[d] and src[s] on, for as long as d is before dEnd, and returns
// where it stopped. It stops early at a long literal, a tagCopy4, or a wrong offset.
//
//go:noescape
func snappyRun(dst, src *byte, d, s, dEnd int, tags *[256]snappyTag) (dNext, sNext int)

// decompressSnappy fills dst exactly. It must not overlap src.
func decompressSnappy(dst, src []byte) error {
	size, s := binary.Uvarint(src)
	if s <= 0 || s > binary.MaxVarintLen32 || size != uint64(len(dst)) {
		return errPageSize
	}
	d := 0
	for s < len(src) {
		if run := min(len(dst)-snappySlack-d, (len(src)-snappySlack-s)/snappyShrink, snappyRunBytes); run > 0 {
			d, s = snappyRun(&dst[0], &src[0], d, s, d+run, &snappyTags)
		}
		var ok bool
		if d, s, ok = snappyElement(dst, src, d, s); !ok {
			return errSnappy
		}
	}
	if d != len(dst) {
		return errPageSize
	}
	return nil
}

// snappyElement decodes one element of any kind, and reports whether it is valid.
func snappyElement(dst, src []byte, d, s int) (dNext, sNext int, ok bool) {
	tag := int(src[s])
	kind, length, extra := tag&3, tag>>2+1, 1<<(tag&3)>>1
	if kind == tagLiteral {
		extra = max(length-longLiteral+1, 0)
	}
	if s++; extra > len(src)-s {
		return 0, 0, false
	}
	var word [4]byte
	s += copy(word[:], src[s:s+extra])
	number := int(binary.LittleEndian.Uint32(word[:]))
	switch {
	case kind == tagCopy1:
		length, number = int(snappyTags[tag].length), number|int(snappyTags[tag].high)
	case kind == tagLiteral && extra > 0:
		length = number + 1
	}
	switch {
	case length > len(dst)-d, kind == tagLiteral && length > len(src)-s, kind != tagLiteral && (number == 0 || number > d):
		return 0, 0, false
	case kind == tagLiteral:
		return d + copy(dst[d:], src[s:s+length]), s + length, true
	}
	for from, end := d-number, d+length; d < end; { // a copy may repeat its own output
		d += copy(dst[d:end], dst[from:d])
	}
	return d, s, true
}
