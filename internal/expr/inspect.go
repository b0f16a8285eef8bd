package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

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

var raiseError = function{1, 1, false, func(args []*node) (*node, error) {
	if err := coerceEach(args, stringType); err != nil {
		return nil, err
	}
	return nullAware(voidType, func(r *row) error { return errors.New(quote(r.bytes(0))) }, args...), nil
}}

// typeText names a type as Spark's typeof does.
func typeText(t schema.Type) string {
	if name, ok := sqlTypeNames[t.Kind]; ok {
		return name
	}
	if !t.Kind.IsNested() {
		return t.String()
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		if parts[i] = typeText(f.Type); t.Kind == schema.Struct {
			parts[i] = f.Name + ":" + parts[i]
		}
	}
	return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ","))
}
