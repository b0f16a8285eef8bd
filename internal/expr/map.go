package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var mapFunctions = catalog{
	"map_from_arrays":  onArrays(2, 2, mapFromArrays),
	"map_from_entries": onArrays(1, 1, mapFromEntries),
	"map_entries":      {1, 1, false, mapEntries},
	"map_concat":       {0, many, false, mapConcat},
}

// putMap ends a map whose keys and values were appended to the children, if the keys are fit.
func (r *row) putMap() error {
	keys, seen := r.out.Children[0], keySet{}
	for i := int(r.out.Offsets[r.out.Len]); i < keys.Len; i++ {
		if keys.IsNull(i) {
			return errors.New("a map's key cannot be null")
		}
		if isFloat(keys.Type.Kind) && keys.Floats[i] == 0 {
			keys.Floats[i] = 0 // never -0.0
		}
		if !seen.add(keys, i) {
			return fmt.Errorf("the key %s is in the map twice", quote(appendText(nil, keys, i)))
		}
	}
	return r.putNested(nil)
}

// appendEntries appends a range of the children of c: its elements, or its keys and values.
func (r *row) appendEntries(c *batch.Column, from, to int) {
	for i, child := range r.out.Children {
		child.AppendRange(c.Children[i], from, to)
	}
}

func mapFromArrays(args []*node) (*node, error) {
	if args[1].typ.Kind != schema.Array {
		return nil, wrongType(args[1], "an array")
	}
	return rowwise(schema.MapOf(elementType(args[0]), elementType(args[1]), true), func(r *row) error {
		if r.length(0) != r.length(1) {
			return fmt.Errorf("there are %d keys but %d values", r.length(0), r.length(1))
		}
		for arg, child := range r.out.Children {
			r.appendPaddedElements(child, arg, 0)
		}
		return r.putMap()
	}, args...), checkOrderable(args[0].typ)
}

func mapFromEntries(args []*node) (*node, error) {
	entry := elementType(args[0])
	if entry.Kind != schema.Struct || len(entry.Fields) != 2 {
		return nil, wrongType(args[0], "an array of structs of two fields")
	}
	return rowwise(schema.MapOf(entry.Fields[0].Type, entry.Fields[1].Type, true), func(r *row) error {
		entries, positions := r.elements(0)
		if slices.ContainsFunc(positions, nullIn(entries)) {
			return r.putNull()
		}
		_, from, to := r.list(0)
		r.appendEntries(entries, from, to)
		return r.putMap()
	}, args...), checkOrderable(entry.Fields[0].Type)
}

func mapEntries(args []*node) (*node, error) {
	t := args[0].typ
	if t.Kind != schema.Map {
		return nil, wrongType(args[0], "a map")
	}
	entry := schema.StructOf(schema.Field{Name: "key", Type: t.Fields[0].Type}, schema.Field{Name: "value", Type: t.Fields[1].Type, Nullable: true})
	return listOf(args[0], entry, func(c *batch.Column) *batch.Column {
		return &batch.Column{Type: entry, Len: c.Children[0].Len, Children: c.Children}
	}), nil
}

func mapConcat(args []*node) (*node, error) {
	if len(args) == 0 {
		return construct(schema.MapOf(stringType, stringType, true), nil), nil
	}
	args, err := unify(args)
	if err != nil {
		return nil, err
	}
	if args[0].typ.Kind != schema.Map {
		return nil, wrongType(args[0], "a map")
	}
	return concatLists(args)
}
