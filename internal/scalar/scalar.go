// Package scalar formats, parses, orders and keys single values, without
// allocating. Its text forms are the ones that row views show.
package scalar

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/deltafs/deltafs/engine/batch"
)

// The reasons for which text is not a value.
var (
	ErrSyntax  = errors.New("not in a recognised form")
	ErrRange   = errors.New("out of range")
	ErrInexact = errors.New("has more digits than the type keeps")
)

// Compare orders value i of a and value j of b, which have one type, as Spark
// does: null first, NaN last, the two zeros equal, strings by their bytes, and
// nested values part by part.
func Compare(a *batch.Column, i int, b *batch.Column, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return compareBools(bNull, aNull)
	}
	switch a.Layout() {
	case batch.LayoutBools:
		return compareBools(a.Bools[i], b.Bools[j])
	case batch.LayoutInts:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case batch.LayoutFloats:
		return cmp.Compare(-b.Floats[j], -a.Floats[i]) // cmp puts NaN first
	case batch.LayoutWides:
		return a.Wides[i].Compare(b.Wides[j])
	case batch.LayoutBytes:
		return bytes.Compare(a.BytesAt(i), b.BytesAt(j))
	case batch.LayoutList:
		i, aEnd := a.Span(i)
		j, bEnd := b.Span(j)
		for ; i < aEnd && j < bEnd; i, j = i+1, j+1 {
			if order := compareChildren(a, i, b, j); order != 0 {
				return order
			}
		}
		return cmp.Compare(aEnd-i, bEnd-j)
	}
	return compareChildren(a, i, b, j)
}

func compareChildren(a *batch.Column, i int, b *batch.Column, j int) int {
	for k, child := range a.Children {
		if order := Compare(child, i, b.Children[k], j); order != 0 {
			return order
		}
	}
	return 0
}

func compareBools(a, b bool) int { return int(bit(a)) - int(bit(b)) }

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// AppendKey appends bytes that are the same for two values of one type exactly
// when Compare finds them equal. Keys of several columns can be joined.
func AppendKey(dst []byte, c *batch.Column, i int) []byte {
	if c.IsNull(i) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	from, to := i, i+1
	switch c.Layout() {
	case batch.LayoutBools:
		return append(dst, bit(c.Bools[i]))
	case batch.LayoutInts:
		return binary.BigEndian.AppendUint64(dst, uint64(c.Ints[i]))
	case batch.LayoutFloats:
		v := c.Floats[i]
		if v == 0 {
			v = 0
		} else if math.IsNaN(v) {
			v = math.NaN()
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v))
	case batch.LayoutWides:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(c.Wides[i].Hi)), c.Wides[i].Lo)
	case batch.LayoutBytes:
		value := c.BytesAt(i)
		return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
	case batch.LayoutList:
		from, to = c.Span(i)
		dst = binary.AppendUvarint(dst, uint64(to-from))
	}
	for row := from; row < to; row++ {
		for _, child := range c.Children {
			dst = AppendKey(dst, child, row)
		}
	}
	return dst
}
