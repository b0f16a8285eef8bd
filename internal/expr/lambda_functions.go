package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// bindToList offers an array's element and its position, or a map's key and value.
func (c *higherOrderCall) bindToList() (*lambda, error) {
	t := c.args[0].typ
	if t.Kind == schema.Map {
		return c.bind(0, 2, t.Fields[0].Type, t.Fields[1].Type)
	}
	return c.bind(0, 1, t.Fields[0].Type, intType)
}

// listParams returns the values for a lambda from bindToList.
func (r *row) listParams() (params []*batch.Column) {
	list, from, to := r.list(0)
	for _, child := range list.Children {
		params = append(params, copyRange(child, from, to))
	}
	if list.Type.Kind == schema.Array {
		params = append(params, reserve(intType, to-from))
		for i := range to - from {
			params[1].AppendInt(int64(i))
		}
	}
	return params
}

func copyRange(c *batch.Column, from, to int) *batch.Column {
	part := batch.NewColumn(c.Type)
	part.AppendRange(c, from, to)
	return part
}

// putList appends an array of the first column, or a map of both.
func (r *row) putList(parts ...*batch.Column) error {
	for i, child := range r.out.Children {
		child.AppendRange(parts[i], 0, parts[i].Len)
	}
	return r.endNested()
}

// transformPart replaces an array's elements, or a map's keys or values.
func transformPart(part int) func(*higherOrderCall) (*node, error) {
	return func(c *higherOrderCall) (*node, error) {
		l, err := c.bindToList()
		if err != nil {
			return nil, err
		}
		t := c.args[0].typ
		t.Fields = slices.Clone(t.Fields)
		t.Fields[part] = schema.Field{Name: t.Fields[part].Name, Type: l.typ, Nullable: t.Kind == schema.Array || part == 1}
		return c.node(t, 1, func(r *row) (err error) {
			params := r.listParams()
			if params[part], err = l.run(r, params...); err != nil {
				return err
			}
			return r.putList(params...)
		}), nil
	}
}

func filterList(c *higherOrderCall) (*node, error) {
	l, err := c.bindToList()
	if err == nil {
		l.node, err = condition(l.node)
	}
	if err != nil {
		return nil, err
	}
	return c.node(c.args[0].typ, 1, func(r *row) error {
		kept, err := l.run(r, r.listParams()...)
		list, from, _ := r.list(0)
		for i := 0; err == nil && i < kept.Len; i++ {
			if kept.Bools[i] {
				r.appendEntries(list, from+i, from+i+1)
			}
		}
		return r.putNested(err)
	}), nil
}

// quantified stops at the first element that gives the decisive answer, so a later one cannot fail it.
func quantified(decisive bool) func(*higherOrderCall) (*node, error) {
	return func(c *higherOrderCall) (*node, error) {
		l, err := c.bind(0, 1, elementType(c.args[0]))
		if err == nil {
			l.node, err = condition(l.node)
		}
		if err != nil {
			return nil, err
		}
		return c.node(booleanType, 1, func(r *row) error {
			unknown := false
			for list, i, to := r.list(0); i < to; i++ {
				answer, err := l.run(r, copyRange(list.Children[0], i, i+1))
				switch {
				case err != nil:
					return err
				case answer.IsNull(0):
					unknown = true
				case answer.Bools[0] == decisive:
					return r.putBool(decisive)
				}
			}
			if unknown {
				return r.putNull()
			}
			return r.putBool(!decisive)
		}), nil
	}
}

func aggregate(c *higherOrderCall) (*node, error) {
	t := c.args[1].typ
	step, err := c.bind(0, 2, t, elementType(c.args[0]))
	if err != nil {
		return nil, err
	}
	if typeText(step.typ) != typeText(t) {
		return nil, fmt.Errorf("the lambda gives type %s, but the start is of type %s", step.typ, t)
	}
	if step.node, err = convert(step.node, t); err != nil {
		return nil, err
	}
	var finish *lambda
	if len(c.lambdas) == 2 {
		if finish, err = c.bind(1, 1, t); err != nil {
			return nil, err
		}
		t = finish.typ
	}
	return c.node(t, 1, func(r *row) error {
		total, err := r.repeated(1, 1)
		for list, i, to := r.list(0); i < to && err == nil; i++ {
			total, err = step.run(r, total, copyRange(list.Children[0], i, i+1))
		}
		if err == nil && finish != nil {
			total, err = finish.run(r, total)
		}
		if err != nil {
			return err
		}
		return r.putCopy(total, 0)
	}), nil
}

func sortBy(c *higherOrderCall) (*node, error) {
	l, err := c.bind(0, 2, elementType(c.args[0]), elementType(c.args[0]))
	if err == nil && l.typ.Kind != schema.Integer {
		err = wrongType(l.node, "an integer from the lambda")
	}
	if err != nil {
		return nil, err
	}
	return c.node(c.args[0].typ, 1, func(r *row) (failure error) {
		values, positions := r.elements(0)
		slices.SortStableFunc(positions, func(i, j int32) int {
			order, err := l.run(r, copyRange(values, int(i), int(i)+1), copyRange(values, int(j), int(j)+1))
			if err == nil && order.IsNull(0) {
				err = errors.New("the lambda that compares gave null")
			}
			if err != nil {
				failure = err
				return 0
			}
			return int(order.Ints[0])
		})
		if failure != nil {
			return failure
		}
		return r.putElements(values, positions)
	}), nil
}

func zipWith(c *higherOrderCall) (*node, error) {
	left, right := elementType(c.args[0]), elementType(c.args[1])
	l, err := c.bind(0, 2, left, right)
	if err != nil {
		return nil, err
	}
	return c.node(schema.ArrayOf(l.typ, true), 2, func(r *row) error {
		params := []*batch.Column{batch.NewColumn(left), batch.NewColumn(right)}
		for arg, param := range params {
			r.appendPaddedElements(param, arg, max(r.length(0), r.length(1)))
		}
		values, err := l.run(r, params...)
		if err != nil {
			return err
		}
		return r.putList(values)
	}), nil
}

func mapZipWith(c *higherOrderCall) (*node, error) {
	key, ok := widerType(elementType(c.args[0]), elementType(c.args[1]))
	if !ok {
		return nil, errors.New("the types of the keys do not match")
	}
	left, right := c.args[0].typ.Fields[1].Type, c.args[1].typ.Fields[1].Type
	if err := coerceEach(c.args, schema.MapOf(key, left, true), schema.MapOf(key, right, true)); err != nil {
		return nil, err
	}
	l, err := c.bind(0, 3, key, left, right)
	if err != nil {
		return nil, err
	}
	return c.node(schema.MapOf(key, l.typ, true), 2, func(r *row) error {
		params, seen := []*batch.Column{batch.NewColumn(key), batch.NewColumn(left), batch.NewColumn(right)}, keySet{}
		for arg := range 2 {
			for m, i, to := r.list(arg); i < to; i++ {
				if seen.add(m.Children[0], i) {
					params[0].AppendRange(m.Children[0], i, i+1)
				}
			}
		}
		for arg := range 2 {
			r.appendLookups(params[arg+1], arg, params[0])
		}
		values, err := l.run(r, params...)
		if err != nil {
			return err
		}
		return r.putList(params[0], values)
	}), nil
}

// appendLookups appends to dst a map's value for each of the keys, or null.
func (r *row) appendLookups(dst *batch.Column, arg int, keys *batch.Column) {
	m, from, to := r.list(arg)
	positions := map[string]int{}
	for i := from; i < to; i++ {
		positions[string(scalar.AppendKey(nil, m.Children[0], i))] = i
	}
	for i := range keys.Len {
		if at, ok := positions[string(scalar.AppendKey(nil, keys, i))]; ok {
			dst.AppendRange(m.Children[1], at, at+1)
		} else {
			dst.AppendNull()
		}
	}
}
