package scalar

import (
	"bytes"
	"math/bits"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
)

// ParseDecimal reads a number such as -12.50 or 1.25E+1 as the unscaled value
// of a decimal(precision, scale), which must hold it exactly.
func ParseDecimal(text []byte, precision, scale int) (batch.Int128, error) {
	c := Cursor{Rest: text}
	sign := c.Sign()
	whole := c.digits()
	var fraction []byte
	if c.Skip('.') {
		fraction = c.digits()
	}
	if len(whole)+len(fraction) == 0 {
		return batch.Int128{}, ErrSyntax
	}
	shift := scale // how far the point moves to the right
	if c.Skip('e') || c.Skip('E') {
		exponent, err := strconv.ParseInt(string(c.Rest), 10, 32)
		if err != nil {
			return batch.Int128{}, ErrSyntax
		}
		shift += int(exponent)
	} else if len(c.Rest) > 0 {
		return batch.Int128{}, ErrSyntax
	}

	if fraction = bytes.TrimRight(fraction, "0"); len(fraction) == 0 {
		trimmed := bytes.TrimRight(whole, "0")
		whole, shift = trimmed, shift+len(whole)-len(trimmed)
	}
	shift -= len(fraction)
	if whole = bytes.TrimLeft(whole, "0"); len(whole) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	switch count := len(whole) + len(fraction); {
	case count == 0:
		return batch.Int128{}, nil
	case count+shift > precision:
		return batch.Int128{}, ErrRange
	case shift < 0:
		return batch.Int128{}, ErrInexact
	}

	var v batch.Int128
	for _, part := range [][]byte{whole, fraction} {
		for _, digit := range part {
			v = pushDigit(v, digit-'0')
		}
	}
	for range shift {
		v = pushDigit(v, 0)
	}
	if sign < 0 {
		v = v.Neg()
	}
	return v, nil
}

func pushDigit(v batch.Int128, digit byte) batch.Int128 {
	high, low := bits.Mul64(v.Lo, 10)
	low, carry := bits.Add64(low, uint64(digit), 0)
	return batch.Int128{Hi: v.Hi*10 + int64(high+carry), Lo: low}
}
