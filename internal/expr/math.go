package expr

import (
	"errors"
	"math"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var mathFunctions = catalog{
	"sqrt": unaryMath(math.Sqrt), "cbrt": unaryMath(math.Cbrt), "exp": unaryMath(math.Exp), "rint": unaryMath(math.RoundToEven),
	"sin": unaryMath(math.Sin), "cos": unaryMath(math.Cos), "tan": unaryMath(math.Tan),
	"asin": unaryMath(math.Asin), "acos": unaryMath(math.Acos), "atan": unaryMath(math.Atan),
	"degrees": unaryMath(func(x float64) float64 { return x * (180 / math.Pi) }),
	"radians": unaryMath(func(x float64) float64 { return x * (math.Pi / 180) }),
	"sign":    unaryMath(signum), "signum": unaryMath(signum),
	"sinh": unaryMath(math.Sinh), "cosh": unaryMath(math.Cosh), "tanh": unaryMath(math.Tanh), "expm1": unaryMath(math.Expm1),
	"asinh": unaryMath(asinh), "acosh": unaryMath(func(x float64) float64 { return math.Log(x + math.Sqrt(float64(x*x)-1)) }),
	"atanh": unaryMath(func(x float64) float64 { return (math.Log1p(x) - math.Log1p(-x)) / 2 }),
	"cot":   reciprocal(math.Tan), "sec": reciprocal(math.Cos), "csc": reciprocal(math.Sin),
	"atan2": binaryMath(func(y, x float64) float64 { return math.Atan2(y+0, x+0) }), // the sums turn -0.0 into 0.0
	"pow":   binaryMath(power), "power": binaryMath(power), "hypot": binaryMath(math.Hypot),
	"pi": simple(doubleType, func(r *row) error { return r.putFloat(math.Pi) }),
	"e":  simple(doubleType, func(r *row) error { return r.putFloat(math.E) }),

	"log1p": logarithm(math.Log1p, -1),
	"log2":  logarithm(func(x float64) float64 { return math.Log(x) / math.Ln2 }, 0),
	"ln":    logarithm(math.Log, 0), "log10": logarithm(log10, 0),
	"log": {1, 2, false, func(args []*node) (*node, error) {
		if len(args) == 1 {
			return logarithm(math.Log, 0).build(args)
		}
		return simple(doubleType, func(r *row) error {
			if r.float(0) <= 0 || r.float(1) <= 0 {
				return r.putNull()
			}
			return r.putFloat(math.Log(r.float(1)) / math.Log(r.float(0)))
		}, doubleType, doubleType).build(args)
	}},

	"round": {1, 2, false, rounded(halfUp)}, "bround": {1, 2, false, rounded(halfEven)},
	"floor": {1, 2, false, rounded(downward)},
	"ceil":  {1, 2, false, rounded(upward)}, "ceiling": {1, 2, false, rounded(upward)},

	"isnan": {1, 1, false, func(args []*node) (*node, error) { return isNaN(args[0]) }},
	"nanvl": {2, 2, false, nanvl},
}

func nanvl(args []*node) (*node, error) {
	t := doubleType
	if second := args[1].typ.Kind; args[0].typ.Kind == schema.Float && (second == schema.Float || second == schema.Void) {
		t = floatType
	}
	if err := coerceEach(args, t); err != nil {
		return nil, err
	}
	nan, err := isNaN(args[0])
	if err != nil {
		return nil, err
	}
	return caseWhen([]*node{nan, args[1], args[0]})
}

func unaryMath(fn func(float64) float64) function {
	return simple(doubleType, func(r *row) error { return r.putFloat(fn(r.float(0))) }, doubleType)
}

func binaryMath(fn func(a, b float64) float64) function {
	return simple(doubleType, func(r *row) error { return r.putFloat(fn(r.float(0), r.float(1))) }, doubleType, doubleType)
}

func reciprocal(fn func(float64) float64) function {
	return unaryMath(func(x float64) float64 { return 1 / fn(x) })
}

// power is undefined for 1 to a power that is not finite, as in Java.
func power(base, exponent float64) float64 {
	if math.Abs(base) == 1 && (math.IsNaN(exponent) || math.IsInf(exponent, 0)) {
		return math.NaN()
	}
	return math.Pow(base, exponent)
}

// asinh uses Spark's formula, which is less exact than math.Asinh.
func asinh(x float64) float64 {
	if math.IsInf(x, -1) {
		return x
	}
	return math.Log(x + math.Sqrt(float64(x*x)+1))
}

// logarithm is null up to the bound, where it is undefined.
func logarithm(fn func(float64) float64, bound float64) function {
	return simple(doubleType, func(r *row) error {
		if r.float(0) <= bound {
			return r.putNull()
		}
		return r.putFloat(fn(r.float(0)))
	}, doubleType)
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	v := math.Log10(x)
	if whole := math.Round(v); math.Abs(whole) < 300 && math.Pow10(int(whole)) == x {
		return whole
	}
	return v
}

func signum(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func isNaN(arg *node) (*node, error) {
	arg, err := coerce(arg, doubleType)
	if err != nil {
		return nil, err
	}
	return test(arg, nil, func(c *batch.Column) *batch.Column {
		out := make([]bool, c.Len)
		for i, v := range c.Floats {
			out[i] = math.IsNaN(v)
		}
		return truthColumn(out)
	}), nil
}

// rounded builds a function that keeps the number of digits after the point
// that its second argument gives.
func rounded(mode rounding) builder {
	return func(args []*node) (*node, error) {
		arg, err := numeric(args[0])
		if err != nil {
			return nil, err
		}
		toWhole := mode == downward || mode == upward
		switch {
		case toWhole && len(args) == 1 && arg.typ.Kind != schema.Decimal:
			return roundToLong(arg, mode)
		case toWhole && len(args) == 1 && arg.typ.Scale == 0:
			return arg, nil
		case toWhole:
			if arg, err = convert(args[0], decimalFor(args[0].typ)); err != nil {
				return nil, err
			}
		}
		places, err := coerce(append(args, intOf(intType, 0))[1], intType)
		switch {
		case err != nil:
			return nil, err
		case places.value == nil:
			return nil, errors.New("the number of digits must be a constant")
		}
		// Beyond these, no more is lost or kept.
		kept := int(min(max(places.value.Ints[0], -schema.MaxPrecision-1), 400))
		t := arg.typ
		if t.Kind == schema.Decimal { // for null digits, Spark gives the type of 0 digits
			scale := min(t.Scale, max(kept, 0))
			t = schema.DecimalOf(min(max(wholeDigits(t), -kept)+1+scale, schema.MaxPrecision), scale)
		}
		switch {
		case places.isNull():
			return nullOf(t), nil
		case isFloat(t.Kind):
			return rowwise(t, func(r *row) error { return r.roundFloat(kept, mode) }, arg), nil
		}
		return rowwise(t, func(r *row) error {
			dropped := max(r.scale(0)-kept, 0)
			return r.putLarge(r.divide(r.large(&r.x, 0, r.scale(0)), powersOfTen[dropped], mode), r.scale(0)-dropped)
		}, arg), nil
	}
}

// decimalFor returns the type that Spark gives a value where it needs some decimal.
func decimalFor(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Float:
		return schema.DecimalOf(14, 7)
	case schema.Double:
		return schema.DecimalOf(30, 15)
	case schema.String, schema.Void:
		return schema.DecimalOf(38, 18)
	}
	return asDecimal(t)
}

func roundToLong(arg *node, mode rounding) (*node, error) {
	if arg.typ.Kind.IsInteger() {
		return convert(arg, longType)
	}
	fn := math.Floor
	if mode == upward {
		fn = math.Ceil
	}
	return rowwise(longType, func(r *row) error { return r.putInt(nearestLong(fn(r.float(0)))) }, arg), nil
}

// nearestLong converts as Java does: it stops at the ends of the range, and takes NaN for 0.
func nearestLong(v float64) int64 {
	switch {
	case math.IsNaN(v):
		return 0
	case v >= math.MaxInt64:
		return math.MaxInt64
	}
	return int64(max(v, math.MinInt64))
}

// roundFloat rounds the shortest decimal spelling, so that 2.675 is a tie.
func (r *row) roundFloat(kept int, mode rounding) error {
	v := r.float(0)
	d, finite := r.floatText(v)
	scale := len(d.fraction) - d.exponent
	if !finite || v == 0 || scale <= kept {
		return r.putFloat(v)
	}
	r.digits(&r.x, d, scale)
	r.divide(&r.x, powersOfTen[min(scale-kept, schema.MaxPrecision)], mode)
	r.buf = strconv.AppendInt(append(strconv.AppendInt(r.buf[:0], r.x.Int64(), 10), 'e'), int64(-kept), 10)
	v, _ = strconv.ParseFloat(string(r.buf), 64)
	return r.putFloat(v)
}
