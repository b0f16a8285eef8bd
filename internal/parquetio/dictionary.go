package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
)

var errDictionaryIndex = damaged("a page refers to an entry that its dictionary lacks")

type shortEntry [16]byte

// maxShortEntries keeps the blocks of a dictionary within a processor's cache.
const maxShortEntries = 4096

// dictionary holds the decoded entries of a column chunk's dictionary page.
type dictionary struct {
	entries denseValues
	longest int // of the entries that are byte strings
	// short repeats a small dictionary of short strings as blocks that end with their length.
	short   []shortEntry
	charged int
	loaded  bool
}

func (d *dictionary) load(leaf *node, p page, memory *budget) error {
	d.drop(memory)
	if p.encoding != format.Plain && p.encoding != v1Dictionary {
		return notSupported("encoding %d is not supported for a dictionary", p.encoding)
	}
	if p.count > 8*len(p.values) {
		return errShortPage
	}
	d.entries.reset(leaf.decodedForm())
	size := p.count * slotBytes(d.entries.form)
	if d.entries.form == batch.LayoutBytes {
		size += len(p.values)
	}
	if err := memory.charge(size); err != nil {
		return err
	}
	d.charged = size
	if d.entries.form == batch.LayoutBytes {
		d.entries.Bytes = slices.Grow(d.entries.Bytes, len(p.values)+scalar.ShortText)
	}
	decoder := plainDecoder{data: p.values}
	if err := decoder.decode(&d.entries, leaf, p.count, nil); err != nil {
		return err
	}
	for i := 1; i < len(d.entries.Offsets); i++ {
		d.longest = max(d.longest, int(d.entries.Offsets[i]-d.entries.Offsets[i-1]))
	}
	if d.entries.form == batch.LayoutBytes && d.longest < len(shortEntry{}) && p.count <= maxShortEntries {
		for i := range extendBy(&d.short, p.count) {
			entry := &d.short[i]
			entry[len(entry)-1] = byte(copy(entry[:], d.entries.BytesAt(i)))
		}
	}
	d.loaded = true
	return nil
}

func (d *dictionary) drop(memory *budget) {
	memory.refund(d.charged)
	d.short, d.longest, d.charged, d.loaded = d.short[:0], 0, 0, false
}

// slotBytes returns the memory that a value takes apart from the bytes of a string.
func slotBytes(form batch.Layout) int {
	switch form {
	case batch.LayoutBools:
		return 1
	case batch.LayoutBytes:
		return 4
	case batch.LayoutWides:
		return 16
	}
	return 8
}

// lookUp appends the entries with the given indexes to dst.
func (d *dictionary) lookUp(dst *denseValues, indexes []int32, memory *budget) error {
	n := len(indexes)
	dst.Len += n
	switch dst.form {
	case batch.LayoutBools:
		return lookUpEntries(extendBy(&dst.Bools, n), d.entries.Bools, indexes)
	case batch.LayoutInts:
		return lookUpEntries(extendBy(&dst.Ints, n), d.entries.Ints, indexes)
	case batch.LayoutFloats:
		return lookUpEntries(extendBy(&dst.Floats, n), d.entries.Floats, indexes)
	case batch.LayoutWides:
		return lookUpEntries(extendBy(&dst.Wides, n), d.entries.Wides, indexes)
	}
	if len(d.short) > 0 {
		return d.lookUpShort(dst, indexes, memory)
	}
	return d.lookUpBytes(dst, indexes, memory)
}

func lookUpEntries[T any](dst, entries []T, indexes []int32) error {
	dst = dst[:len(indexes)]
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return errDictionaryIndex
		}
		dst[i] = entries[index]
	}
	return nil
}

func (d *dictionary) lookUpShort(dst *denseValues, indexes []int32, memory *budget) error {
	const size = len(shortEntry{})
	entries, at := d.short, len(dst.Bytes)
	offsets := extendBy(&dst.Offsets, len(indexes))[:len(indexes)]
	out := slices.Grow(dst.Bytes, len(indexes)*d.longest+size)
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return errDictionaryIndex
		}
		entry := entries[index]
		*(*shortEntry)(out[at : at+size]) = entry
		at += int(entries[index][size-1])
		offsets[i] = int32(at)
	}
	added := at - len(dst.Bytes)
	dst.Bytes = out[:at]
	return memory.charge(added)
}

func (d *dictionary) lookUpBytes(dst *denseValues, indexes []int32, memory *budget) error {
	starts, ends := d.entries.Offsets[:d.entries.Len], d.entries.Offsets[1:][:d.entries.Len]
	offsets, at := extendBy(&dst.Offsets, len(indexes)), len(dst.Bytes)
	end := at
	for i, index := range indexes {
		if uint(index) >= uint(len(starts)) {
			return errDictionaryIndex
		}
		end += int(ends[index] - starts[index])
		offsets[i] = int32(end)
	}
	if err := memory.charge(end - at); err != nil {
		return err
	}
	// Both sides have room for a whole block after their last string.
	out := slices.Grow(dst.Bytes, end-at+scalar.ShortText)[:end+scalar.ShortText]
	src := d.entries.Bytes[:len(d.entries.Bytes)+scalar.ShortText]
	for i, index := range indexes {
		from, next := src[starts[index]:], int(offsets[i])
		if next-at <= scalar.ShortText {
			scalar.CopyShort(out[at:], from)
		} else {
			copy(out[at:next], from)
		}
		at = next
	}
	dst.Bytes = out[:end]
	return nil
}
