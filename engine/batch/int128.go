package batch

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strings"
)

// Int128 is a signed integer in two's complement: the digits of a wide decimal.
type Int128 struct {
	Hi int64
	Lo uint64
}

// Int128Of widens n.
func Int128Of(n int64) Int128 { return Int128{Hi: n >> 63, Lo: uint64(n)} }

// Int128FromBig converts n, and reports whether its magnitude is below 2^127.
func Int128FromBig(n *big.Int) (Int128, bool) {
	if n.BitLen() > 127 {
		return Int128{}, false
	}
	var buf [16]byte
	n.FillBytes(buf[:])
	v := Int128{Hi: int64(binary.BigEndian.Uint64(buf[:])), Lo: binary.BigEndian.Uint64(buf[8:])}
	if n.Sign() < 0 {
		v = v.Neg()
	}
	return v, true
}

// Big returns v as a big.Int.
func (v Int128) Big() *big.Int {
	n := big.NewInt(v.Hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(v.Lo))
}

// Int64 narrows v, and reports whether it fits.
func (v Int128) Int64() (int64, bool) { return int64(v.Lo), v.Hi == int64(v.Lo)>>63 }

// Neg returns -v.
func (v Int128) Neg() Int128 {
	lo, borrow := bits.Sub64(0, v.Lo, 0)
	return Int128{Hi: -v.Hi - int64(borrow), Lo: lo}
}

// Compare returns -1, 0 or 1 as v is less than, equal to or greater than w.
func (v Int128) Compare(w Int128) int {
	if v.Hi != w.Hi {
		return cmp.Compare(v.Hi, w.Hi)
	}
	return cmp.Compare(v.Lo, w.Lo)
}

// Decimal is the number Unscaled / 10^Scale.
type Decimal struct {
	Unscaled Int128
	Scale    int
}

// String returns the number with Scale digits after the point.
func (d Decimal) String() string {
	digits, negative := strings.CutPrefix(d.Unscaled.Big().String(), "-")
	if d.Scale > 0 {
		digits = strings.Repeat("0", max(0, d.Scale+1-len(digits))) + digits
		digits = digits[:len(digits)-d.Scale] + "." + digits[len(digits)-d.Scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
