package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// orders is a set of the ways in which two values may compare.
type orders uint8

const (
	less orders = 1 << iota
	equal
	greater
	anyOrder = less | equal | greater
)

// has reports whether the set holds a comparison's result of -1, 0 or 1.
func (o orders) has(sign int) bool { return o>>uint(sign+1)&1 == 1 }

var compareFunctions = catalog{
	"=": comparison(equal), "==": comparison(equal), "<>": comparison(less | greater), "!=": comparison(less | greater),
	"<": comparison(less), "<=": comparison(less | equal), ">": comparison(greater), ">=": comparison(greater | equal),
	"!<": comparison(greater | equal), "!>": comparison(less | equal),
	"<=>":        {2, 2, true, nullSafeEqual},
	"equal_null": {2, 2, true, nullSafeEqual},
	"in":         {2, many, true, in},
	"greatest":   {2, many, true, extreme(1)},
	"least":      {2, many, true, extreme(-1)},
}

func comparison(accepted orders) function {
	return function{2, 2, true, func(args []*node) (*node, error) { return compare(args[0], args[1], accepted) }}
}

func compare(left, right *node, accepted orders) (*node, error) {
	if accepted.has(-1) != accepted.has(1) {
		raisesLeft := accepted.has(-1) == accepted.has(0)
		left, right = wholeBound(left, right.typ, raisesLeft), wholeBound(right, left.typ, !raisesLeft)
	}
	args, err := makeComparable(left, right)
	if err != nil {
		return nil, err
	}
	n := node{typ: booleanType, args: args, safe: true}
	n.judge = func(s *statistics) outcomes { return s.compare(args[0], args[1], accepted) }
	return apply(n, func(args []*batch.Column) (*batch.Column, error) {
		return compareColumns(args[0], args[1], accepted), nil
	}), nil
}

// wholeBound rounds a decimal literal that bounds an integer, so that none of its digits is lost to a common type.
func wholeBound(n *node, other schema.Type, up bool) *node {
	if n.literal && n.typ.Kind == schema.Decimal && other.Kind.IsInteger() {
		mode := downward
		if up {
			mode = upward
		}
		n, _ = rounded(mode)([]*node{n})
	}
	return n
}

// makeComparable converts two operands to one type.
func makeComparable(left, right *node) ([]*node, error) {
	if left.unit != noUnit && right.typ.Kind.IsInteger() {
		return nil, fmt.Errorf("an interval can only be compared with another, such as INTERVAL 3 DAYS, and not with %s", right.typ)
	}
	left, right = decimalLiteral(left, right.typ), decimalLiteral(right, left.typ)
	if t, _ := widerType(left.typ, right.typ); keepsDigits(left.typ, t) && keepsDigits(right.typ, t) {
		left, right = narrowLiteral(left, right.typ), narrowLiteral(right, left.typ)
	}
	args, err := unify([]*node{left, right})
	if err != nil {
		return nil, err
	}
	return args, checkOrderable(args[0].typ)
}

// keepsDigits reports whether an exact number has the same value in the wider type.
func keepsDigits(t, wider schema.Type) bool {
	return isExact(t.Kind) && isExact(wider.Kind) && t.Scale <= wider.Scale
}

// decimalLiteral gives an integer literal beside a decimal just the digits that it has.
func decimalLiteral(n *node, other schema.Type) *node {
	if other.Kind == schema.Decimal && n.literal && n.typ.Kind.IsInteger() {
		n, _ = cast(n, operandDecimal(n), false)
	}
	return n
}

func checkOrderable(t schema.Type) error {
	if t.Contains(schema.Map) || t.Contains(schema.Variant) {
		return fmt.Errorf("values of type %s cannot be compared", t)
	}
	return nil
}

// narrowLiteral gives a constant the exact type t if that loses nothing, which
// saves converting each value of the column that it is compared with.
func narrowLiteral(n *node, t schema.Type) *node {
	if n.value == nil || !isExact(t.Kind) || !isExact(n.typ.Kind) {
		return n
	}
	narrowed, _ := cast(n, t, true)
	if back, _ := cast(narrowed, n.typ, true); back.isNull() || scalar.Compare(back.value, 0, n.value, 0) != 0 {
		return n
	}
	return narrowed
}

func compareColumns(a, b *batch.Column, accepted orders) *batch.Column {
	out := make([]bool, max(a.Len, b.Len))
	ma, mb := mask(a), mask(b)
	switch layout := a.Layout(); {
	case layout == batch.LayoutInts:
		x, y := a.Ints, b.Ints
		for i := range out {
			out[i] = accepted.has(toInt(x[i&ma] > y[i&mb]) - toInt(x[i&ma] < y[i&mb]))
		}
	case layout == batch.LayoutFloats:
		for i := range out {
			out[i] = accepted.has(cmp.Compare(-b.Floats[i&mb], -a.Floats[i&ma])) // negated, as cmp puts NaN first
		}
	case layout == batch.LayoutBytes && accepted.has(-1) == accepted.has(1):
		for i := range out {
			out[i] = bytes.Equal(a.BytesAt(i&ma), b.BytesAt(i&mb)) == (accepted == equal)
		}
	default:
		for i := range out {
			out[i] = accepted.has(scalar.Compare(a, i&ma, b, i&mb))
		}
	}
	return truthColumn(out, a, b)
}

func toInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// truthColumn returns the values, made null wherever one of the operands is.
func truthColumn(values []bool, operands ...*batch.Column) *batch.Column {
	nulls := eitherNull(len(values), operands...)
	for i, isNull := range nulls {
		values[i] = values[i] && !isNull
	}
	return &batch.Column{Type: booleanType, Len: len(values), Bools: values, Nulls: nulls}
}

// eitherNull marks which of n rows are null in any operand. It is nil if none is.
func eitherNull(n int, operands ...*batch.Column) (nulls []bool) {
	for _, c := range operands {
		if !c.HasNulls() {
			continue
		}
		if nulls == nil {
			nulls = make([]bool, n)
		}
		for i, m := 0, mask(c); i < n; i++ {
			nulls[i] = nulls[i] || c.Nulls[i&m]
		}
	}
	return nulls
}

func nullSafeEqual(args []*node) (*node, error) {
	same, err := compare(args[0], args[1], equal)
	if err != nil {
		return nil, err
	}
	return junction(true, isTrue(same), junction(false, isNull(args[0]), isNull(args[1]))), nil
}

// in compares in the type in which all its arguments meet. It searches a sorted
// column for the members that are constants, and compares with the others one by one.
func in(args []*node) (*node, error) {
	subject := args[0]
	args, err := unify(args)
	if err != nil {
		return nil, err
	}
	if !keepsDigits(subject.typ, args[0].typ) {
		subject = args[0]
	}
	members := batch.NewColumn(subject.typ)
	var tests []*node
	for _, member := range args[1:] {
		pair, err := makeComparable(subject, member)
		if err != nil {
			return nil, err
		}
		if m := pair[1]; pair[0] == subject && m.value != nil && !m.isNull() && m.typ.Equal(subject.typ) {
			members.AppendRange(m.value, 0, 1)
			continue
		}
		test, err := compare(pair[0], pair[1], equal)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if members.Len > 0 {
		tests = append(tests, inSet(subject, sortedCopy(members)))
	}
	return junction(true, tests...), nil
}

func sortedCopy(c *batch.Column) *batch.Column {
	order := sequence(c.Len)
	slices.SortFunc(order, func(i, j int32) int { return scalar.Compare(c, int(i), c, int(j)) })
	return copyRows(c, order)
}

func inSet(subject *node, set *batch.Column) *node {
	n := node{typ: booleanType, args: []*node{subject}, safe: true}
	n.judge = func(s *statistics) outcomes { return s.member(subject, set) }
	return apply(n, func(args []*batch.Column) (*batch.Column, error) {
		c, found := args[0], make([]bool, args[0].Len)
		if c.Layout() == batch.LayoutInts {
			for i, v := range c.Ints {
				_, found[i] = slices.BinarySearch(set.Ints, v)
			}
			return truthColumn(found, c), nil
		}
		for i := range found {
			_, found[i] = sort.Find(set.Len, func(j int) int { return scalar.Compare(c, i, set, j) })
		}
		return truthColumn(found, c), nil
	})
}

// extreme builds greatest or least, which pass over nulls.
func extreme(sign int) builder {
	return func(args []*node) (*node, error) {
		args, err := unify(args)
		if err != nil {
			return nil, err
		}
		t := args[0].typ
		return apply(node{typ: t, args: args}, eachRow(t, func(r *row) error {
			best, bestRow := r.at(0)
			for arg := range r.args {
				if c, i := r.at(arg); !c.IsNull(i) && (best.IsNull(bestRow) || scalar.Compare(c, i, best, bestRow) == sign) {
					best, bestRow = c, i
				}
			}
			return r.putCopy(best, bestRow)
		})), checkOrderable(t)
	}
}
