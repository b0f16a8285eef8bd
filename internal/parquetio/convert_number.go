package parquetio

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// numberConversion plans the way from a stored number to a wanted one. The
// common cases, which include every type widening, have loops of their own; the
// rest go through text.
func numberConversion(leaf *node, to schema.Type, exact bool) (steps conversion) {
	from, form := leaf.typ, leaf.decodedForm()
	if leaf.storage == storedUnsigned {
		steps = append(steps, unsignedStep(leaf.physical()))
		form = batch.LayoutOf(from)
	}
	fitsInt32 := leaf.physical() == format.Int32 && leaf.storage != storedUnsigned
	switch {
	case isFloatKind(from.Kind) && (to.Kind == schema.Double || to.Kind == from.Kind):
		return steps
	case isFloatKind(from.Kind) && to.Kind == schema.Float:
		return append(steps, checkFloat32)
	case from.Kind.IsInteger() && (to.Kind == schema.Long || to.Kind == schema.Integer && fitsInt32):
		return steps
	case from.Kind.IsInteger() && isFloatKind(to.Kind):
		return append(steps, integersToFloats(to))
	case isFloatKind(from.Kind) || isFloatKind(to.Kind) || to.Scale < from.Scale:
		return append(steps, convertAsText(from, to))
	case form != batch.LayoutOf(to) || to.Scale != from.Scale:
		return append(steps, rescaleNumbers(from, to))
	case !exact && to.Kind == schema.Decimal && from.Kind == schema.Decimal && to.Precision >= from.Precision:
		return steps
	case form == batch.LayoutInts:
		return append(steps, checkIntRange(from, to))
	}
	return append(steps, rescaleNumbers(from, to))
}

// powersOfTen holds every power that a decimal's precision can be.
var powersOfTen = func() (powers [schema.MaxPrecision + 1]batch.Int128) {
	powers[0].Lo = 1
	for i := 1; i < len(powers); i++ {
		powers[i], _ = multiply128(powers[i-1], batch.Int128{Lo: 10})
	}
	return powers
}()

// multiply128 multiplies numbers that are not negative, and reports whether the product fits.
func multiply128(a, b batch.Int128) (batch.Int128, bool) {
	if a.Hi != 0 {
		a, b = b, a
	}
	carry, lo := bits.Mul64(a.Lo, b.Lo)
	over, hi := bits.Mul64(a.Lo, uint64(b.Hi))
	hi, wrapped := bits.Add64(hi, carry, 0)
	return batch.Int128{Hi: int64(hi), Lo: lo}, a.Hi == 0 && over == 0 && wrapped == 0 && int64(hi) >= 0
}

// unscaledRange returns the least and greatest values of an integer or decimal type.
func unscaledRange(t schema.Type) (least, greatest batch.Int128) {
	if t.Kind != schema.Decimal {
		low, high := scalar.IntRange(t.Kind)
		return batch.Int128Of(low), batch.Int128Of(high)
	}
	greatest = powersOfTen[t.Precision]
	greatest.Lo-- // the low half of these powers is never zero
	return greatest.Neg(), greatest
}

func doesNotFit(index int, text []byte, to schema.Type) *badValue {
	return &badValue{index, string(text), "does not fit " + to.String() + " exactly"}
}

func (v *denseValues) unscaledAt(i int) batch.Int128 {
	if v.form == batch.LayoutWides {
		return v.Wides[i]
	}
	return batch.Int128Of(v.Ints[i])
}

func checkIntRange(from, to schema.Type) conversionStep {
	low, high := unscaledRange(to)
	least, greatest := int64(low.Lo), int64(high.Lo)
	return func(v *denseValues) *badValue {
		for i, n := range v.Ints {
			if n < least || n > greatest {
				return doesNotFit(i, scalar.AppendDecimal(nil, batch.Int128Of(n), from.Scale), to)
			}
		}
		return nil
	}
}

// allocate prepares v to receive its values in another form, or in the same one.
func (v *denseValues) allocate(form batch.Layout) {
	switch form {
	case v.form:
	case batch.LayoutInts:
		extendBy(&v.Ints, v.Len)
	case batch.LayoutWides:
		extendBy(&v.Wides, v.Len)
	default:
		extendBy(&v.Floats, v.Len)
	}
}

// switchTo ends what allocate began.
func (v *denseValues) switchTo(form batch.Layout) {
	switch v.form {
	case form:
	case batch.LayoutInts:
		v.Ints = v.Ints[:0]
	case batch.LayoutWides:
		v.Wides = v.Wides[:0]
	default:
		v.Floats = v.Floats[:0]
	}
	v.form = form
}

func (v *denseValues) setUnscaled(form batch.Layout, i int, n batch.Int128) {
	if form == batch.LayoutWides {
		v.Wides[i] = n
	} else {
		v.Ints[i] = int64(n.Lo)
	}
}

// rescaleNumbers converts integers and decimals to a type of at least their scale.
func rescaleNumbers(from, to schema.Type) conversionStep {
	factor, form := powersOfTen[to.Scale-from.Scale], batch.LayoutOf(to)
	least, greatest := unscaledRange(to)
	return func(v *denseValues) *badValue {
		v.allocate(form)
		for i := range v.Len {
			stored := v.unscaledAt(i)
			n, ok := stored, true
			if to.Scale != from.Scale && stored.Hi >= 0 {
				n, ok = multiply128(stored, factor)
			} else if to.Scale != from.Scale {
				n, ok = multiply128(stored.Neg(), factor)
				n = n.Neg()
			}
			if !ok || n.Compare(least) < 0 || n.Compare(greatest) > 0 {
				return doesNotFit(i, scalar.AppendDecimal(nil, stored, from.Scale), to)
			}
			v.setUnscaled(form, i, n)
		}
		v.switchTo(form)
		return nil
	}
}

func checkFloat32(v *denseValues) *badValue {
	for i, x := range v.Floats {
		if float64(float32(x)) != x && !math.IsNaN(x) {
			return doesNotFit(i, scalar.AppendFloat(nil, x, 64), schema.Type{Kind: schema.Float})
		}
	}
	return nil
}

func integersToFloats(to schema.Type) conversionStep {
	return func(v *denseValues) *badValue {
		v.allocate(batch.LayoutFloats)
		for i, n := range v.Ints {
			x := float64(n)
			if to.Kind == schema.Float {
				x = float64(float32(x))
			}
			if x >= 1<<63 || int64(x) != n {
				return doesNotFit(i, strconv.AppendInt(nil, n, 10), to)
			}
			v.Floats[i] = x
		}
		v.switchTo(batch.LayoutFloats)
		return nil
	}
}

// convertAsText accepts a number if the wanted type shows it with the same digits.
func convertAsText(from, to schema.Type) conversionStep {
	form := batch.LayoutOf(to)
	var text, shown []byte
	return func(v *denseValues) *badValue {
		v.allocate(form)
		for i := range v.Len {
			var ok bool
			text = v.appendNumber(text[:0], i, from)
			if form == batch.LayoutFloats {
				x, _ := strconv.ParseFloat(string(text), scalar.BitSize(to.Kind))
				shown = scalar.AppendFloat(shown[:0], x, scalar.BitSize(to.Kind))
				back, err := scalar.ParseDecimal(shown, schema.MaxPrecision, from.Scale)
				v.Floats[i], ok = x, err == nil && back == v.unscaledAt(i)
			} else {
				n, err := scalar.ParseDecimal(text, schema.MaxPrecision, to.Scale)
				least, greatest := unscaledRange(to)
				v.setUnscaled(form, i, n)
				ok = err == nil && n.Compare(least) >= 0 && n.Compare(greatest) <= 0
			}
			if !ok {
				return doesNotFit(i, text, to)
			}
		}
		v.switchTo(form)
		return nil
	}
}

// appendNumber spells a whole float with all its digits, and any other with the fewest.
func (v *denseValues) appendNumber(dst []byte, i int, t schema.Type) []byte {
	if v.form != batch.LayoutFloats {
		return scalar.AppendDecimal(dst, v.unscaledAt(i), t.Scale)
	}
	if x := v.Floats[i]; x == math.Trunc(x) && math.Abs(x) < 1e38 {
		return strconv.AppendFloat(dst, x, 'f', 0, 64)
	}
	return scalar.AppendFloat(dst, v.Floats[i], scalar.BitSize(t.Kind))
}
