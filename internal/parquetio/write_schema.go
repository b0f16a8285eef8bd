package parquetio

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/txlog/schema"
)

// outNode is a field of a file being written. An array or a map stands for both
// of the groups that Parquet needs for it.
type outNode struct {
	field    schema.Field
	name     string // as stored
	id       int32  // 0 for none
	position int    // among the columns of its parent in a batch
	optional bool
	physical format.Type // of a leaf
	length   int         // of a FIXED_LEN_BYTE_ARRAY
	children []*outNode
}

// variantParts are the stored fields of a variant, in the order of a batch.
var variantParts = schema.Schema{
	{Name: "metadata", Type: schema.Type{Kind: schema.Binary}},
	{Name: "value", Type: schema.Type{Kind: schema.Binary}},
}

// outNodes lays out fields for storing.
func outNodes(fields schema.Schema, mapping schema.Mapping, keepVoid bool) ([]*outNode, error) {
	nodes := make([]*outNode, 0, len(fields))
	for i, f := range fields {
		if f.Type.Kind == schema.Void && !keepVoid {
			continue
		}
		n := &outNode{field: f, name: f.StoredName(mapping), position: i, optional: f.Nullable || f.Type.Kind == schema.Void}
		if id, ok := f.ID(); ok && mapping != schema.MapNone {
			n.id = int32(id)
		}
		if err := n.build(mapping, keepVoid); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (n *outNode) build(mapping schema.Mapping, keepVoid bool) (err error) {
	t := n.field.Type
	switch {
	case t.Kind == schema.Variant:
		n.children, err = outNodes(variantParts, schema.MapNone, false)
		return err
	case !t.Kind.IsNested():
		n.physical, n.length = storedType(t)
		return nil
	}
	if n.children, err = outNodes(t.Fields, mapping, keepVoid); err != nil {
		return err
	}
	if len(n.children) == 0 || n.repeats() && len(n.children) != len(t.Fields) {
		return fmt.Errorf("the type %s cannot be stored in Parquet", t)
	}
	if t.Kind == schema.Map {
		n.children[0].optional = false
	}
	return nil
}

func reverseVariantParts(nodes []*outNode) {
	for _, n := range nodes {
		if n.field.Type.Kind == schema.Variant {
			slices.Reverse(n.children)
		}
		reverseVariantParts(n.children)
	}
}

func (n *outNode) repeats() bool {
	return n.field.Type.Kind == schema.Array || n.field.Type.Kind == schema.Map
}

// repeatedName is the name of the repeated group inside an array or a map.
func (n *outNode) repeatedName() string {
	if n.field.Type.Kind == schema.Map {
		return "key_value"
	}
	return "list"
}

// storedType returns the physical type that holds a primitive type.
func storedType(t schema.Type) (physical format.Type, length int) {
	switch t.Kind {
	case schema.Boolean:
		return format.Boolean, 0
	case schema.Long, schema.Timestamp, schema.TimestampNTZ, schema.DayTimeInterval:
		return format.Int64, 0
	case schema.Float:
		return format.Float, 0
	case schema.Double:
		return format.Double, 0
	case schema.String, schema.Binary:
		return format.ByteArray, 0
	case schema.Decimal:
		if t.Precision > 18 {
			return format.FixedLenByteArray, storedDecimalLength(t.Precision)
		}
		if t.Precision > 9 {
			return format.Int64, 0
		}
	}
	return format.Int32, 0
}

// storedDecimalLength returns the fewest bytes that hold a signed number of so many digits.
func storedDecimalLength(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// outElements flattens a schema as a footer holds it.
func outElements(nodes []*outNode) []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(nodes)))}}
	for _, n := range nodes {
		elements = n.appendElements(elements)
	}
	return elements
}

func (n *outNode) appendElements(dst []format.SchemaElement) []format.SchemaElement {
	e := format.SchemaElement{Name: n.name, FieldID: n.id, RepetitionType: thrift.New(format.Required)}
	if n.optional {
		e.RepetitionType.Set(format.Optional)
	}
	n.annotate(&e)
	children := thrift.New(int32(len(n.children)))
	switch {
	case n.repeats():
		e.NumChildren.Set(1)
		dst = append(dst, e)
		e = format.SchemaElement{Name: n.repeatedName(), RepetitionType: thrift.New(format.Repeated), NumChildren: children}
	case len(n.children) > 0:
		e.NumChildren = children
	default:
		e.Type.Set(n.physical)
		if n.physical == format.FixedLenByteArray {
			e.TypeLength.Set(int32(n.length))
		}
	}
	dst = append(dst, e)
	for _, child := range n.children {
		dst = child.appendElements(dst)
	}
	return dst
}

// annotate gives e its logical type, and the converted type that older readers need.
func (n *outNode) annotate(e *format.SchemaElement) {
	both := func(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
		e.LogicalType.Value = logical
		e.ConvertedType.Set(converted)
	}
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch t := n.field.Type; t.Kind {
	case schema.Void:
		e.LogicalType.Value = &format.NullType{}
	case schema.Byte:
		both(&format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case schema.Short:
		both(&format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case schema.String:
		both(&format.StringType{}, deprecated.UTF8)
	case schema.Date:
		both(&format.DateType{}, deprecated.Date)
	case schema.Decimal:
		both(&format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
		e.Precision.Set(int32(t.Precision))
		e.Scale.Set(int32(t.Scale))
	case schema.Timestamp:
		both(&format.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
		if n.physical == format.Int96 {
			e.LogicalType.Value = nil
			e.ConvertedType.Reset()
		}
	case schema.TimestampNTZ:
		e.LogicalType.Value = &format.TimestampType{Unit: micros}
	case schema.Array:
		both(&format.ListType{}, deprecated.List)
	case schema.Map:
		both(&format.MapType{}, deprecated.Map)
	}
}

// outLeaf is one stored column.
type outLeaf struct {
	*outNode
	path           []*outNode // from the top-level field down to the leaf itself
	storedPath     []string
	maxDef, maxRep uint8
}

// outLeaves lists the stored columns under nodes, in the order of a row group.
func outLeaves(nodes []*outNode) []*outLeaf {
	return appendOutLeaves(nil, outLeaf{}, nodes)
}

func appendOutLeaves(dst []*outLeaf, parent outLeaf, nodes []*outNode) []*outLeaf {
	for _, n := range nodes {
		leaf := parent
		leaf.outNode = n
		leaf.path = append(slices.Clip(leaf.path), n)
		leaf.storedPath = append(slices.Clip(leaf.storedPath), n.name)
		if n.optional {
			leaf.maxDef++
		}
		if n.repeats() {
			leaf.maxDef++
			leaf.maxRep++
			leaf.storedPath = append(leaf.storedPath, n.repeatedName())
		}
		if len(n.children) == 0 {
			dst = append(dst, &leaf)
		}
		dst = appendOutLeaves(dst, leaf, n.children)
	}
	return dst
}

// logicalPath returns the names that the table's schema gives the path.
func (l *outLeaf) logicalPath() []string {
	names := make([]string, len(l.path))
	for i, n := range l.path {
		names[i] = n.field.Name
	}
	return names
}

// valueWidth returns the bytes that one value takes in outPage.values, or 0 if it varies.
func (n *outNode) valueWidth() int {
	if n.physical == format.Boolean {
		return 1
	}
	return cmp.Or(plainWidths[n.physical], n.length)
}
