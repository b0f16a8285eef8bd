package variant

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// maxShortString is the longest string whose length fits in its first byte.
const maxShortString = 63

// AppendNull appends the variant null, which differs from a missing variant.
func AppendNull(dst []byte) []byte { return append(dst, byte(Null)<<2) }

// AppendBool appends a boolean.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, byte(True)<<2)
	}
	return append(dst, byte(False)<<2)
}

// AppendInt appends v as one of the types that hold a plain integer: Int8 to Int64, Date, Time
// and the timestamps. The value must fit.
func AppendInt(dst []byte, kind Primitive, v int64) []byte {
	return appendUnsigned(append(dst, byte(kind)<<2), uint64(v), payloadSize[kind])
}

// AppendFloat appends a single-precision number.
func AppendFloat(dst []byte, v float32) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, byte(Float)<<2), math.Float32bits(v))
}

// AppendDouble appends a double-precision number.
func AppendDouble(dst []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, byte(Double)<<2), math.Float64bits(v))
}

// AppendDecimal appends the decimal whose unscaled value has the two's complement halves hi and lo,
// in the narrowest type that holds the precision.
func AppendDecimal(dst []byte, hi int64, lo uint64, precision, scale int) []byte {
	switch {
	case precision <= 9:
		return appendUnsigned(append(dst, byte(Decimal4)<<2, byte(scale)), lo, 4)
	case precision <= 18:
		return appendUnsigned(append(dst, byte(Decimal8)<<2, byte(scale)), lo, 8)
	}
	dst = appendUnsigned(append(dst, byte(Decimal16)<<2, byte(scale)), lo, 8)
	return appendUnsigned(dst, uint64(hi), 8)
}

// AppendString appends UTF-8 text.
func AppendString(dst, text []byte) []byte {
	if len(text) <= maxShortString {
		return append(append(dst, byte(len(text))<<2|basicShortString), text...)
	}
	return append(appendUnsigned(append(dst, byte(String)<<2), uint64(len(text)), 4), text...)
}

// AppendBinary appends a byte string.
func AppendBinary(dst, data []byte) []byte {
	return append(appendUnsigned(append(dst, byte(Binary)<<2), uint64(len(data)), 4), data...)
}

// AppendUUID appends a UUID, given in its usual byte order.
func AppendUUID(dst []byte, id [16]byte) []byte { return append(append(dst, byte(UUID)<<2), id[:]...) }

// AppendArray appends an array of encoded values, which must not lie in the spare capacity of dst.
func AppendArray(dst []byte, elements [][]byte) []byte {
	width := widthOf(totalSize(elements))
	return appendParts(appendCount(dst, byte(width-1)<<2|basicArray, 1<<4, len(elements)), elements, width)
}

func totalSize[T string | []byte](parts []T) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}

// appendParts appends where each part starts and the last one ends, and then the parts.
func appendParts[T string | []byte](dst []byte, parts []T, width int) []byte {
	dst, end := appendUnsigned(dst, 0, width), 0
	for _, part := range parts {
		end += len(part)
		dst = appendUnsigned(dst, uint64(end), width)
	}
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

// AppendObject sorts fields by name and appends them as an object. The names must differ, and the
// values must not lie in the spare capacity of dst.
func AppendObject(dst []byte, fields []Field) []byte {
	slices.SortFunc(fields, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	total, highestID := 0, 0
	for _, f := range fields {
		total, highestID = total+len(f.Value), max(highestID, f.ID)
	}
	width, idWidth := widthOf(total), widthOf(highestID)
	dst = appendCount(dst, byte(idWidth-1)<<4|byte(width-1)<<2|basicObject, 1<<6, len(fields))
	for _, f := range fields {
		dst = appendUnsigned(dst, uint64(f.ID), idWidth)
	}
	offset := 0
	for _, f := range fields {
		dst = appendUnsigned(dst, uint64(offset), width)
		offset += len(f.Value)
	}
	dst = appendUnsigned(dst, uint64(total), width)
	for _, f := range fields {
		dst = append(dst, f.Value...)
	}
	return dst
}

// AppendMetadata appends a dictionary in which each name's id is its position.
func AppendMetadata(dst []byte, names []string) []byte {
	width := widthOf(max(totalSize(names), len(names)))
	return appendParts(appendUnsigned(append(dst, byte(width-1)<<6|1), uint64(len(names)), width), names, width)
}

func appendCount(dst []byte, header, largeFlag byte, count int) []byte {
	if count > math.MaxUint8 {
		return appendUnsigned(append(dst, header|largeFlag), uint64(count), 4)
	}
	return append(dst, header, byte(count))
}

func appendUnsigned(dst []byte, v uint64, width int) []byte {
	for i := range width {
		dst = append(dst, byte(v>>(8*i)))
	}
	return dst
}

// widthOf is the number of bytes that hold n.
func widthOf(n int) int { return max(1, (bits.Len(uint(n))+7)/8) }
