package expr

import (
	"bytes"
	"math"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// appendText writes value i of c as Spark casts it to a string.
func appendText(dst []byte, c *batch.Column, i int) []byte {
	if c.IsNull(i) {
		return append(dst, "null"...)
	}
	switch kind := c.Type.Kind; kind {
	case schema.Float, schema.Double:
		return appendJavaFloat(dst, c.Floats[i], scalar.BitSize(kind))
	case schema.String, schema.Binary:
		return append(dst, c.BytesAt(i)...)
	case schema.Timestamp, schema.TimestampNTZ:
		dst = scalar.AppendDate(dst, scalar.FloorDiv(c.Ints[i], microsPerDay))
		return timestampTime(c.Ints[i]).AppendFormat(dst, " 15:04:05.999999")
	case schema.Array, schema.Map:
		return appendListText(dst, c, i)
	case schema.Struct, schema.Variant:
		dst = append(dst, '{')
		for j, child := range c.Children {
			dst = appendText(appendComma(dst, j), child, i)
		}
		return append(dst, '}')
	}
	return scalar.AppendText(dst, c, i)
}

func appendComma(dst []byte, position int) []byte {
	if position == 0 {
		return dst
	}
	return append(dst, ", "...)
}

func appendListText(dst []byte, c *batch.Column, i int) []byte {
	brackets := "[]"
	if c.Type.Kind == schema.Map {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	from, to := c.Span(i)
	for j := from; j < to; j++ {
		dst = appendText(appendComma(dst, j-from), c.Children[0], j)
		if c.Type.Kind == schema.Map {
			dst = appendText(append(dst, " -> "...), c.Children[1], j)
		}
	}
	return append(dst, brackets[1])
}

// appendJavaFloat writes 1.0, 0.001 and 1.0E7 as Java does.
func appendJavaFloat(dst []byte, v float64, size int) []byte {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return scalar.AppendFloat(dst, v, size)
	}
	format := byte('E')
	if magnitude := math.Abs(v); v == 0 || magnitude >= 1e-3 && magnitude < 1e7 {
		format = 'f'
	}
	var space [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(space[:0], v, format, -1, size), []byte("E"))
	if scientific && bytes.IndexByte(digits, '.') < 0 { // the nearest of two digits, as in 4.9E-324
		digits, exponent, _ = bytes.Cut(strconv.AppendFloat(space[:0], v, format, 1, size), []byte("E"))
	}
	if dst = append(dst, digits...); bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst
	}
	power, _ := strconv.Atoi(string(exponent))
	return strconv.AppendInt(append(dst, 'E'), int64(power), 10)
}
