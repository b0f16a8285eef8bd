package batch

import (
	"slices"

	"github.com/deltafs/deltafs/txlog/schema"
)

// Layout names the slices of a Column that hold its values.
type Layout uint8

// The layouts, and the types that use each.
const (
	// LayoutNulls is for void, whose every value is null.
	LayoutNulls Layout = iota
	// LayoutBools is for boolean.
	LayoutBools
	// LayoutInts is for integers, dates (days since 1970), timestamps
	// (microseconds since 1970) and decimals of up to 18 digits (unscaled).
	LayoutInts
	// LayoutFloats is for float and double.
	LayoutFloats
	// LayoutWides is for decimals of more than 18 digits (unscaled).
	LayoutWides
	// LayoutBytes is for string and binary: Offsets into Bytes.
	LayoutBytes
	// LayoutList is for arrays and maps: Offsets into Children, which are the
	// elements, or the keys and the values.
	LayoutList
	// LayoutStruct is for structs and variants: Children of the column's own
	// length, null wherever it is null. A variant's are its metadata and its value.
	LayoutStruct
)

// LayoutOf returns the layout of a column of type t.
func LayoutOf(t schema.Type) Layout {
	switch t.Kind {
	case schema.Void:
		return LayoutNulls
	case schema.Boolean:
		return LayoutBools
	case schema.Float, schema.Double:
		return LayoutFloats
	case schema.String, schema.Binary:
		return LayoutBytes
	case schema.Array, schema.Map:
		return LayoutList
	case schema.Struct, schema.Variant:
		return LayoutStruct
	case schema.Decimal:
		if t.Precision > 18 {
			return LayoutWides
		}
	}
	return LayoutInts
}

// Column holds Len values of one type, in the slices that its Layout names.
// A null takes a slot too, which is zero or empty.
type Column struct {
	Type schema.Type
	Len  int
	// Nulls has an entry for each value, or is empty if none is null.
	Nulls []bool

	Bools  []bool
	Ints   []int64
	Floats []float64
	Wides  []Int128
	// Offsets has Len+1 entries: value i spans Offsets[i] up to Offsets[i+1].
	Offsets  []int32
	Bytes    []byte
	Children []*Column
}

// NewColumn returns an empty column.
func NewColumn(t schema.Type) *Column {
	c := &Column{Type: t}
	if layout := c.Layout(); layout == LayoutBytes || layout == LayoutList {
		c.Offsets = []int32{0}
	}
	if t.Kind == schema.Variant {
		binary := schema.Type{Kind: schema.Binary}
		c.Children = []*Column{NewColumn(binary), NewColumn(binary)}
	}
	for _, f := range t.Fields {
		c.Children = append(c.Children, NewColumn(f.Type))
	}
	return c
}

// Layout returns the layout of the column's type.
func (c *Column) Layout() Layout { return LayoutOf(c.Type) }

// IsNull reports whether value i is null.
func (c *Column) IsNull(i int) bool { return i < len(c.Nulls) && c.Nulls[i] }

// HasNulls reports whether any value is null.
func (c *Column) HasNulls() bool { return slices.Contains(c.Nulls, true) }

// BytesAt returns string or binary value i, without copying it.
func (c *Column) BytesAt(i int) []byte { return c.Bytes[c.Offsets[i]:c.Offsets[i+1]] }

// Span returns where array or map i lies in the children.
func (c *Column) Span(i int) (from, to int) { return int(c.Offsets[i]), int(c.Offsets[i+1]) }

// DecimalAt returns the unscaled decimal i, in either layout.
func (c *Column) DecimalAt(i int) Int128 {
	if c.Layout() == LayoutWides {
		return c.Wides[i]
	}
	return Int128Of(c.Ints[i])
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() { c.Truncate(0) }

// Truncate keeps the first n values. It also drops children's values that no
// AppendNested has claimed.
func (c *Column) Truncate(n int) {
	c.Len = n
	c.Nulls = c.Nulls[:min(n, len(c.Nulls))]
	inner := n
	switch layout := c.Layout(); layout {
	case LayoutBools:
		c.Bools = c.Bools[:n]
	case LayoutInts:
		c.Ints = c.Ints[:n]
	case LayoutFloats:
		c.Floats = c.Floats[:n]
	case LayoutWides:
		c.Wides = c.Wides[:n]
	case LayoutBytes, LayoutList:
		if n == 0 {
			c.Offsets = append(c.Offsets[:0], 0)
		}
		c.Offsets = c.Offsets[:n+1]
		inner = int(c.Offsets[n])
		if layout == LayoutBytes {
			c.Bytes = c.Bytes[:inner]
		}
	}
	for _, child := range c.Children {
		child.Truncate(inner)
	}
}

// MemorySize returns about how many bytes the values take.
func (c *Column) MemorySize() int {
	size := len(c.Nulls) + len(c.Bools) + 8*(len(c.Ints)+len(c.Floats)) + 16*len(c.Wides) +
		4*len(c.Offsets) + len(c.Bytes)
	for _, child := range c.Children {
		size += child.MemorySize()
	}
	return size
}
