package parquetio

import (
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var errShapes = damaged("the columns of a nested field disagree")

// assembler builds the column of one wanted field from the levels and values of its leaves.
type assembler struct {
	*binding
	inner []*assembler
	// leaf is the field's own reader, or for a group that of any leaf below it.
	leaf       *leafReader
	conversion conversion
	unshredder *unshredder
	column     batch.Column
}

func (r *Reader) newAssembler(b *binding, opts ReadOptions) (a *assembler, err error) {
	a = &assembler{binding: b}
	switch {
	case b.node == nil:
		a.column = *batch.NewColumn(b.field.Type)
		return a, nil
	case b.node.isLeaf():
		if a.conversion, err = r.file.newConversion(b, opts); err == nil {
			a.leaf = r.addLeaf(b.node)
		}
		return a, err
	}
	for _, child := range b.children {
		inner, err := r.newAssembler(child, opts)
		if err != nil {
			return nil, err
		}
		a.inner = append(a.inner, inner)
		if a.leaf == nil {
			a.leaf = inner.leaf
		}
	}
	if a.leaf == nil { // no wanted field is stored, yet the group has nulls or lengths of its own
		a.leaf = r.addLeaf(r.file.leaves[b.node.column])
		a.leaf.levelsOnly = true
	}
	a.column = batch.Column{Type: b.field.Type, Children: make([]*batch.Column, len(a.inner))}
	if b.field.Type.Kind == schema.Variant {
		a.unshredder, err = newUnshredder(b, opts.Exact)
	}
	return a, err
}

// build returns the n values that the leaves hold for this field. Row numbers
// in its errors count from the start of the batch.
func (a *assembler) build(n int) (*batch.Column, error) {
	switch {
	case a.node == nil:
		if a.column.Len != n {
			a.column.Reset()
			a.column.AppendNulls(n)
		}
		return &a.column, nil
	case a.node.isLeaf():
		return a.buildLeaf(n)
	}
	c := &a.column
	if c.Nulls, c.Len = a.leaf.appendNulls(c.Nulls[:0], a.node); c.Len != n {
		return nil, errShapes
	}
	if c.Layout() == batch.LayoutList {
		var err error
		if c.Offsets, err = a.leaf.appendOffsets(c.Offsets[:0], a.node); err != nil {
			return nil, err
		}
		n = int(c.Offsets[c.Len])
	}
	for i, inner := range a.inner {
		var err error
		if c.Children[i], err = inner.build(n); err != nil {
			return nil, err
		}
	}
	if err := a.checkChildren(); err != nil {
		return nil, err
	}
	if a.unshredder != nil {
		out, slot, err := a.unshredder.rebuild(c)
		if err != nil {
			return nil, a.valueError(a.leaf.rowOf(a.node.nesting, slot), "(a variant)", "cannot be read: "+err.Error())
		}
		return out, nil
	}
	return c, nil
}

// checkChildren holds a damaged file to what a column promises its users.
func (a *assembler) checkChildren() error {
	c := &a.column
	switch {
	case c.Type.Kind == schema.Map:
		if slot := slices.Index(c.Children[0].Nulls, true); slot >= 0 {
			return a.valueError(a.leaf.rowOf(a.node.repeated(), slot), "null", "cannot be the key of a map")
		}
	case c.Layout() == batch.LayoutStruct:
		for i, inner := range a.inner {
			if inner.node != nil && !nullsAgree(c.Nulls, c.Children[i].Nulls, inner.node.optional) {
				return errShapes
			}
		}
	}
	return nil
}

// nullsAgree reports whether a field is null wherever its struct is, and, unless it is optional, nowhere else.
func nullsAgree(parent, field []bool, optional bool) bool {
	if !optional || len(field) == 0 {
		return slices.Equal(parent, field)
	}
	for i, null := range parent {
		if null && !field[i] {
			return false
		}
	}
	return true
}

func (a *assembler) valueError(row int, value, rule string) error {
	return &ValueError{Row: int64(row), Column: a.path, Value: value, Rule: rule}
}

func (a *assembler) buildLeaf(n int) (*batch.Column, error) {
	v := &a.leaf.values
	if bad := a.conversion.apply(v); bad != nil {
		return nil, a.valueError(a.leaf.rowOf(a.node.present(), bad.index), bad.value, bad.rule)
	}
	dense := v.Len
	v.Type = a.field.Type
	if v.Nulls, v.Len = a.leaf.appendNulls(v.Nulls[:0], a.node); v.Len != n {
		return nil, errShapes
	}
	if dense == n {
		return &v.Column, nil
	}
	switch v.form {
	case batch.LayoutBools:
		spreadValues(&v.Bools, v.Nulls)
	case batch.LayoutInts:
		spreadValues(&v.Ints, v.Nulls)
	case batch.LayoutFloats:
		spreadValues(&v.Floats, v.Nulls)
	case batch.LayoutWides:
		spreadValues(&v.Wides, v.Nulls)
	default:
		spreadOffsets(&v.Offsets, v.Nulls)
	}
	return &v.Column, nil
}

// spreadValues moves dense values to their slots, from the last to the first.
func spreadValues[T any](values *[]T, nulls []bool) {
	from := len(*values)
	extendBy(values, len(nulls)-from)
	var zero T
	for to, all := len(nulls)-1, *values; to >= from; to-- {
		if nulls[to] {
			all[to] = zero
		} else {
			from--
			all[to] = all[from]
		}
	}
}

func spreadOffsets(offsets *[]int32, nulls []bool) {
	from := len(*offsets) - 1
	extendBy(offsets, len(nulls)-from)
	for to, all := len(nulls), *offsets; to > from; to-- {
		all[to] = all[from]
		if !nulls[to-1] {
			from--
		}
	}
}

// startsSlot reports whether level i starts a value at n, the nesting of the leaf or of a group above it.
func (l *leafReader) startsSlot(n nesting, i int) bool {
	return (len(l.rep) == 0 || l.rep[i] <= n.rep) && (len(l.def) == 0 || l.def[i] >= n.slot)
}

// appendNulls counts the values of n, and appends a flag for each unless none is null.
func (l *leafReader) appendNulls(nulls []bool, n *node) (_ []bool, count int) {
	if n.rep == l.node.rep && len(l.def) == 0 {
		return nulls, l.count
	}
	if l.node.rep == 0 {
		out, defined := extendBy(&nulls, l.count), n.def
		for i, level := range l.def[:len(out)] {
			out[i] = level < defined
		}
	} else {
		for i := range l.count {
			if l.startsSlot(n.nesting, i) {
				nulls = append(nulls, len(l.def) > 0 && l.def[i] < n.def)
			}
		}
	}
	if !slices.Contains(nulls, true) {
		return nulls[:0], len(nulls)
	}
	return nulls, len(nulls)
}

// appendOffsets appends where each value of the array or map n starts among its entries, then their number.
func (l *leafReader) appendOffsets(offsets []int32, n *node) ([]int32, error) {
	var entries int32
	open := false // the last value has entries, so more may follow
	for i, rep := range l.rep {
		entry := len(l.def) == 0 || l.def[i] > n.def
		switch {
		case rep <= n.rep:
			if open = entry; l.startsSlot(n.nesting, i) {
				offsets = append(offsets, entries)
			}
		case !open || !entry:
			return nil, errLevels
		}
		if entry && rep <= n.rep+1 {
			entries++
		}
	}
	return append(offsets, entries), nil
}

// rowOf returns the row of the batch that holds value i of those at n.
func (l *leafReader) rowOf(n nesting, i int) int {
	row := -1
	for at := 0; at < l.count && i >= 0; at++ {
		if len(l.rep) == 0 || l.rep[at] == 0 {
			row++
		}
		if l.startsSlot(n, at) {
			i--
		}
	}
	return row
}
