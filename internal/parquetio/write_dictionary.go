package parquetio

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
)

const (
	// maxOutDictionaryBytes ends a dictionary: the chunk's later pages are plain.
	maxOutDictionaryBytes = 1 << 20
	// dictionaryTrial is after how many values a dictionary is given up if
	// fewer than one in a hundred were repeats.
	dictionaryTrial = 8192
	// maxDenseSpan bounds the range of numbers that are looked up without hashing.
	maxDenseSpan = 256 << 10
)

// outDictionary numbers the distinct values of a chunk in order of appearance,
// so the output does not depend on its random hashing.
type outDictionary struct {
	width  int      // of a value: 4, 8, or 0 for byte arrays
	values []byte   // the dictionary page
	keys   []uint64 // for each entry, the number itself or the hash of its bytes
	starts []int32  // for each byte array, its place in values
	slots  []int32  // open addressing: an entry's number plus one
	hashed int      // entries in slots
	dense  []int32  // like slots, for the numbers from base on, each in its own place
	base   uint64
	shift  uint
	factor uint64
	seed   maphash.Seed
}

var outDictionaries = sync.Pool{New: func() any {
	return &outDictionary{factor: rand.Uint64() | 1, seed: maphash.MakeSeed()}
}}

func newOutDictionary(width int) *outDictionary {
	d := outDictionaries.Get().(*outDictionary)
	d.width, d.values, d.keys, d.starts = width, d.values[:0], d.keys[:0], d.starts[:0]
	d.dense, d.hashed = d.dense[:0], 0
	d.rehash(64)
	return d
}

func (d *outDictionary) home(key uint64) int {
	key *= d.factor
	return int((key ^ key>>32) * 0x9e3779b97f4a7c15 >> (d.shift & 63))
}

func (d *outDictionary) rehash(size int) {
	d.slots = slices.Grow(d.slots[:0], size)[:size]
	clear(d.slots)
	d.shift = uint(64 - bits.TrailingZeros(uint(size)))
	for entry, key := range d.keys {
		if key-d.base < uint64(len(d.dense)) {
			continue
		}
		slot := d.home(key)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		d.slots[slot] = int32(entry + 1)
	}
}

// index appends to dst the entry of each plain value. If the dictionary turns
// out not to pay it reports false, and is then fit only for writing out.
func (d *outDictionary) index(dst []int32, values []byte) ([]int32, bool) {
	entries, size := len(d.keys), len(d.values)
	for len(values) > 0 {
		switch d.width {
		case 0:
			dst, values = d.indexBytes(dst, values)
		case 4:
			dst, values = indexNumbers[int32](d, dst, values)
		default:
			dst, values = indexNumbers[int64](d, dst, values)
		}
		noRepeats := entries == 0 && len(d.keys) > len(dst)-len(dst)/100-1
		if noRepeats || len(d.values) > maxOutDictionaryBytes {
			d.keys, d.values = d.keys[:entries], d.values[:size]
			return dst, false
		}
	}
	return dst, true
}

// indexNumbers does up to dictionaryTrial values, and returns the rest.
func indexNumbers[T int32 | int64](d *outDictionary, dst []int32, values []byte) ([]int32, []byte) {
	numbers := unsafecast.Slice[T](values)
	numbers = numbers[:min(len(numbers), dictionaryTrial)]
	if len(d.keys) == 0 {
		d.cover(int64(slices.Min(numbers)), int64(slices.Max(numbers)), len(values)/d.width)
	}
	out, dense, base := extendBy(&dst, len(numbers))[:len(numbers)], d.dense, d.base
	for i, number := range numbers {
		key := uint64(int64(number))
		if at := key - base; at < uint64(len(dense)) {
			if dense[at] == 0 {
				dense[at] = d.add(key, unsafecast.Slice[byte](numbers[i:i+1])) + 1
			}
			out[i] = dense[at] - 1
			continue
		}
		slot := d.home(key)
		entry := d.slots[slot] - 1
		for entry >= 0 && d.keys[entry] != key {
			slot = (slot + 1) & (len(d.slots) - 1)
			entry = d.slots[slot] - 1
		}
		if entry < 0 {
			entry = d.insert(slot, key, unsafecast.Slice[byte](numbers[i:i+1]))
		}
		out[i] = entry
	}
	return dst, values[len(numbers)*d.width:]
}

// cover gives the numbers from lo to hi places of their own, if those are few beside the count
// of values in hand. Keys, codes and dates usually are.
func (d *outDictionary) cover(lo, hi int64, count int) {
	if span := uint64(hi - lo); span < uint64(min(maxDenseSpan, 4*count)) {
		d.base, d.dense = uint64(lo), d.dense[:0]
		clear(extendBy(&d.dense, int(span)+1))
	}
}

// indexBytes does up to dictionaryTrial values, and returns the rest.
func (d *outDictionary) indexBytes(dst []int32, values []byte) ([]int32, []byte) {
	for n := 0; n < dictionaryTrial && len(values) > 0; n++ {
		value := values[:4+int(binary.LittleEndian.Uint32(values))]
		key, unique := d.keyOf(value[4:])
		slot := d.home(key)
		entry := d.slots[slot] - 1
		for entry >= 0 && (d.keys[entry] != key || !unique && !bytes.HasPrefix(d.values[d.starts[entry]:], value)) {
			slot = (slot + 1) & (len(d.slots) - 1)
			entry = d.slots[slot] - 1
		}
		if entry < 0 {
			d.starts = append(d.starts, int32(len(d.values)))
			entry = d.insert(slot, key, value)
		}
		dst, values = append(dst, entry), values[len(value):]
	}
	return dst, values
}

// keyOf returns a short value itself, with its length, as a key that no other
// value has. A longer one gets a hash.
func (d *outDictionary) keyOf(value []byte) (key uint64, unique bool) {
	if n := uint(len(value)); n < 8 && cap(value) >= 8 {
		return binary.LittleEndian.Uint64(value[:8])&(1<<(8*n)-1) | uint64(n)<<56, true
	} else if n < 8 {
		return bits.ReverseBytes64(sortPrefix(value)) | uint64(n)<<56, true
	}
	return maphash.Bytes(d.seed, value) | 1<<63, false
}

// add returns the number of a new entry.
func (d *outDictionary) add(key uint64, value []byte) int32 {
	d.keys = append(d.keys, key)
	d.values = append(d.values, value...)
	return int32(len(d.keys) - 1)
}

// insert is add, for an entry that takes an empty slot.
func (d *outDictionary) insert(slot int, key uint64, value []byte) int32 {
	entry := d.add(key, value)
	d.slots[slot] = entry + 1
	if d.hashed++; 2*d.hashed > len(d.slots) {
		d.rehash(4 * len(d.slots))
	}
	return entry
}

// indexWidth returns the bits that an index into so many entries needs.
func indexWidth(entries int) int { return max(1, bits.Len(uint(max(entries, 1)-1))) }
