package expr

import "errors"

var inspectFunctions = catalog{
	"typeof":      {1, 1, true, func(args []*node) (*node, error) { return bytesOf(stringType, typeText(args[0].typ)), nil }},
	"raise_error": raiseError,
	"assert_true": function{2, 2, false, func(args []*node) (*node, error) {
		failure, err := raiseError.build(args[1:])
		if err != nil {
			return nil, err
		}
		return caseWhen([]*node{args[0], nullOf(voidType), failure})
	}}.optional(bytesOf(stringType, "an assertion is not true")),
}

var raiseError = seeingNulls(voidType, func(r *row) error { return errors.New(quote(r.bytes(0))) }, stringType)
