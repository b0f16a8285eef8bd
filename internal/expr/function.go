package expr

import (
	"fmt"
	"maps"
	"math"

	"github.com/deltafs/deltafs/txlog/schema"
)

// builder makes the node for a call, and may change the slice that it is given.
type builder func(args []*node) (*node, error)

// function is a function or an operator.
type function struct {
	least, most int  // how many arguments it takes
	intervals   bool // whether they may be intervals
	build       builder
}

const many = math.MaxInt

func (f function) arity() string {
	switch {
	case f.most == many:
		return fmt.Sprintf("%d or more arguments", f.least)
	case f.most > f.least:
		return fmt.Sprintf("%d to %d arguments", f.least, f.most)
	case f.most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.most)
}

// catalog holds functions by their names in lower case.
type catalog map[string]function

var functions = merge(
	literalFunctions, charFunctions, castFunctions, compareFunctions, logicFunctions, arithmeticFunctions, mathFunctions,
	stringFunctions, patternFunctions, digestFunctions, timeFunctions, collectionFunctions,
	regexpFunctions, hashFunctions, arrayFunctions, mapFunctions, inspectFunctions,
	integerFunctions, tryFunctions, wordFunctions, formatFunctions, charsetFunctions, urlFunctions, calendarFunctions,
	jsonFunctions, csvFunctions, xpathFunctions,
)

func merge(catalogs ...catalog) catalog {
	all := catalog{}
	for _, c := range catalogs {
		maps.Copy(all, c)
	}
	return all
}

// simple is a strict function with fixed types for its parameters and result.
func simple(result schema.Type, fn rowFunc, params ...schema.Type) function {
	return seeingNulls(result, strict(fn), params...)
}

// seeingNulls is like simple, but fn also gets the rows with null arguments.
func seeingNulls(result schema.Type, fn rowFunc, params ...schema.Type) function {
	return function{len(params), len(params), false, func(args []*node) (*node, error) {
		if err := coerceEach(args, params...); err != nil {
			return nil, err
		}
		return nullAware(result, fn, args...), nil
	}}
}

// optional lets calls leave out the last arguments, which then are the defaults.
func (f function) optional(defaults ...*node) function {
	return function{f.most - len(defaults), f.most, f.intervals, func(args []*node) (*node, error) {
		return f.build(append(args, defaults[len(defaults)-(f.most-len(args)):]...))
	}}
}

// coerceEach converts args in place. The last type serves for any further ones.
func coerceEach(args []*node, types ...schema.Type) (err error) {
	for i, arg := range args {
		if args[i], err = coerce(arg, types[min(i, len(types)-1)]); err != nil {
			return err
		}
	}
	return nil
}

// literalText returns an argument that must be a constant string.
func literalText(n *node, what string) (string, error) {
	if n.value == nil || n.typ.Kind != schema.String || n.isNull() {
		return "", fmt.Errorf("the %s must be a constant string", what)
	}
	return string(n.value.BytesAt(0)), nil
}
