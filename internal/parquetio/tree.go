package parquetio

import (
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/txlog/schema"
)

// node is a field of a file's schema, shaped as Delta sees it: an array has one
// child and a map two, whatever groups the writer wrapped around them.
//
// A position in a leaf's levels starts a value of the node when its repetition
// level is at most rep and its definition level at least slot. That value is
// null when the definition level is below def.
type node struct {
	name     string
	id       int32 // 0 if the file gives none
	element  *format.SchemaElement
	typ      schema.Type // without Fields: see deltaType
	parent   *node
	children []*node // of a variant, its stored fields
	optional bool
	nesting
	column int // of a leaf, its index; of a group, that of its first leaf

	storage storage // how a leaf's values are spelt
	misfit  string  // a leaf's type, if Delta has none for it
	legacy  bool    // the leaf's dates are in Spark's old hybrid calendar
}

// nesting holds the levels that a node's place in the schema gives it.
type nesting struct{ def, rep, slot int32 }

// repeated returns the nesting inside a repeated field.
func (l nesting) repeated() nesting { return nesting{def: l.def + 1, rep: l.rep + 1, slot: l.def + 1} }

// present returns a nesting whose only values are those of l that are not null.
func (l nesting) present() nesting { return nesting{def: l.def, rep: l.rep, slot: l.def} }

func (n *node) physical() format.Type { return n.element.Type.V }

func (n *node) isLeaf() bool { return n.children == nil && n.typ.Kind != schema.Struct }

func (n *node) path() string {
	if n.parent == nil || n.parent.parent == nil {
		return n.name
	}
	return n.parent.path() + "." + n.name
}

// deltaType returns the node's type with all its nested fields.
func (n *node) deltaType() schema.Type {
	t := n.typ
	if t.Kind != schema.Variant {
		t.Fields = n.childFields()
	}
	return t
}

func (n *node) childFields() schema.Schema {
	var fields schema.Schema
	for _, child := range n.children {
		fields = append(fields, schema.Field{Name: child.name, Type: child.deltaType(), Nullable: child.optional})
	}
	if n.typ.Kind == schema.Map {
		fields[0].Nullable = false
	}
	return fields
}

// storedElement is a schema element with its children attached.
type storedElement struct {
	*format.SchemaElement
	children []storedElement
}

func (e storedElement) isRepeated() bool { return e.RepetitionType.V == format.Repeated }

func (e storedElement) isConverted(t deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == t
}

// wrapsRepeated reports whether the element's only child is repeated.
func (e storedElement) wrapsRepeated() bool {
	return len(e.children) == 1 && e.children[0].isRepeated()
}

func (e storedElement) isList() bool {
	_, logical := e.LogicalType.Value.(*format.ListType)
	return (logical || e.isConverted(deprecated.List)) && e.wrapsRepeated()
}

func (e storedElement) isMap() bool {
	_, logical := e.LogicalType.Value.(*format.MapType)
	annotated := logical || e.isConverted(deprecated.Map) || e.isConverted(deprecated.MapKeyValue)
	return annotated && e.wrapsRepeated() && len(e.children[0].children) > 0 && len(e.children[0].children) <= 2
}

// nestElements takes one element and its descendants off the front of a flat schema.
func nestElements(flat []format.SchemaElement, depth int) (e storedElement, rest []format.SchemaElement, err error) {
	if depth > maxSchemaDepth {
		return e, nil, tooLarge("its schema is nested more than %d deep", maxSchemaDepth)
	}
	if len(flat) == 0 {
		return e, nil, damaged("its schema is cut short")
	}
	e.SchemaElement, rest = &flat[0], flat[1:]
	if depth > 0 && (e.RepetitionType.V < format.Required || e.RepetitionType.V > format.Repeated) {
		return e, nil, damaged("field %q has an unknown repetition", e.Name)
	}
	if depth > 0 && e.NumChildren.V <= 0 && !e.Type.Valid {
		return e, nil, notSupported("field %q is a group with no fields", e.Name)
	}
	for range e.NumChildren.V {
		var child storedElement
		if child, rest, err = nestElements(rest, depth+1); err != nil {
			return e, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

type treeBuilder struct{ leaves []*node }

func buildTree(flat []format.SchemaElement) (root *node, leaves []*node, err error) {
	top, rest, err := nestElements(flat, 0)
	if err != nil {
		return nil, nil, err
	}
	if len(rest) > 0 {
		return nil, nil, damaged("its schema has %d stray elements", len(rest))
	}
	var b treeBuilder
	root = &node{element: top.SchemaElement, typ: schema.Type{Kind: schema.Struct}}
	b.addFields(root, top.children, nesting{})
	for _, leaf := range b.leaves {
		if err := leaf.classify(); err != nil {
			return nil, nil, err
		}
	}
	return root, b.leaves, nil
}

func (b *treeBuilder) addNode(parent *node, e storedElement, at nesting) *node {
	n := &node{name: e.Name, id: e.FieldID, element: e.SchemaElement, parent: parent, nesting: at, column: len(b.leaves)}
	parent.children = append(parent.children, n)
	return n
}

func (b *treeBuilder) addFields(parent *node, fields []storedElement, at nesting) {
	for _, e := range fields {
		n := b.addNode(parent, e, at)
		if e.isRepeated() { // a bare repeated field is a required array of required elements
			n.typ.Kind = schema.Array
			b.fill(b.addNode(n, e, at.repeated()), e)
			n.children[0].name = "element"
			continue
		}
		if n.optional = e.RepetitionType.V == format.Optional; n.optional {
			n.def++
		}
		b.fill(n, e)
	}
}

// fill gives n the type and children of e, whose repetition n already accounts for.
func (b *treeBuilder) fill(n *node, e storedElement) {
	switch {
	case len(e.children) == 0:
		b.leaves = append(b.leaves, n)
	case e.isList():
		n.typ.Kind = schema.Array
		if inner := e.children[0]; wrapsElement(e, inner) {
			b.addFields(n, inner.children, n.repeated())
		} else {
			b.fill(b.addNode(n, inner, n.repeated()), inner)
		}
		n.children[0].name = "element"
	case e.isMap():
		b.addFields(n, e.children[0].children, n.repeated())
		if len(n.children) == 1 { // a map without values is a set of keys
			n.typ.Kind, n.children[0].name = schema.Array, "element"
		} else {
			n.typ.Kind, n.children[0].name, n.children[1].name = schema.Map, "key", "value"
		}
	default:
		n.typ.Kind = schema.Struct
		b.addFields(n, e.children, n.nesting)
		if _, ok := e.LogicalType.Value.(*format.VariantType); ok && n.holdsVariant() {
			n.typ.Kind = schema.Variant
		}
	}
}

// wrapsElement tells the three-level form of a list from the older ones, in
// which the repeated field is itself the element.
func wrapsElement(list, inner storedElement) bool {
	return len(inner.children) == 1 && !inner.children[0].isRepeated() &&
		inner.Name != "array" && inner.Name != list.Name+"_tuple"
}

// holdsVariant reports whether a group has the fields of a variant, annotated or not.
func (n *node) holdsVariant() bool {
	metadata := n.child("metadata")
	return metadata != nil && metadata.isLeaf() && (n.child("value") != nil || n.child("typed_value") != nil)
}

// inVariant reports whether n lies inside a group that is annotated as a variant.
func (n *node) inVariant() bool {
	return n.parent != nil && (n.parent.typ.Kind == schema.Variant || n.parent.inVariant())
}

func (n *node) child(name string) *node {
	for _, child := range n.children {
		if strings.EqualFold(child.name, name) {
			return child
		}
	}
	return nil
}
