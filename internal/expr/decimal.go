package expr

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxSmallPower is the greatest power of ten in an int64.
const maxSmallPower = 18

// powersOfTen covers the scale of any product or quotient of two decimals.
var powersOfTen = func() []*big.Int {
	powers := []*big.Int{big.NewInt(1)}
	for i := range 3 * schema.MaxPrecision {
		powers = append(powers, new(big.Int).Mul(powers[i], big.NewInt(10)))
	}
	return powers
}()

func smallPower(n int) int64 { return powersOfTen[n].Int64() }

func addChecked(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }
func subChecked(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func mulChecked(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	signedHi := int64(hi) - a>>63&b - b>>63&a
	return int64(lo), signedHi == int64(lo)>>63
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }

// The methods below take an integer as a decimal of scale 0.

func (r *row) scale(arg int) int { return r.args[arg].Type.Scale }

// small returns the digits of an argument at a scale no less than its own, if they fit.
func (r *row) small(arg, scale int) (int64, bool) {
	c, i := r.at(arg)
	v, fits := c.DecimalAt(i).Int64()
	shift := scale - c.Type.Scale
	if !fits || shift > maxSmallPower {
		return 0, false
	}
	return mulChecked(v, smallPower(shift))
}

// large sets dst to the digits of an argument at a scale no less than its own.
func (r *row) large(dst *big.Int, arg, scale int) *big.Int {
	c, i := r.at(arg)
	v := c.DecimalAt(i)
	negative := v.Hi < 0
	if negative {
		v = v.Neg()
	}
	var magnitude [16]byte
	binary.BigEndian.PutUint64(magnitude[:], uint64(v.Hi))
	binary.BigEndian.PutUint64(magnitude[8:], v.Lo)
	dst.Mul(r.z.SetBytes(magnitude[:]), powersOfTen[scale-c.Type.Scale])
	if negative {
		dst.Neg(dst)
	}
	return dst
}

// rounding says what happens to digits that do not fit.
type rounding uint8

const (
	halfUp rounding = iota // a half goes away from zero
	halfEven
	towardZero
	downward
	upward
)

// divide sets n to n/d, rounded. Neither may be r.z.
func (r *row) divide(n, d *big.Int, mode rounding) *big.Int {
	sign := n.Sign() * d.Sign()
	n.QuoRem(n, d, &r.z)
	if r.z.Sign() == 0 {
		return n
	}
	half := r.z.Lsh(&r.z, 1).CmpAbs(d)
	if mode == halfUp && half >= 0 || mode == halfEven && (half > 0 || half == 0 && n.Bit(0) == 1) ||
		mode == downward && sign < 0 || mode == upward && sign > 0 {
		n.Add(n, r.z.SetInt64(int64(sign)))
	}
	return n
}

// putLarge appends n/10^scale as a decimal or an integer, rounding half up. It changes n.
func (r *row) putLarge(n *big.Int, scale int) error {
	t := &r.out.Type
	if scale > t.Scale {
		r.divide(n, powersOfTen[scale-t.Scale], halfUp)
	} else if scale < t.Scale {
		n.Mul(r.z.Set(n), powersOfTen[t.Scale-scale])
	}
	if t.Kind != schema.Decimal {
		return r.putChecked(n.Int64(), n.IsInt64())
	}
	if n.CmpAbs(powersOfTen[t.Precision]) >= 0 {
		return r.overflow()
	}
	v, _ := batch.Int128FromBig(n)
	r.out.AppendDecimal(v)
	return nil
}

// putSmall is putLarge for a decimal, quicker where no digit is dropped.
func (r *row) putSmall(n int64, scale int) error {
	t := &r.out.Type
	if shift := t.Scale - scale; shift >= 0 && shift <= maxSmallPower {
		v, ok := mulChecked(n, smallPower(shift))
		if ok && (t.Precision > maxSmallPower || -smallPower(t.Precision) < v && v < smallPower(t.Precision)) {
			r.out.AppendDecimal(batch.Int128Of(v))
			return nil
		}
	}
	return r.putLarge(r.x.SetInt64(n), scale)
}

// decimalFloat returns the float of the given size that is nearest to an argument.
func (r *row) decimalFloat(arg, size int) float64 {
	scale := r.scale(arg)
	// One division of two exact doubles is correctly rounded.
	if v, ok := r.small(arg, scale); ok && size == 64 && scale <= maxSmallPower && -1<<53 < v && v < 1<<53 {
		return float64(v) / math.Pow10(scale)
	}
	c, i := r.at(arg)
	r.buf = appendText(r.buf[:0], c, i)
	v, _ := strconv.ParseFloat(string(r.buf), size)
	return v
}

// decimalText is a number in the form [-]whole.fraction e exponent.
type decimalText struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func scanDecimal(text []byte) (d decimalText, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		exponent, err := strconv.ParseInt(string(text[at+1:]), 10, 32)
		if err != nil {
			return d, false
		}
		d.exponent, text = int(exponent), text[:at]
	}
	d.whole, d.fraction, _ = bytes.Cut(text, []byte("."))
	ok = len(d.whole)+len(d.fraction) > 0 && digitsLength(d.whole) == len(d.whole) && digitsLength(d.fraction) == len(d.fraction)
	d.whole = bytes.TrimLeft(d.whole, "0")
	return d, ok
}

// exactType returns the least type that holds d. Its precision may be excessive.
func (d decimalText) exactType() schema.Type {
	scale := max(len(d.fraction)-d.exponent, 0)
	return schema.DecimalOf(max(max(len(d.whole)+d.exponent, 0)+scale, 1), scale)
}

// digits sets dst to d at the given scale, dropping further digits. It fails
// if d is too large for any decimal.
func (r *row) digits(dst *big.Int, d decimalText, scale int) bool {
	dst.SetInt64(0)
	written := len(d.whole) + len(d.fraction)
	for i := range len(d.whole) + d.exponent + scale {
		digit := byte('0')
		switch {
		case i < len(d.whole):
			digit = d.whole[i]
		case i < written:
			digit = d.fraction[i-len(d.whole)]
		case dst.Sign() == 0:
			return true
		}
		dst.Add(r.z.Mul(dst, powersOfTen[1]), r.y.SetInt64(int64(digit-'0')))
		if dst.Cmp(powersOfTen[schema.MaxPrecision+2]) > 0 {
			return false
		}
	}
	if d.negative {
		dst.Neg(dst)
	}
	return true
}

// putDecimalText appends a number to a decimal column, rounding half up.
func (r *row) putDecimalText(d decimalText) error {
	scale := r.out.Type.Scale + 1 // one more digit settles the rounding
	if !r.digits(&r.x, d, scale) {
		return r.overflow()
	}
	return r.putLarge(&r.x, scale)
}
