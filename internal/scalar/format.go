package scalar

import (
	"encoding/base64"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// AppendText appends value i of a primitive column, which must not be null.
// A string comes as it is, and binary in base64.
func AppendText(dst []byte, c *batch.Column, i int) []byte {
	switch c.Type.Kind {
	case schema.Boolean:
		return strconv.AppendBool(dst, c.Bools[i])
	case schema.Float:
		return AppendFloat(dst, c.Floats[i], 32)
	case schema.Double:
		return AppendFloat(dst, c.Floats[i], 64)
	case schema.Decimal:
		return AppendDecimal(dst, c.DecimalAt(i), c.Type.Scale)
	case schema.String:
		return append(dst, c.BytesAt(i)...)
	case schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, c.BytesAt(i))
	case schema.Date:
		return AppendDate(dst, c.Ints[i])
	case schema.Timestamp, schema.TimestampNTZ:
		return AppendTimestamp(dst, c.Ints[i], c.Type.Kind == schema.Timestamp)
	}
	return strconv.AppendInt(dst, c.Ints[i], 10)
}

// AppendFloat appends the fewest digits that read back as v at bitSize 32 or
// 64, always with a point or an exponent; or NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, v float64, bitSize int) []byte {
	abs := math.Abs(v)
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case abs >= 1e16 || abs < 1e-4 && v != 0:
		return strconv.AppendFloat(dst, v, 'e', -1, bitSize)
	}
	dst = strconv.AppendFloat(dst, v, 'f', -1, bitSize)
	if v == math.Trunc(v) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendDecimal appends an unscaled decimal with scale digits after the point.
func AppendDecimal(dst []byte, v batch.Int128, scale int) []byte {
	if v.Hi < 0 {
		dst, v = append(dst, '-'), v.Neg()
	}
	start := len(dst)
	if v.Hi == 0 {
		dst = appendPadded(dst, v.Lo, scale+1)
	} else {
		high, low := bits.Div64(uint64(v.Hi), v.Lo, 1e19)
		dst = appendPadded(appendPadded(dst, high, scale+1-19), low, 19)
	}
	if scale > 0 {
		dst = slices.Insert(dst, max(start, len(dst)-scale), '.')
	}
	return dst
}

// appendPadded appends n with leading zeros up to width.
func appendPadded(dst []byte, n uint64, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], n, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// AppendDate appends days since 1970 as 2006-01-02. A year outside 0 to 9999 has a sign.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := Civil(days)
	switch {
	case year < 0:
		dst = appendPadded(append(dst, '-'), uint64(-year), 4)
	case year > 9999:
		dst = appendPadded(append(dst, '+'), uint64(year), 4)
	default:
		dst = appendPair(appendPair(dst, year/100), year%100)
	}
	return appendPair(append(appendPair(append(dst, '-'), month), '-'), day)
}

// AppendTimestamp appends microseconds since 1970 as 2006-01-02T15:04:05.000000,
// with a Z if zoned. The width is fixed, so that the text sorts as the times do.
func AppendTimestamp(dst []byte, micros int64, zoned bool) []byte {
	days, rest := SplitDay(micros)
	seconds, fraction := int(rest/1e6), int(rest%1e6)
	dst = appendPair(append(AppendDate(dst, days), 'T'), seconds/3600)
	dst = appendPair(append(dst, ':'), seconds/60%60)
	dst = appendPair(append(dst, ':'), seconds%60)
	dst = appendPair(appendPair(appendPair(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	if zoned {
		dst = append(dst, 'Z')
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
