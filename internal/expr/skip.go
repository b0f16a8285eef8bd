package expr

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Bounds is what the log says about one column, or struct field, of a file.
//
// Pass statistics as the log has them. MayMatch allows for the ways in which
// writers record them: a string's maximum may be cut short, a timestamp's may
// lack its microseconds, and a float's may leave out NaN.
type Bounds struct {
	// Min and Max hold one value of the column's type, or are nil if unknown.
	Min, Max *batch.Column
	// Nulls and Rows count the nulls and all the rows, or are -1 if unknown.
	Nulls, Rows int64
	// Constant says that every row holds Min, which may be null, as in a
	// partition column. The other fields are then ignored.
	Constant bool
}

// MayMatch reports whether a condition may be true for any row of a file. The
// path given to bounds is a column's name in the schema, then any struct fields'.
func (e *Expr) MayMatch(bounds func(path []string) Bounds) bool {
	if e.Type().Kind != schema.Boolean {
		return true
	}
	return (&statistics{bounds: bounds}).outcomes(e.root).isTrue
}

// outcomes says what a condition may give for the rows of a file.
type outcomes struct{ isTrue, isFalse, isNull bool }

func (o outcomes) negated() outcomes { return outcomes{o.isFalse, o.isTrue, o.isNull} }

// span says what a node may give for the rows of a file.
type span struct {
	min, max          *batch.Column // nil if unbounded
	hasValue, hasNull bool
	// With cut set, a string may also be any that starts with max.
	cut bool
}

var anyValue = span{hasValue: true, hasNull: true}

// statistics judges nodes by the bounds of one file.
type statistics struct {
	bounds func(path []string) Bounds
}

func (s *statistics) outcomes(n *node) outcomes {
	if n.judge != nil && !s.isFixed(n) {
		return n.judge(s)
	}
	v := s.span(n)
	return outcomes{
		isTrue:  v.hasValue && (v.max == nil || v.max.Bools[0]),
		isFalse: v.hasValue && (v.min == nil || !v.min.Bools[0]),
		isNull:  v.hasNull,
	}
}

// isFixed reports whether n has one value for the whole file.
func (s *statistics) isFixed(n *node) bool {
	if n.path != nil {
		b := s.bounds(n.path)
		return b.Constant && b.Min != nil && b.Min.Type.Equal(n.typ)
	}
	for _, arg := range n.args {
		if !s.isFixed(arg) {
			return false
		}
	}
	return true
}

func (s *statistics) span(n *node) span {
	switch {
	case s.isFixed(n):
		value, err := n.eval(&frame{len: 1, fixed: func(path []string) *batch.Column { return s.bounds(path).Min }})
		if err != nil {
			return anyValue
		}
		if value.IsNull(0) {
			return span{hasNull: true}
		}
		return span{min: value, max: value, hasValue: true}
	case n.path != nil && isAtomic(n.typ.Kind):
		return storedSpan(n.typ, s.bounds(n.path))
	case n.ordered:
		v := s.span(n.args[0])
		v.min, v.max = n.mapBound(v.min), n.mapBound(v.max)
		return v
	}
	return anyValue
}

// mapBound applies an ordered node to a bound of its first argument.
func (n *node) mapBound(bound *batch.Column) *batch.Column {
	if bound == nil {
		return nil
	}
	mapped, err := n.kernel([]*batch.Column{bound})
	if err != nil {
		return nil
	}
	return mapped
}

func storedSpan(t schema.Type, b Bounds) span {
	usable := func(c *batch.Column) *batch.Column {
		if c == nil || c.Len != 1 || c.IsNull(0) || !c.Type.Equal(t) || isFloat(t.Kind) && math.IsNaN(c.Floats[0]) {
			return nil
		}
		return c
	}
	v := span{min: usable(b.Min), max: usable(b.Max), hasNull: b.Nulls != 0, hasValue: b.Rows < 0 || b.Nulls != b.Rows}
	switch {
	case v.max == nil:
	case isFloat(t.Kind):
		v.max = nil // NaN is the greatest value, and may be anywhere
	case isTimestamp(t.Kind):
		const millisecond = 1000
		v.max = intOf(t, min(v.max.Ints[0], math.MaxInt64-millisecond)+millisecond).value
	case batch.LayoutOf(t) == batch.LayoutBytes:
		// The spaces that pad a char sort above control characters.
		text := v.max.BytesAt(0)
		if i := slices.IndexFunc(text, func(c byte) bool { return c < ' ' }); i >= 0 {
			v.max = bytesOf(t, string(text[:i])).value
		}
		v.cut = true
	}
	return v
}

// exceeds compares the greatest value that v may hold with value i of c.
func (v span) exceeds(c *batch.Column, i int) int {
	if v.max == nil || c == nil || v.cut && bytes.HasPrefix(c.BytesAt(i), v.max.BytesAt(0)) {
		return 1
	}
	return scalar.Compare(v.max, 0, c, i)
}

func (s *statistics) compare(left, right *node, accepted orders) outcomes {
	a, b := s.span(left), s.span(right)
	o := outcomes{isNull: a.hasNull || b.hasNull}
	if !a.hasValue || !b.hasValue {
		return o
	}
	possible := anyOrder
	if left.typ.Equal(right.typ) {
		above, below := a.exceeds(b.min, 0), b.exceeds(a.min, 0)
		if above <= 0 {
			possible &^= greater
		}
		if below <= 0 {
			possible &^= less
		}
		if above < 0 || below < 0 {
			possible &^= equal
		}
	}
	o.isTrue, o.isFalse = possible&accepted != 0, possible&^accepted != 0
	return o
}

// member judges a search of the sorted set.
func (s *statistics) member(subject *node, set *batch.Column) outcomes {
	v := s.span(subject)
	first := sort.Search(set.Len, func(i int) bool { return v.min == nil || scalar.Compare(set, i, v.min, 0) >= 0 })
	return outcomes{
		isTrue:  v.hasValue && first < set.Len && v.exceeds(set, first) >= 0,
		isFalse: v.hasValue,
		isNull:  v.hasNull,
	}
}

// startsWith judges a condition that only strings with the given prefix meet.
func (s *statistics) startsWith(subject *node, prefix *batch.Column) outcomes {
	v := s.span(subject)
	prefixed := span{min: prefix, max: prefix, cut: true}
	return outcomes{
		isTrue:  v.hasValue && v.exceeds(prefix, 0) >= 0 && prefixed.exceeds(v.min, 0) >= 0,
		isFalse: v.hasValue,
		isNull:  v.hasNull,
	}
}

func (s *statistics) isNull(arg *node) outcomes {
	v := s.span(arg)
	return outcomes{isTrue: v.hasNull, isFalse: v.hasValue}
}

// junction judges AND, and OR as the negation of AND over negated operands.
func (s *statistics) junction(isOr bool, args []*node) outcomes {
	all := outcomes{isTrue: true}
	for _, arg := range args {
		o := s.outcomes(arg)
		if isOr {
			o = o.negated()
		}
		all = outcomes{
			isTrue:  all.isTrue && o.isTrue,
			isFalse: all.isFalse || o.isFalse,
			isNull:  all.isNull && (o.isTrue || o.isNull) || all.isTrue && o.isNull,
		}
	}
	if isOr {
		return all.negated()
	}
	return all
}

// ValueSet is values that are looked for in one column.
type ValueSet struct {
	column *node
	sorted *batch.Column
	ranged bool // sorted holds only the least and the greatest
}

// NewValueSet takes padded values that are not null. Of very many it keeps only
// the range, as they would take long to sort and would miss few files within it.
func NewValueSet(column schema.Field, values *batch.Column) *ValueSet {
	const mostSorted = 1 << 18
	set := &ValueSet{column: PaddingOf(column).reading(reference(values.Type, []string{column.Name}, nil)), ranged: values.Len > mostSorted}
	if !set.ranged {
		set.sorted = sortedCopy(values)
		return set
	}
	rows := sequence(values.Len)
	order := func(i, j int32) int { return scalar.Compare(values, int(i), values, int(j)) }
	set.sorted = copyRows(values, []int32{slices.MinFunc(rows, order), slices.MaxFunc(rows, order)})
	return set
}

// MayMatch reports whether a file may hold any of the values.
func (set *ValueSet) MayMatch(bounds func(path []string) Bounds) bool {
	s := &statistics{bounds: bounds}
	if !set.ranged {
		return s.member(set.column, set.sorted).isTrue
	}
	v := s.span(set.column)
	return v.hasValue && v.exceeds(set.sorted, 0) >= 0 && (v.min == nil || scalar.Compare(v.min, 0, set.sorted, 1) <= 0)
}
