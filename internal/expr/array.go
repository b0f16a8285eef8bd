package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxElements is the most elements to which a function may grow an array.
const maxElements = 1 << 20

var errElements = fmt.Errorf("the result has more than %d elements", maxElements)

var arrayFunctions = catalog{
	"array_distinct":  onArrays(1, 1, setOperation(nil)),
	"array_union":     onArrays(2, 2, setOperation(nil)),
	"array_intersect": onArrays(2, 2, setOperation(func(inSecond bool) bool { return inSecond })),
	"array_except":    onArrays(2, 2, setOperation(func(inSecond bool) bool { return !inSecond })),
	"arrays_overlap":  onArrays(2, 2, arraysOverlap),
	"array_min":       onArrays(1, 1, extremeElement(-1)),
	"array_max":       onArrays(1, 1, extremeElement(1)),
	"sort_array":      onArrays(1, 2, sortArray(false)),
	"array_sort":      onArrays(1, 1, sortArray(true)),
	"array_position":  onArrays(2, 2, arrayPosition),
	"array_remove":    onArrays(2, 2, arrayRemove),
	"array_compact":   onArrays(1, 1, arrayCompact),
	"array_append":    onArrays(2, 2, extendArray(false)),
	"array_prepend":   onArrays(2, 2, extendArray(true)),
	"array_insert":    onArrays(3, 3, arrayInsert),
	"array_join":      onArrays(2, 3, simple(stringType, arrayJoin, stringArrayType, stringType).build),
	"arrays_zip":      onArrays(1, many, arraysZip),
	"flatten":         onArrays(1, 1, flatten),
	"slice":           onArrays(3, 3, sliceArray),
	"array_repeat":    {2, 2, false, arrayRepeat},
	"sequence":        {2, 3, true, makeSequence},
}

// onArrays is a function whose first argument is an array.
func onArrays(least, most int, build builder) function {
	return function{least, most, false, func(args []*node) (*node, error) {
		if args[0].typ.Kind != schema.Array {
			return nil, wrongType(args[0], "an array")
		}
		return build(args)
	}}
}

func elementType(array *node) schema.Type { return array.typ.Fields[0].Type }

// elements returns the column of an array's elements, and the positions of this row's in it.
func (r *row) elements(arg int) (*batch.Column, []int32) {
	c, from, to := r.list(arg)
	positions := make([]int32, to-from)
	for i := range positions {
		positions[i] = int32(from + i)
	}
	return c.Children[0], positions
}

// putElements appends an array of some values of c.
func (r *row) putElements(c *batch.Column, positions []int32) error {
	r.out.Children[0].AppendRows(c, positions)
	return r.putNested(nil)
}

// putNested ends a value whose parts were appended to the children, unless that failed.
func (r *row) putNested(err error) error {
	if err == nil {
		r.out.AppendNested()
	}
	return err
}

func (r *row) checkSize() error {
	if r.out.MemorySize() > maxColumnSize {
		return errColumnSize
	}
	return nil
}

// keySet holds values of one type. Like Spark's sets, it tells 0.0 from -0.0 unless they are nested.
type keySet map[string]bool

func setKey(c *batch.Column, i int) string {
	if isFloat(c.Type.Kind) && c.Floats[i] == 0 && math.Signbit(c.Floats[i]) {
		return ""
	}
	return string(scalar.AppendKey(nil, c, i))
}

func (s keySet) has(c *batch.Column, i int) bool { return s[setKey(c, i)] }

// add reports whether the value is new.
func (s keySet) add(c *batch.Column, i int) bool {
	before := len(s)
	s[setKey(c, i)] = true
	return len(s) > before
}

func (r *row) elementSet(arg int) keySet {
	set := keySet{}
	for c, from, to := r.list(arg); from < to; from++ {
		set.add(c.Children[0], from)
	}
	return set
}

// holdsNegativeZero looks through arguments that are all arrays.
func (r *row) holdsNegativeZero() bool {
	for arg := range r.args {
		c, from, to := r.list(arg)
		if c = c.Children[0]; isFloat(c.Type.Kind) && slices.ContainsFunc(c.Floats[from:to], func(v float64) bool { return v == 0 && math.Signbit(v) }) {
			return true
		}
	}
	return false
}

// setOperation keeps one of each element of the first array that keep accepts,
// or of all the arrays if keep is nil.
func setOperation(keep func(inSecond bool) bool) builder {
	return func(args []*node) (*node, error) {
		meetAsFloats(args)
		args, err := unify(args)
		if err != nil {
			return nil, err
		}
		return rowwise(args[0].typ, func(r *row) error {
			if r.holdsNegativeZero() {
				return fmt.Errorf("versions of Spark disagree on whether -0.0 is 0.0 in a set: %w", errors.ErrUnsupported)
			}
			sources, seen, second := len(r.args), keySet{}, keySet(nil)
			if keep != nil {
				sources, second = 1, r.elementSet(1)
			}
			for arg := range sources {
				for c, i, to := r.list(arg); i < to; i++ {
					if (keep == nil || keep(second.has(c.Children[0], i))) && seen.add(c.Children[0], i) {
						r.out.Children[0].AppendRange(c.Children[0], i, i+1)
					}
				}
			}
			return r.putNested(nil)
		}, args...), checkOrderable(args[0].typ)
	}
}

func arraysOverlap(args []*node) (*node, error) {
	meetAsFloats(args)
	args, err := unify(args)
	if err != nil {
		return nil, err
	}
	return rowwise(booleanType, func(r *row) error {
		a, first := r.elements(0)
		b, second := r.elements(1)
		set := r.elementSet(1)
		switch {
		case slices.ContainsFunc(first, func(i int32) bool { return !a.IsNull(int(i)) && set.has(a, int(i)) }):
			return r.putBool(true)
		case len(first) > 0 && len(second) > 0 && (slices.ContainsFunc(first, nullIn(a)) || slices.ContainsFunc(second, nullIn(b))):
			return r.putNull()
		}
		return r.putBool(false)
	}, args...), checkOrderable(args[0].typ)
}

func nullIn(c *batch.Column) func(int32) bool { return func(i int32) bool { return c.IsNull(int(i)) } }

func extremeElement(sign int) builder {
	return func(args []*node) (*node, error) {
		return rowwise(elementType(args[0]), func(r *row) error {
			c, positions := r.elements(0)
			if positions = slices.DeleteFunc(positions, nullIn(c)); len(positions) == 0 {
				return r.putNull()
			}
			return r.putCopy(c, int(slices.MaxFunc(positions, func(i, j int32) int { return sign * scalar.Compare(c, int(i), c, int(j)) })))
		}, args...), checkOrderable(args[0].typ)
	}
}

func sortArray(nullsLast bool) builder {
	return func(args []*node) (*node, error) {
		ascending, err := condition(append(args, boolOf(true))[1])
		if err != nil {
			return nil, err
		}
		return rowwise(args[0].typ, func(r *row) error {
			c, positions := r.elements(0)
			slices.SortStableFunc(positions, func(i, j int32) int {
				if !r.bool(1) || nullsLast && (c.IsNull(int(i)) || c.IsNull(int(j))) {
					i, j = j, i
				}
				return scalar.Compare(c, int(i), c, int(j))
			})
			return r.putElements(c, positions)
		}, args[0], ascending), checkOrderable(args[0].typ)
	}
}

func reverseArray(args []*node) (*node, error) {
	return rowwise(args[0].typ, func(r *row) error {
		c, positions := r.elements(0)
		slices.Reverse(positions)
		return r.putElements(c, positions)
	}, args...), nil
}

func arrayPosition(args []*node) (*node, error) {
	if err := searchable(args); err != nil {
		return nil, err
	}
	return rowwise(longType, func(r *row) error {
		_, from, _ := r.list(0)
		position, _ := r.find()
		return r.putInt(int64(max(position-from+1, 0)))
	}, args...), nil
}

func arrayRemove(args []*node) (*node, error) {
	meetAsFloats(args)
	if err := unifyElement(args); err != nil {
		return nil, err
	}
	return rowwise(args[0].typ, func(r *row) error {
		c, positions := r.elements(0)
		unwanted, j := r.at(1)
		return r.putElements(c, slices.DeleteFunc(positions, func(i int32) bool { return scalar.Compare(c, int(i), unwanted, j) == 0 }))
	}, args...), nil
}

func arrayCompact(args []*node) (*node, error) {
	return rowwise(args[0].typ, func(r *row) error {
		c, positions := r.elements(0)
		return r.putElements(c, slices.DeleteFunc(positions, nullIn(c)))
	}, args...), nil
}

func extendArray(atStart bool) builder {
	return func(args []*node) (*node, error) {
		meetAsFloats(args)
		added, err := makeArray(args[1:])
		if err != nil {
			return nil, err
		}
		if atStart {
			return concatLists([]*node{added, args[0]})
		}
		return concatLists([]*node{args[0], added})
	}
}

// arrayInsert fills with nulls up to a position beyond either end.
func arrayInsert(args []*node) (*node, error) {
	pair := []*node{args[0], args[2]}
	meetAsFloats(pair)
	added, err := makeArray(pair[1:])
	if err != nil {
		return nil, err
	}
	arrays, err := unify([]*node{pair[0], added})
	if err = cmp.Or(err, coerceEach(args[1:2], intType)); err != nil {
		return nil, err
	}
	return rowwise(arrays[0].typ, func(r *row) error {
		c, from, to := r.list(0)
		out, at := r.out.Children[0], int(r.int(2))-1
		if at == -1 {
			return errors.New("elements are numbered from 1, not 0")
		} else if at < 0 {
			at += to - from + 2
		}
		if max(at, -at) > to-from+maxElements {
			return errElements
		}
		middle := from + min(max(at, 0), to-from)
		out.AppendRange(c.Children[0], from, middle)
		for range at - (to - from) {
			out.AppendNull()
		}
		r.appendPaddedElements(out, 1, 1-at)
		out.AppendRange(c.Children[0], middle, to)
		return r.putNested(nil)
	}, arrays[0], arrays[1], args[1]), nil
}

// arrayJoin leaves out nulls, unless it is given a text for them.
func arrayJoin(r *row) error {
	out, separator := r.buf[:0], []byte(nil)
	for c, i, to := r.list(0); i < to && len(out) <= maxColumnSize; i++ {
		if !c.Children[0].IsNull(i) {
			out, separator = append(append(out, separator...), c.Children[0].BytesAt(i)...), r.bytes(1)
		} else if len(r.args) == 3 {
			out, separator = append(append(out, separator...), r.bytes(2)...), r.bytes(1)
		}
	}
	return r.putBuilt(out)
}

// appendPaddedElements appends an array's elements to dst, and nulls to make them count.
func (r *row) appendPaddedElements(dst *batch.Column, arg, count int) {
	c, from, to := r.list(arg)
	if dst.AppendRange(c.Children[0], from, to); count > to-from {
		dst.AppendNulls(count - (to - from))
	}
}

func (r *row) length(arg int) int { _, from, to := r.list(arg); return to - from }

// arraysZip names a field after its column, or else by its position from 0.
func arraysZip(args []*node) (*node, error) {
	fields := make(schema.Schema, len(args))
	for i, arg := range args {
		if arg.typ.Kind != schema.Array {
			return nil, wrongType(arg, "an array")
		}
		fields[i] = schema.Field{Name: fmt.Sprint(i), Type: elementType(arg), Nullable: true}
		if arg.path != nil {
			fields[i].Name = arg.path[len(arg.path)-1]
		}
	}
	return rowwise(schema.ArrayOf(schema.StructOf(fields...), false), func(r *row) error {
		structs, longest := r.out.Children[0], 0
		for arg := range r.args {
			longest = max(longest, r.length(arg))
		}
		for arg := range r.args {
			r.appendPaddedElements(structs.Children[arg], arg, longest)
			if err := r.checkSize(); err != nil {
				return err
			}
		}
		for range longest {
			structs.AppendNested()
		}
		return r.putNested(nil)
	}, args...), nil
}

func flatten(args []*node) (*node, error) {
	if elementType(args[0]).Kind != schema.Array {
		return nil, wrongType(args[0], "an array of arrays")
	}
	return rowwise(elementType(args[0]), func(r *row) error {
		inner, positions := r.elements(0)
		if slices.ContainsFunc(positions, nullIn(inner)) {
			return r.putNull()
		}
		_, from, to := r.list(0)
		r.out.Children[0].AppendRange(inner.Children[0], int(inner.Offsets[from]), int(inner.Offsets[to]))
		return r.putNested(nil)
	}, args...), nil
}

func sliceArray(args []*node) (*node, error) {
	return simple(args[0].typ, func(r *row) error {
		c, positions := r.elements(0)
		start, count := int(r.int(1))-1, int(r.int(2))
		if start == -1 || count < 0 {
			return errors.New("a slice starts at 1 or -1, not 0, and its length cannot be negative")
		}
		if start < 0 {
			start += len(positions) + 1
		}
		if start < 0 || start > len(positions) {
			start = len(positions)
		}
		return r.putElements(c, positions[start:min(start+count, len(positions))])
	}, args[0].typ, intType).build(args)
}

func arrayRepeat(args []*node) (*node, error) {
	return seeingNulls(schema.ArrayOf(args[0].typ, true), func(r *row) error {
		switch {
		case r.isNull(1):
			return r.putNull()
		case r.int(1) > maxElements:
			return errElements
		}
		repeated, err := r.repeated(0, int(max(r.int(1), 0)))
		if err == nil {
			r.out.Children[0].AppendRange(repeated, 0, repeated.Len)
		}
		return r.putNested(err)
	}, args[0].typ, intType).build(args)
}

// repeated returns a column that holds this row's value of an argument n times.
func (r *row) repeated(arg, n int) (*batch.Column, error) {
	c, i := r.at(arg)
	one := batch.NewColumn(c.Type)
	if n > 0 {
		one.AppendRange(c, i, i+1)
	}
	return expand(one, n)
}

// makeSequence steps by 1, or by a day, toward its end unless it is given a step.
func makeSequence(args []*node) (*node, error) {
	hasTimes, hasStep := isTime(args[0].typ.Kind), len(args) == 3
	if args[0].unit != noUnit || args[1].unit != noUnit || hasStep && hasTimes != (args[2].unit != noUnit) {
		return nil, errors.New("integers step by an integer, and times by an interval")
	}
	unified := len(args)
	if hasTimes {
		unified = 2
	}
	same, err := unify(args[:unified])
	if err != nil {
		return nil, err
	}
	copy(args, same)
	t, byMonths := args[0].typ, hasStep && args[2].unit.isMonths()
	if !t.Kind.IsInteger() && !isTime(t.Kind) {
		return nil, wrongType(args[0], "integers or times")
	}
	scale := int64(1) // of the steps, to one of the values
	if t.Kind == schema.Date {
		scale = microsPerDay
	}
	return rowwise(schema.ArrayOf(t, false), func(r *row) error {
		start, startFits := mulChecked(r.int(0), scale)
		end, endFits := mulChecked(r.int(1), scale)
		step := int64(1 - 2*toInt(start > end))
		if hasStep {
			step = r.int(2)
		} else if hasTimes {
			step *= microsPerDay
		}
		if !startFits || !endFits || start < end && step <= 0 || start > end && step >= 0 || !byMonths && step%scale != 0 {
			return errors.New("the step does not lead from the start to the end")
		}
		days, rest := scalar.SplitDay(start)
		for v, n, ok := start, int64(1), true; ok && min(start, end) <= v && v <= max(start, end); n++ {
			if n > maxElements {
				return errElements
			}
			if r.out.Children[0].AppendInt(v / scale); !byMonths {
				v, ok = addChecked(v, step)
			} else if v, ok = addMonths(days, n*step); ok {
				v, ok = joinDay(v, rest)
			}
			ok = ok && step != 0
		}
		return r.putNested(nil)
	}, args...), nil
}
