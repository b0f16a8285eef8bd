package parquetio

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// denseValues holds the non-null values of a leaf, in the slices that form names.
type denseValues struct {
	batch.Column
	form batch.Layout
}

// decodedForm returns where a leaf's values lie once decoded, before any
// conversion. An INT96 is a wide value of its day and its nanoseconds.
func (n *node) decodedForm() batch.Layout {
	switch physical := n.physical(); {
	case physical == format.Boolean:
		return batch.LayoutBools
	case physical == format.Int32, physical == format.Int64:
		return batch.LayoutInts
	case physical == format.Float, physical == format.Double, n.storage == storedFloat16 && n.misfit == "":
		return batch.LayoutFloats
	case physical == format.Int96:
		return batch.LayoutWides
	case n.typ.Kind != schema.Decimal || n.misfit != "":
		return batch.LayoutBytes
	case physical == format.FixedLenByteArray && n.width() <= 8:
		return batch.LayoutInts
	}
	return batch.LayoutWides
}

func (v *denseValues) reset(form batch.Layout) {
	v.form = form
	v.Column = batch.Column{
		Nulls: v.Nulls[:0], Bools: v.Bools[:0], Ints: v.Ints[:0], Floats: v.Floats[:0], Wides: v.Wides[:0],
		Offsets: v.Offsets[:0], Bytes: v.Bytes[:0],
	}
	if form == batch.LayoutBytes {
		v.Offsets = append(v.Offsets, 0)
	}
}

// capacity returns the memory that v keeps.
func (v *denseValues) capacity() int {
	return cap(v.Nulls) + cap(v.Bools) + 8*(cap(v.Ints)+cap(v.Floats)) + 16*cap(v.Wides) + 4*cap(v.Offsets) + cap(v.Bytes)
}

// extendBy lengthens a slice and returns the new part, whose content is undefined.
func extendBy[T any](s *[]T, n int) []T {
	start := len(*s)
	*s = slices.Grow(*s, n)[:start+n]
	return (*s)[start:]
}

// plainDecoder reads values in the plain encoding.
type plainDecoder struct {
	data []byte
	bit  int // of the next boolean
}

// decode appends n values to dst, and charges the bytes of strings to memory.
func (d *plainDecoder) decode(dst *denseValues, leaf *node, n int, memory *budget) error {
	dst.Len += n
	switch leaf.physical() {
	case format.Boolean:
		return d.booleans(dst, n)
	case format.ByteArray:
		if dst.form == batch.LayoutWides {
			return d.variableDecimals(dst, n)
		}
		return d.byteArrays(dst, n, memory)
	}
	width := leaf.width()
	if n > len(d.data)/width {
		return errShortPage
	}
	src := d.data[:n*width]
	d.data = d.data[n*width:]
	switch leaf.physical() {
	case format.Int64:
		copy(unsafecast.Slice[byte](extendBy(&dst.Ints, n)), src)
	case format.Double:
		copy(unsafecast.Slice[byte](extendBy(&dst.Floats, n)), src)
	case format.Int32:
		widenNumbers(extendBy(&dst.Ints, n), unsafecast.Slice[int32](src))
	case format.Float:
		widenNumbers(extendBy(&dst.Floats, n), unsafecast.Slice[float32](src))
	case format.Int96:
		for i, out := 0, extendBy(&dst.Wides, n); i < n; i, src = i+1, src[int96Bytes:] {
			out[i] = batch.Int128{Hi: int64(int32(binary.LittleEndian.Uint32(src[8:]))), Lo: binary.LittleEndian.Uint64(src)}
		}
	default:
		return decodeFixed(dst, src, n, width, memory)
	}
	return nil
}

func widenNumbers[To int64 | float64, From int32 | float32](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = To(v)
	}
}

func (d *plainDecoder) booleans(dst *denseValues, n int) error {
	if d.bit+n > 8*len(d.data) {
		return errShortPage
	}
	out, data, bit := extendBy(&dst.Bools, n), d.data, uint(d.bit)
	for i := range out {
		out[i] = data[bit/8]>>(bit%8)&1 != 0
		bit++
	}
	d.bit += n
	return nil
}

func (d *plainDecoder) byteArrays(dst *denseValues, n int, memory *budget) error {
	if n > len(d.data)/4 {
		return errShortPage
	}
	src, at := d.data, len(dst.Bytes)
	out, offsets := dst.Bytes[:cap(dst.Bytes)], extendBy(&dst.Offsets, n)
	for i := range offsets {
		if len(src) < 4 {
			return errShortPage
		}
		size := int(binary.LittleEndian.Uint32(src))
		switch src = src[4:]; {
		case size <= scalar.ShortText && len(src) >= scalar.ShortText && len(out)-at >= scalar.ShortText:
			scalar.CopyShort(out[at:], src)
		case size > len(src):
			return errShortPage
		default:
			out = append(out[:at], src[:size]...)
			out = out[:cap(out)]
		}
		at, src = at+size, src[size:]
		offsets[i] = int32(at)
	}
	added := at - len(dst.Bytes) // at most a page, so it may be charged afterwards
	d.data, dst.Bytes = src, out[:at]
	return memory.charge(added)
}

func (d *plainDecoder) variableDecimals(dst *denseValues, n int) (err error) {
	for range n {
		var value []byte
		if value, d.data, err = cutPrefixed(d.data); err != nil {
			return err
		}
		wide, ok := bigEndian128(value)
		if !ok {
			return errHugeDecimal
		}
		dst.Wides = append(dst.Wides, wide)
	}
	return nil
}

var errHugeDecimal = damaged("a decimal has more than %d digits", schema.MaxPrecision)

// decodeFixed appends fixed-length byte arrays as whatever they stand for.
func decodeFixed(dst *denseValues, src []byte, n, width int, memory *budget) error {
	switch dst.form {
	case batch.LayoutInts:
		decodeShortDecimals(extendBy(&dst.Ints, n), src, width)
	case batch.LayoutWides:
		for i, out := 0, extendBy(&dst.Wides, n); i < n; i++ {
			var ok bool
			if out[i], ok = bigEndian128(src[i*width:][:width]); !ok {
				return errHugeDecimal
			}
		}
	case batch.LayoutFloats:
		for i, out := 0, extendBy(&dst.Floats, n); i < n; i++ {
			out[i] = halfFloat(binary.LittleEndian.Uint16(src[2*i:]))
		}
	default:
		if err := memory.charge(len(src)); err != nil {
			return err
		}
		for i, out := 0, extendBy(&dst.Offsets, n); i < n; i++ {
			out[i] = int32(len(dst.Bytes) + (i+1)*width)
		}
		dst.Bytes = append(dst.Bytes, src...)
	}
	return nil
}

// decodeShortDecimals reads big-endian integers of at most eight bytes, a word at a time.
func decodeShortDecimals(dst []int64, src []byte, width int) {
	shift := uint(64-8*width) & 63
	for i := range dst {
		if len(src) >= 8 {
			dst[i] = int64(binary.BigEndian.Uint64(src)) >> shift
		} else {
			wide, _ := bigEndian128(src[:width])
			dst[i] = int64(wide.Lo)
		}
		src = src[width:]
	}
}

// bigEndian128 reads a two's complement integer, and reports whether it fits.
func bigEndian128(src []byte) (batch.Int128, bool) {
	if len(src) == 16 {
		return batch.Int128{Hi: int64(binary.BigEndian.Uint64(src)), Lo: binary.BigEndian.Uint64(src[8:])}, true
	}
	var v batch.Int128
	if len(src) > 0 {
		v = batch.Int128Of(int64(int8(src[0])) >> 7)
	}
	for _, b := range src {
		if v.Hi<<8>>8 != v.Hi {
			return v, false
		}
		v = batch.Int128{Hi: v.Hi<<8 | int64(v.Lo>>56), Lo: v.Lo<<8 | uint64(b)}
	}
	return v, true
}

// halfFloat returns the value of an IEEE 754 binary16.
func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	var v float64
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent < 31:
		v = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		v = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -v
	}
	return v
}
