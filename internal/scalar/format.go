package scalar

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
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
	case schema.YearMonthInterval, schema.DayTimeInterval:
		return appendInterval(dst, c.Ints[i], c.Type)
	}
	return AppendInt(dst, c.Ints[i])
}

// AppendFloat appends the fewest digits that read back as v at bitSize 32 or
// 64, always with a point or an exponent; or NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, v float64, bitSize int) []byte {
	abs := math.Abs(v)
	if n, ok := asMillionths(abs); ok && bitSize == 64 {
		return appendMillionths(dst, n, math.Signbit(v))
	}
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

// asMillionths reports whether a double that is not negative is a decimal with at most six digits
// after the point. No two decimals of up to 15 digits share a double, so that is then its shortest.
func asMillionths(v float64) (uint64, bool) {
	n := int64(float64(v*1e6) + 0.5)
	return uint64(n), (v >= 1e-4 && v < 1e9 || v == 0) && float64(n)/1e6 == v
}

func appendMillionths(dst []byte, n uint64, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	dst = appendUint(dst, n/1e6)
	fraction := eightDigits(n%1e6) >> 16
	length := max(1, (bits.Len64(fraction)+7)/8)
	return appendWord(dst, (fraction|zeros)<<8|'.', 1+length)
}

// AppendDecimal appends an unscaled decimal with scale digits after the point.
func AppendDecimal(dst []byte, v batch.Int128, scale int) []byte {
	if v.Hi < 0 {
		dst, v = append(dst, '-'), v.Neg()
	}
	switch {
	case v.Hi == 0 && scale == 2: // division by a constant is much cheaper
		return appendWord(appendUint(dst, v.Lo/100), pair(uint32(v.Lo%100))<<8|'.', 3)
	case v.Hi == 0 && scale > 0 && scale < len(powersOfTen):
		unit := powersOfTen[scale]
		return appendPadded(append(appendUint(dst, v.Lo/unit), '.'), v.Lo%unit, scale)
	case v.Hi == 0:
		dst = appendPadded(dst, v.Lo, scale+1)
	default:
		high, low := bits.Div64(uint64(v.Hi), v.Lo, 1e19)
		dst = appendPadded(appendPadded(dst, high, scale+1-19), low, 19)
	}
	if scale > 0 {
		dst = slices.Insert(dst, len(dst)-scale, '.')
	}
	return dst
}

// AppendDate appends days since 1970 as 2006-01-02. A year outside 0 to 9999 has a sign.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := Civil(days)
	switch {
	case year < 0:
		dst = appendPadded(append(dst, '-'), uint64(-year), 4)
	case year > 9999:
		dst = appendUint(append(dst, '+'), uint64(year))
	default:
		dst = binary.LittleEndian.AppendUint32(dst, uint32(pair(uint32(year)/100)|pair(uint32(year)%100)<<16))
	}
	return appendWord(dst, '-'|pair(uint32(month))<<8|'-'<<24|pair(uint32(day))<<32, 6)
}

// AppendTimestamp appends microseconds since 1970 as 2006-01-02T15:04:05.000000,
// with a Z if zoned. The width is fixed, so that the text sorts as the times do.
func AppendTimestamp(dst []byte, micros int64, zoned bool) []byte {
	days, rest := SplitDay(micros)
	dst = AppendTime(append(AppendDate(dst, days), 'T'), rest)
	if zoned {
		dst = append(dst, 'Z')
	}
	return dst
}

// AppendTime appends microseconds since midnight as 15:04:05.000000.
func AppendTime(dst []byte, micros int64) []byte {
	seconds, fraction := uint32(uint64(micros)/1e6), uint64(micros)%1e6
	dst = appendWord(dst, pair(seconds/3600)|':'<<16|pair(seconds/60%60)<<24|':'<<40|pair(seconds%60)<<48, 8)
	return appendWord(dst, (eightDigits(fraction)|zeros)>>16<<8|'.', 7)
}

// AppendUUID appends the usual text of a UUID.
func AppendUUID(dst []byte, id [16]byte) []byte {
	rest := id[:]
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, rest = append(hex.AppendEncode(dst, rest[:size]), '-'), rest[size:]
	}
	return hex.AppendEncode(dst, rest)
}
