package parquetio

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/variant"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Positions of a variant's stored fields, as variantFields orders them.
const (
	variantMetadata = iota
	variantValue
	variantTyped
)

// variantFields returns the schema under which a stored variant is read.
func variantFields(group *node) schema.Schema {
	fields := shreddedFields(group)
	fields[variantMetadata].Type.Kind = schema.Binary
	return fields
}

// shreddedFields describes a group that holds a value, a typed value or both.
// What the group lacks is void, so that the fields keep their positions.
func shreddedFields(group *node) schema.Schema {
	fields := schema.Schema{{Name: "metadata"}, {Name: "value", Type: schema.Type{Kind: schema.Binary}}, {Name: "typed_value"}}
	typed := group.child("typed_value")
	if typed == nil {
		return fields
	}
	t := typed.typ
	switch {
	case typed.storage == storedUUID:
		t.Kind = schema.Binary
	case isOpaqueTime(typed):
		t.Kind = schema.Long
	}
	for _, child := range typed.children {
		t.Fields = append(t.Fields, schema.Field{Name: child.name, Type: schema.StructOf(shreddedFields(child)...)})
	}
	fields[variantTyped].Type = t
	return fields
}

// isOpaqueTime reports whether a leaf is a time that variants have and Delta lacks.
func isOpaqueTime(leaf *node) bool {
	if t, ok := leaf.element.LogicalType.Value.(*format.TimeType); ok {
		_, micros := t.Unit.Value.(*format.MicroSeconds)
		return micros && leaf.physical() == format.Int64
	}
	return leaf.storage == storedNanos && leaf.misfit == ""
}

// unshredder rebuilds variants whose parts are stored in typed columns.
type unshredder struct {
	root     *shreddedGroup
	exact    bool
	metadata variant.Metadata
	column   batch.Column
	values   *batch.Column
	scratch  []byte
}

// shreddedGroup describes the typed_value of one group, and holds its scratch memory.
type shreddedGroup struct {
	name  []byte
	typed *node // nil if the group has only a value
	inner []*shreddedGroup

	parts    []byte // the encoded elements or fields of the current value
	elements [][]byte
	fields   []variant.Field
}

func newUnshredder(b *binding, exact bool) (*unshredder, error) {
	root, ok := newShreddedGroup(b)
	if !ok {
		return nil, b.mismatch()
	}
	u := &unshredder{root: root, exact: exact, values: batch.NewColumn(schema.Type{Kind: schema.Binary})}
	u.column = batch.Column{Type: b.field.Type, Children: make([]*batch.Column, 2)}
	return u, nil
}

func newShreddedGroup(b *binding) (*shreddedGroup, bool) {
	if b.node == nil {
		return nil, false
	}
	typed := b.children[variantTyped]
	g := &shreddedGroup{name: []byte(b.field.Name), typed: typed.node}
	if g.typed != nil && (g.typed.typ.Kind == schema.Map || g.typed.typ.Kind == schema.Variant) {
		return nil, false
	}
	for _, child := range typed.children {
		inner, ok := newShreddedGroup(child)
		if !ok {
			return nil, false
		}
		g.inner = append(g.inner, inner)
	}
	return g, true
}

// rebuild returns the variant column that stored holds, or the position and fault of a bad value.
func (u *unshredder) rebuild(stored *batch.Column) (out *batch.Column, at int, err error) {
	metadata, values := stored.Children[variantMetadata], stored.Children[variantValue]
	if !slices.Equal(stored.Nulls, metadata.Nulls) {
		for !metadata.IsNull(at) || stored.IsNull(at) {
			at++
		}
		return nil, at, errors.New("it has no metadata")
	}
	if u.root.typed != nil || !slices.Equal(stored.Nulls, values.Nulls) {
		if at, err := u.join(stored); err != nil {
			return nil, at, err
		}
		values = u.values
	}
	for i := 0; u.exact && i < stored.Len; i++ {
		if stored.IsNull(i) {
			continue
		}
		if err := variant.Validate(metadata.BytesAt(i), values.BytesAt(i)); err != nil {
			return nil, i, err
		}
	}
	out = &u.column
	out.Len, out.Nulls, out.Children[0], out.Children[1] = stored.Len, stored.Nulls, metadata, values
	return out, 0, nil
}

func (u *unshredder) join(stored *batch.Column) (at int, err error) {
	u.values.Reset()
	for i := range stored.Len {
		if stored.IsNull(i) {
			u.values.AppendNull()
			continue
		}
		if u.metadata, err = variant.ParseMetadata(stored.Children[variantMetadata].BytesAt(i)); err != nil {
			return i, err
		}
		if u.scratch, err = u.appendRequired(u.scratch[:0], u.root, stored, i); err != nil {
			return i, err
		}
		if len(u.values.Bytes)+len(u.scratch) > 2*maxBatchBytes {
			return i, tooLarge("a variant is larger than %d MiB", maxBatchBytes>>20)
		}
		u.values.AppendBytes(u.scratch)
	}
	return 0, nil
}

// appendRequired is appendValue where a missing value stands for the variant null.
func (u *unshredder) appendRequired(dst []byte, g *shreddedGroup, c *batch.Column, i int) ([]byte, error) {
	out, err := u.appendValue(dst, g, c, i)
	if err == nil && len(out) == len(dst) {
		out = variant.AppendNull(out)
	}
	return out, err
}

// appendValue appends value i of a group, or nothing if it is missing.
func (u *unshredder) appendValue(dst []byte, g *shreddedGroup, c *batch.Column, i int) ([]byte, error) {
	value, typed := c.Children[variantValue].BytesAt(i), c.Children[variantTyped]
	switch {
	case typed.IsNull(i):
		return append(dst, value...), nil
	case typed.Type.Kind == schema.Struct:
		return u.appendObject(dst, g, typed, i, value)
	case len(value) > 0:
		return nil, errors.New("it has both a value and a typed value")
	case typed.Type.Kind == schema.Array:
		return u.appendArray(dst, g, typed, i)
	}
	return appendTypedValue(dst, g.typed, typed, i), nil
}

// Parts that were cut from g.parts stay valid when it grows, since the old array is left as it was.
func (u *unshredder) appendArray(dst []byte, g *shreddedGroup, c *batch.Column, i int) (_ []byte, err error) {
	g.parts, g.elements = g.parts[:0], g.elements[:0]
	for at, end := c.Span(i); at < end; at++ {
		start := len(g.parts)
		if g.parts, err = u.appendRequired(g.parts, g.inner[0], c.Children[0], at); err != nil {
			return nil, err
		}
		g.elements = append(g.elements, g.parts[start:])
	}
	return variant.AppendArray(dst, g.elements), nil
}

// appendObject merges the shredded fields with the rest, which are an object of their own.
func (u *unshredder) appendObject(dst []byte, g *shreddedGroup, c *batch.Column, i int, rest []byte) (_ []byte, err error) {
	g.parts, g.fields = g.parts[:0], g.fields[:0]
	if len(rest) > 0 {
		if !variant.IsObject(rest) {
			return nil, errors.New("it has shredded fields and is not an object")
		}
		if g.fields, err = variant.Fields(g.fields, u.metadata, rest); err != nil {
			return nil, err
		}
		g.fields = slices.DeleteFunc(g.fields, g.shreds)
	}
	for j, inner := range g.inner {
		start := len(g.parts)
		if g.parts, err = u.appendValue(g.parts, inner, c.Children[j], i); err != nil {
			return nil, err
		}
		if len(g.parts) == start {
			continue
		}
		id, found := u.metadata.Find(c.Type.Fields[j].Name)
		if !found {
			return nil, fmt.Errorf("its metadata lacks the field %q", inner.name)
		}
		g.fields = append(g.fields, variant.Field{ID: id, Name: inner.name, Value: g.parts[start:]})
	}
	return variant.AppendObject(dst, g.fields), nil
}

// shreds reports whether the field has a column of its own, which then has the last word.
func (g *shreddedGroup) shreds(f variant.Field) bool {
	return slices.ContainsFunc(g.inner, func(inner *shreddedGroup) bool { return bytes.Equal(inner.name, f.Name) })
}

var variantIntegers = [...]variant.Primitive{
	schema.Byte: variant.Int8, schema.Short: variant.Int16, schema.Integer: variant.Int32, schema.Long: variant.Int64,
	schema.Date: variant.Date, schema.Timestamp: variant.Timestamp, schema.TimestampNTZ: variant.TimestampNTZ,
}

func appendTypedValue(dst []byte, leaf *node, c *batch.Column, i int) []byte {
	switch kind := leaf.typ.Kind; {
	case leaf.storage == storedUUID:
		return variant.AppendUUID(dst, [uuidBytes]byte(c.BytesAt(i)))
	case leaf.storage == storedNanos && kind == schema.Timestamp:
		return variant.AppendInt(dst, variant.TimestampNanos, c.Ints[i])
	case leaf.storage == storedNanos:
		return variant.AppendInt(dst, variant.TimestampNanosNTZ, c.Ints[i])
	case leaf.misfit != "":
		return variant.AppendInt(dst, variant.Time, c.Ints[i])
	case kind == schema.Boolean:
		return variant.AppendBool(dst, c.Bools[i])
	case kind == schema.Float:
		return variant.AppendFloat(dst, float32(c.Floats[i]))
	case kind == schema.Double:
		return variant.AppendDouble(dst, c.Floats[i])
	case kind == schema.String:
		return variant.AppendString(dst, c.BytesAt(i))
	case kind == schema.Binary:
		return variant.AppendBinary(dst, c.BytesAt(i))
	case kind == schema.Decimal:
		n := c.DecimalAt(i)
		return variant.AppendDecimal(dst, n.Hi, n.Lo, c.Type.Precision, c.Type.Scale)
	}
	return variant.AppendInt(dst, variantIntegers[leaf.typ.Kind], c.Ints[i])
}
