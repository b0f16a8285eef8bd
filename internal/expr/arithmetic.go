package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var arithmeticFunctions = catalog{
	"+":        {2, 2, true, addition.build},
	"-":        {2, 2, true, subtraction.build},
	"*":        {2, 2, true, multiplication.build},
	"/":        {2, 2, true, division.build},
	"%":        {2, 2, false, remainder.build},
	"mod":      {2, 2, false, remainder.build},
	"pmod":     {2, 2, false, pmod},
	"div":      {2, 2, true, integerDivision},
	"negative": {1, 1, true, signChange(func(bool) bool { return true })},
	"positive": {1, 1, true, signChange(func(bool) bool { return false })},
	"abs":      {1, 1, true, signChange(func(negative bool) bool { return negative })},

	"make_ym_interval": function{2, 2, false, makeYearMonthInterval}.optional(noAmount, noAmount),
	"make_dt_interval": function{4, 4, false, makeDayTimeInterval}.optional(noAmount, noAmount, noAmount, noAmount),
	"make_interval":    function{7, 7, false, makeCalendarInterval}.optional(slices.Repeat([]*node{noAmount}, 7)...),

	"&":          bitwise(func(a, b int64) int64 { return a & b }),
	"|":          bitwise(func(a, b int64) int64 { return a | b }),
	"^":          bitwise(func(a, b int64) int64 { return a ^ b }),
	"~":          {1, 1, false, complement},
	"<<":         shift(shiftLeft),
	"shiftleft":  shift(shiftLeft),
	">>":         shift(shiftRight),
	"shiftright": shift(shiftRight),

	">>>": shift(shiftRightUnsigned), "shiftrightunsigned": shift(shiftRightUnsigned),
}

var errDivisionByZero = errors.New("division by zero")

// operator is binary arithmetic, for each kind of number.
type operator struct {
	divides bool                           // the right operand must not be zero
	ints    func(a, b int64) (int64, bool) // nil if integers are taken as doubles
	floats  func(a, b float64) float64
	// decimals takes operands of any exact types, and digits gives its result's
	// digits before and after the point.
	decimals rowFunc
	digits   func(a, b schema.Type) (whole, scale int)
	times    func(left, right *node) (*node, error) // nil unless it takes times or intervals
}

func wholeDigits(t schema.Type) int { return t.Precision - t.Scale }

func sumDigits(a, b schema.Type) (int, int) {
	return max(wholeDigits(a), wholeDigits(b)) + 1, max(a.Scale, b.Scale)
}

func remainderDigits(a, b schema.Type) (int, int) {
	return min(wholeDigits(a), wholeDigits(b)), max(a.Scale, b.Scale)
}

var (
	addition = operator{
		ints: addChecked, floats: func(a, b float64) float64 { return a + b },
		decimals: aligned(addChecked, (*big.Int).Add), digits: sumDigits, times: addTimes,
	}
	subtraction = operator{
		ints: subChecked, floats: func(a, b float64) float64 { return a - b },
		decimals: aligned(subChecked, (*big.Int).Sub), digits: sumDigits, times: subtractTimes,
	}
	multiplication = operator{
		ints: mulChecked, floats: func(a, b float64) float64 { return a * b },
		decimals: multiplyDecimals, times: multiplyInterval,
		digits: func(a, b schema.Type) (int, int) { return wholeDigits(a) + wholeDigits(b) + 1, a.Scale + b.Scale },
	}
	division = operator{
		divides: true, floats: func(a, b float64) float64 { return a / b }, decimals: divideDecimals, times: divideInterval,
		digits: func(a, b schema.Type) (int, int) {
			return wholeDigits(a) + b.Scale, max(leastKeptScale, a.Scale+b.Precision+1)
		},
	}
	remainder = operator{
		divides: true, ints: remainderInts, floats: math.Mod,
		decimals: aligned(remainderInts, (*big.Int).Rem), digits: remainderDigits,
	}
	positiveRemainder = operator{
		divides: true, floats: pmodFloats,
		decimals: aligned(pmodInts, pmodLarge), digits: remainderDigits,
	}
)

func remainderInts(a, b int64) (int64, bool) { return a % b, true }

// A negative remainder is raised by the divisor only if that is positive.

func pmodInts(a, b int64) (int64, bool) {
	if a%b < 0 && b > 0 {
		return a%b + b, true
	}
	return a % b, true
}

// pmod of ints and longs lets the sum of a negative remainder and divisor wrap, as in Java.
func pmod(args []*node) (*node, error) {
	t, _ := operandType(args[0], args[1])
	op, unused := positiveRemainder, 32*toInt(t.Kind == schema.Integer)
	op.ints = func(a, b int64) (int64, bool) {
		if a%b < 0 {
			return (a%b + b) << unused >> unused % b, true
		}
		return a % b, true
	}
	return op.build(args)
}

func pmodFloats(a, b float64) float64 {
	rest := math.Mod(a, b)
	if rest < 0 {
		return math.Mod(rest+b, b)
	}
	return rest
}

func pmodLarge(z, a, b *big.Int) *big.Int {
	if z.Rem(a, b).Sign() < 0 && b.Sign() > 0 {
		z.Add(z, b)
	}
	return z
}

func (op operator) build(args []*node) (*node, error) {
	left, right := args[0], args[1]
	if op.times != nil && (left.unit != noUnit || right.unit != noUnit || isTime(left.typ.Kind) || isTime(right.typ.Kind)) {
		return op.times(left, right)
	}
	t, err := operandType(left, right)
	if err != nil {
		return nil, err
	}
	if t.Kind == schema.Decimal {
		for i, arg := range args {
			if arg.typ.Kind == schema.Void {
				args[i] = nullOf(t)
			}
		}
		left, right = args[0], args[1]
		return rowwise(boundedDecimal(op.digits(operandDecimal(left), operandDecimal(right))), op.guard(op.decimals), args...), nil
	}
	if err = coerceEach(args, t); err == nil && op.ints == nil {
		t, err = doubleType, coerceEach(args, doubleType)
	}
	if err != nil {
		return nil, err
	}
	if t.Kind.IsInteger() {
		return apply(node{typ: t, args: args}, op.integerKernel), nil
	}
	return rowwise(t, op.guard(func(r *row) error { return r.putFloat(op.floats(r.float(0), r.float(1))) }), args...), nil
}

func (op operator) integerKernel(args []*batch.Column) (*batch.Column, error) {
	a, b, n := args[0], args[1], rowCount(args)
	out := &batch.Column{Type: a.Type, Len: n, Ints: make([]int64, n), Nulls: eitherNull(n, a, b)}
	least, most := scalar.IntRange(a.Type.Kind)
	for i, ma, mb := 0, mask(a), mask(b); i < n; i++ {
		if out.IsNull(i) {
			continue
		}
		if op.divides && b.Ints[i&mb] == 0 {
			return nil, &RowError{Row: i, Err: errDivisionByZero}
		}
		v, ok := op.ints(a.Ints[i&ma], b.Ints[i&mb])
		if !ok || v < least || v > most {
			return nil, &RowError{Row: i, Err: overflow(a.Type)}
		}
		out.Ints[i] = v
	}
	return out, nil
}

// operandType returns the kind of number in which two operands meet.
func operandType(left, right *node) (schema.Type, error) {
	t, ok := widerType(left.typ, right.typ)
	if ok && t.Kind == schema.Void {
		return doubleType, nil
	}
	if !ok || !isNumber(t.Kind) {
		return t, fmt.Errorf("the operands must be numbers, not %s and %s", left.typ, right.typ)
	}
	return t, nil
}

func (op operator) guard(fn rowFunc) rowFunc {
	if !op.divides {
		return fn
	}
	return func(r *row) error {
		if isZero(r.at(1)) {
			return errDivisionByZero
		}
		return fn(r)
	}
}

func isZero(c *batch.Column, i int) bool {
	if isFloat(c.Type.Kind) {
		return c.Floats[i] == 0
	}
	return c.DecimalAt(i) == batch.Int128{}
}

// operandDecimal gives an integer literal just the digits that it has.
func operandDecimal(n *node) schema.Type {
	if !n.literal || !n.typ.Kind.IsInteger() || n.typ.Kind == schema.Byte {
		return asDecimal(n.typ)
	}
	digits, _ := scanDecimal(appendText(nil, n.value, 0))
	return digits.exactType()
}

// leastKeptScale is how many digits after the point survive a lack of precision.
const leastKeptScale = 6

// boundedDecimal gives up digits after the point to keep those before it.
func boundedDecimal(whole, scale int) schema.Type {
	if whole+scale <= schema.MaxPrecision {
		return schema.DecimalOf(max(whole+scale, 1), scale)
	}
	return schema.DecimalOf(schema.MaxPrecision, max(schema.MaxPrecision-whole, min(scale, leastKeptScale)))
}

// aligned is decimal arithmetic on operands brought to one scale.
func aligned(small func(a, b int64) (int64, bool), large func(z, a, b *big.Int) *big.Int) rowFunc {
	return func(r *row) error {
		scale := max(r.scale(0), r.scale(1))
		a, aFits := r.small(0, scale)
		if b, bFits := r.small(1, scale); aFits && bFits {
			if v, ok := small(a, b); ok {
				return r.putSmall(v, scale)
			}
		}
		return r.putLarge(large(&r.x, r.large(&r.x, 0, scale), r.large(&r.y, 1, scale)), scale)
	}
}

func multiplyDecimals(r *row) error {
	aScale, bScale := r.scale(0), r.scale(1)
	a, aFits := r.small(0, aScale)
	b, bFits := r.small(1, bScale)
	if v, ok := mulChecked(a, b); ok && aFits && bFits {
		return r.putSmall(v, aScale+bScale)
	}
	r.z.Mul(r.large(&r.x, 0, aScale), r.large(&r.y, 1, bScale))
	return r.putLarge(r.x.Set(&r.z), aScale+bScale)
}

func divideDecimals(r *row) error {
	scale, common := r.out.Type.Scale, max(r.scale(0), r.scale(1))
	return r.putLarge(r.divide(r.large(&r.x, 0, common+scale), r.large(&r.y, 1, common), halfUp), scale)
}

func divideLongs(r *row) error {
	return r.putChecked(r.int(0)/r.int(1), r.int(0) != math.MinInt64 || r.int(1) != -1)
}

func integerDivision(args []*node) (*node, error) {
	t, err := operandType(args[0], args[1])
	switch {
	case args[0].unit != noUnit && args[0].typ.Kind == args[1].typ.Kind:
		return rowwise(longType, division.guard(divideLongs), args...), nil
	case err != nil:
		return nil, err
	case args[0].isNull() || args[1].isNull():
		return nullOf(longType), nil
	case isFloat(t.Kind):
		return nil, fmt.Errorf("the operands must be integers or decimals, not %s", t)
	case t.Kind.IsInteger():
		return simple(longType, division.guard(divideLongs), longType, longType).build(args)
	}
	return rowwise(longType, division.guard(func(r *row) error {
		scale := max(r.scale(0), r.scale(1))
		return r.putLarge(r.divide(r.large(&r.x, 0, scale), r.large(&r.y, 1, scale), towardZero), 0)
	}), args...), nil
}

// signChange builds a function that negates a number or an interval where flips says so.
func signChange(flips func(negative bool) bool) builder {
	return func(args []*node) (*node, error) {
		arg, err := numeric(args[0])
		if args[0].unit != noUnit {
			arg = args[0]
		} else if err != nil {
			return nil, err
		}
		t := arg.typ
		return apply(node{typ: t, args: []*node{arg}}, eachRow(t, strict(func(r *row) error {
			c, i := r.at(0)
			switch {
			case isFloat(t.Kind) && flips(math.Signbit(r.float(0))):
				return r.putFloat(-r.float(0))
			case isFloat(t.Kind) || !flips(c.DecimalAt(i).Hi < 0):
				return r.putCopy(c, i)
			case t.Kind == schema.Decimal:
				return r.negateDecimal()
			}
			v, ok := subChecked(0, r.int(0))
			return r.putChecked(v, ok && arg.unit.holds(v))
		}))), nil
	}
}

// decimal128Digits is the precision to which Spark rounds in some steps, although its decimals hold more.
const decimal128Digits = 34

// negateDecimal refuses a value that Spark's negation would round.
func (r *row) negateDecimal() error {
	c, i := r.at(0)
	if c.Type.Precision > decimal128Digits && r.large(&r.x, 0, r.scale(0)).CmpAbs(powersOfTen[decimal128Digits]) > 0 &&
		len(strings.Trim(r.x.String(), "-0")) > decimal128Digits {
		return fmt.Errorf("a number of more than %d digits cannot be negated as in Spark: subtract it from 0", decimal128Digits)
	}
	r.out.AppendDecimal(c.DecimalAt(i).Neg())
	return nil
}

// integerType returns the type in which the arguments of an operation on bits meet.
func integerType(args ...*node) (schema.Type, error) {
	t := byteType
	for _, arg := range args {
		if t, _ = widerType(t, arg.typ); !t.Kind.IsInteger() {
			return t, fmt.Errorf("the operands must be integers, not %s", arg.typ)
		}
	}
	if args[0].typ.Kind == schema.Void && args[len(args)-1].typ.Kind == schema.Void {
		return intType, nil
	}
	return t, nil
}

func complement(args []*node) (*node, error) {
	t, err := integerType(args...)
	if err != nil {
		return nil, err
	}
	return simple(t, func(r *row) error { return r.putInt(^r.int(0)) }, t).build(args)
}

func bitwise(op func(a, b int64) int64) function {
	return function{2, 2, false, func(args []*node) (*node, error) {
		t, err := integerType(args...)
		if err != nil {
			return nil, err
		}
		return simple(t, func(r *row) error { return r.putInt(op(r.int(0), r.int(1))) }, t, t).build(args)
	}}
}

// Shifts of a value whose type leaves the top bits of an int64 unused.

func shiftLeft(v, distance, unused int64) int64 { return v << distance << unused >> unused }
func shiftRight(v, distance, _ int64) int64     { return v >> distance }
func shiftRightUnsigned(v, distance, unused int64) int64 {
	return int64(uint64(v<<unused)>>distance) >> unused
}

// shift wraps both the distance and the result, as Java does. Only a long stays a long.
func shift(op func(v, distance, unused int64) int64) function {
	return function{2, 2, false, func(args []*node) (*node, error) {
		t, unused := intType, int64(32)
		if args[0].typ.Kind == schema.Long {
			t, unused = longType, 0
		}
		return simple(t, func(r *row) error { return r.putInt(op(r.int(0), r.int(1)&(63-unused), unused)) }, t, intType).build(args)
	}}
}
