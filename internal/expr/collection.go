package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var collectionFunctions = catalog{
	"[]":             {2, 2, false, subscript},
	"element_at":     {2, 2, false, element(1, false)},
	"try_element_at": {2, 2, false, element(1, true)},
	"get":            {2, 2, false, element(0, true)},
	"size":           {1, 1, false, size}, "cardinality": {1, 1, false, size}, "array_size": {1, 1, false, size},
	"array_contains":   {2, 2, false, contains(schema.Array)},
	"map_contains_key": {2, 2, false, contains(schema.Map)},
	"map_keys":         {1, 1, false, mapPart(0)},
	"map_values":       {1, 1, false, mapPart(1)},
	"array":            {0, many, false, makeArray},
	"map":              {0, many, false, makeMap},
	"named_struct":     {2, many, false, makeStruct},
	"struct":           {1, many, false, makeStruct},
}

func wrongType(n *node, wanted string) error {
	return fmt.Errorf("expected %s, not a value of type %s", wanted, n.typ)
}

// list returns an argument's column and where its elements lie in the children.
func (r *row) list(arg int) (c *batch.Column, from, to int) {
	c, i := r.at(arg)
	from, to = c.Span(i)
	return c, from, to
}

func size(args []*node) (*node, error) {
	if args[0].typ.Kind == schema.Void {
		return cast(args[0], intType, false)
	}
	if batch.LayoutOf(args[0].typ) != batch.LayoutList {
		return nil, wrongType(args[0], "an array or a map")
	}
	return rowwise(intType, func(r *row) error { return r.putInt(int64(r.length(0))) }, args...), nil
}

func subscript(args []*node) (*node, error) {
	if t := args[0].typ; t.Kind == schema.Map && isAtomic(t.Fields[0].Type.Kind) {
		// Unlike element_at, this converts to the type of the keys.
		if err := coerceEach(args[1:], t.Fields[0].Type); err != nil {
			return nil, err
		}
	}
	if args[0].typ.Kind != schema.Struct {
		return element(0, false)(args)
	}
	name, err := literalText(args[1], "name of a field")
	if err != nil {
		return nil, err
	}
	return field(args[0], name)
}

// element builds a lookup in a map, or in an array whose positions start at
// first. From 1, negative positions count from the end.
func element(first int64, lenient bool) builder {
	return func(args []*node) (*node, error) {
		t := args[0].typ
		if t.Kind == schema.Map {
			return lookUp(args)
		}
		if t.Kind != schema.Array {
			return nil, wrongType(args[0], "an array or a map")
		}
		return simple(t.Fields[0].Type, func(r *row) error {
			c, from, to := r.list(0)
			count, position := int64(to-from), r.int(1)-first
			if first == 1 && r.int(1) < 0 {
				position = count + r.int(1)
			}
			switch {
			case position >= 0 && position < count:
				return r.putCopy(c.Children[0], from+int(position))
			case first == 1 && r.int(1) == 0:
				return errors.New("elements are numbered from 1, not 0")
			case lenient:
				return r.putNull()
			}
			return fmt.Errorf("the index %d is outside an array of %d elements", r.int(1), count)
		}, t, intType).build(args)
	}
}

// meetAsFloats converts integers beside floats, alone or in arrays, to floats. Elsewhere both become doubles.
func meetAsFloats(args []*node) {
	inner := func(n *node) schema.Kind {
		if batch.LayoutOf(n.typ) == batch.LayoutList {
			return elementType(n).Kind
		}
		return n.typ.Kind
	}
	if !slices.ContainsFunc(args, func(n *node) bool { return inner(n) == schema.Float }) {
		return
	}
	for i, arg := range args {
		if t := arg.typ; t.Kind.IsInteger() {
			args[i], _ = cast(arg, floatType, false)
		} else if inner(arg).IsInteger() {
			t.Fields = slices.Clone(t.Fields)
			t.Fields[0].Type = floatType
			args[i], _ = cast(arg, t, false)
		}
	}
}

// searchable is unifyElement for a result that does not show the list's type, so a literal may narrow.
func searchable(args []*node) error {
	meetAsFloats(args)
	args[1] = narrowLiteral(args[1], args[0].typ.Fields[0].Type)
	return unifyElement(args)
}

// unifyElement converts a list's elements or keys, and a value, to one type.
func unifyElement(args []*node) error {
	t, sought := args[0].typ, args[1]
	wider, ok := widerType(t.Fields[0].Type, sought.typ)
	if !ok {
		return fmt.Errorf("a value of type %s cannot be looked for in %s", sought.typ, t)
	}
	t.Fields = append(schema.Schema{{Name: t.Fields[0].Name, Type: wider, Nullable: true}}, t.Fields[1:]...)
	if err := coerceEach(args, t, wider); err != nil {
		return err
	}
	return checkOrderable(wider)
}

// find returns where the second argument is among the first's elements or
// keys, or -1, and whether it passed a null.
func (r *row) find() (position int, sawNull bool) {
	c, from, to := r.list(0)
	sought, i := r.at(1)
	for j := from; j < to; j++ {
		if scalar.Compare(c.Children[0], j, sought, i) == 0 {
			return j, sawNull
		}
		sawNull = sawNull || c.Children[0].IsNull(j)
	}
	return -1, sawNull
}

func lookUp(args []*node) (*node, error) {
	if err := searchable(args); err != nil {
		return nil, err
	}
	return rowwise(args[0].typ.Fields[1].Type, func(r *row) error {
		if position, _ := r.find(); position >= 0 {
			return r.putCopy(r.args[0].Children[1], position)
		}
		return r.putNull()
	}, args...), nil
}

func contains(kind schema.Kind) builder {
	return func(args []*node) (*node, error) {
		if args[0].typ.Kind != kind {
			return nil, wrongType(args[0], "type "+kind.String())
		}
		if err := searchable(args); err != nil {
			return nil, err
		}
		return rowwise(booleanType, func(r *row) error {
			position, sawNull := r.find()
			if position < 0 && sawNull {
				return r.putNull()
			}
			return r.putBool(position >= 0)
		}, args...), nil
	}
}

// listOf is the array that has the shape of a list, and the elements that pick gives.
func listOf(list *node, element schema.Type, pick func(*batch.Column) *batch.Column) *node {
	t := schema.ArrayOf(element, true)
	return apply(node{typ: t, args: []*node{list}, safe: true}, func(args []*batch.Column) (*batch.Column, error) {
		out := *args[0]
		out.Type, out.Children = t, []*batch.Column{pick(args[0])}
		return &out, nil
	})
}

func mapPart(child int) builder {
	return func(args []*node) (*node, error) {
		if args[0].typ.Kind != schema.Map {
			return nil, wrongType(args[0], "a map")
		}
		return listOf(args[0], args[0].typ.Fields[child].Type, func(c *batch.Column) *batch.Column { return c.Children[child] }), nil
	}
}

// construct is the node that deals its arguments out to the children of type t in turn.
func construct(t schema.Type, args []*node) *node {
	return apply(node{typ: t, args: args}, eachRow(t, func(r *row) error {
		for arg := range r.args {
			c, i := r.at(arg)
			child := r.out.Children[arg%len(t.Fields)]
			if child.AppendRange(c, i, i+1); child.MemorySize() > maxColumnSize {
				return errColumnSize
			}
		}
		return r.endNested()
	}))
}

// sharedType is the type of nodes that unify has converted.
func sharedType(args []*node) schema.Type {
	if len(args) == 0 {
		return voidType
	}
	return args[0].typ
}

func makeArray(args []*node) (*node, error) {
	args, err := unify(args)
	if err != nil {
		return nil, err
	}
	return construct(schema.ArrayOf(sharedType(args), true), args), nil
}

// concatLists joins arrays, or maps.
func concatLists(args []*node) (*node, error) {
	args, err := unify(args)
	if err != nil {
		return nil, err
	}
	return rowwise(args[0].typ, func(r *row) error {
		for arg := range r.args {
			r.appendEntries(r.list(arg))
			if err := r.checkSize(); err != nil {
				return err
			}
		}
		return r.endNested()
	}, args...), nil
}

// endNested ends an array, a struct or a map whose parts were appended to the children.
func (r *row) endNested() error {
	if r.out.Type.Kind == schema.Map {
		return r.putMap()
	}
	return r.putNested(nil)
}

// pairs separates keys from values.
func pairs(args []*node) (keys, values []*node, err error) {
	if len(args)%2 != 0 {
		return nil, nil, errors.New("the arguments must come in pairs")
	}
	for i := 0; i < len(args); i += 2 {
		keys, values = append(keys, args[i]), append(values, args[i+1])
	}
	return keys, values, nil
}

func makeMap(args []*node) (*node, error) {
	keys, values, err := pairs(args)
	if err != nil {
		return nil, err
	}
	if keys, err = unify(keys); err != nil {
		return nil, err
	}
	if values, err = unify(values); err != nil {
		return nil, err
	}
	for i := range keys {
		args[2*i], args[2*i+1] = keys[i], values[i]
	}
	return construct(schema.MapOf(sharedType(keys), sharedType(values), true), args), checkOrderable(sharedType(keys))
}

func makeStruct(args []*node) (*node, error) {
	names, values, err := pairs(args)
	if err != nil {
		return nil, err
	}
	fields := make(schema.Schema, len(names))
	for i, name := range names {
		fields[i] = schema.Field{Type: values[i].typ, Nullable: true}
		if fields[i].Name, err = literalText(name, "name of a field"); err != nil {
			return nil, err
		}
	}
	return construct(schema.StructOf(fields...), values), nil
}
