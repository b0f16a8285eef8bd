package parquetio

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
)

const (
	// maxOutDictionaryBytes ends a dictionary: the chunk's later pages are plain.
	maxOutDictionaryBytes = 1 << 20
	// dictionaryTrial is after how many values a dictionary is given up if
	// fewer than one in a hundred were repeats.
	dictionaryTrial = 8192
)

// outDictionary numbers the distinct values of a chunk in order of appearance,
// so the output does not depend on its random hashing.
type outDictionary struct {
	width  int      // of a value: 4, 8, or 0 for byte arrays
	values []byte   // the dictionary page
	keys   []uint64 // for each entry, the number itself or the hash of its bytes
	starts []int32  // for each byte array, its place in values
	slots  []int32  // open addressing: an entry's number plus one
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
		if d.width == 0 {
			dst, values = d.indexBytes(dst, values)
		} else {
			dst, values = d.indexNumbers(dst, values)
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
func (d *outDictionary) indexNumbers(dst []int32, values []byte) ([]int32, []byte) {
	for range min(dictionaryTrial, len(values)/d.width) {
		key := uint64(storedInt(values[:d.width]))
		slot := d.home(key)
		entry := d.slots[slot] - 1
		for entry >= 0 && d.keys[entry] != key {
			slot = (slot + 1) & (len(d.slots) - 1)
			entry = d.slots[slot] - 1
		}
		if entry < 0 {
			entry = d.insert(slot, key, values[:d.width])
		}
		dst, values = append(dst, entry), values[d.width:]
	}
	return dst, values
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

func (d *outDictionary) insert(slot int, key uint64, value []byte) int32 {
	d.keys = append(d.keys, key)
	d.values = append(d.values, value...)
	d.slots[slot] = int32(len(d.keys))
	if 2*len(d.keys) > len(d.slots) {
		d.rehash(4 * len(d.slots))
	}
	return int32(len(d.keys) - 1)
}

// indexWidth returns the bits that an index into so many entries needs.
func indexWidth(entries int) int { return max(1, bits.Len(uint(max(entries, 1)-1))) }
