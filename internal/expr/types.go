package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	voidType           = schema.Type{Kind: schema.Void}
	booleanType        = schema.Type{Kind: schema.Boolean}
	byteType           = schema.Type{Kind: schema.Byte}
	shortType          = schema.Type{Kind: schema.Short}
	intType            = schema.Type{Kind: schema.Integer}
	longType           = schema.Type{Kind: schema.Long}
	floatType          = schema.Type{Kind: schema.Float}
	doubleType         = schema.Type{Kind: schema.Double}
	stringType         = schema.Type{Kind: schema.String}
	binaryType         = schema.Type{Kind: schema.Binary}
	dateType           = schema.Type{Kind: schema.Date}
	timestampType      = schema.Type{Kind: schema.Timestamp}
	localTimestampType = schema.Type{Kind: schema.TimestampNTZ}
)

func isFloat(k schema.Kind) bool     { return k == schema.Float || k == schema.Double }
func isExact(k schema.Kind) bool     { return k.IsInteger() || k == schema.Decimal }
func isNumber(k schema.Kind) bool    { return isExact(k) || isFloat(k) }
func isTimestamp(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampNTZ }
func isTime(k schema.Kind) bool      { return k == schema.Date || isTimestamp(k) }
func isAtomic(k schema.Kind) bool    { return !k.IsNested() && k != schema.Variant }

// asDecimal returns the decimal type that Spark uses for an exact number.
func asDecimal(t schema.Type) schema.Type {
	if t.Kind.IsInteger() {
		return schema.DecimalOf([]int{3, 5, 10, 20}[t.Kind-schema.Byte], 0)
	}
	return t
}

// widerType returns the type in which values of types a and b meet.
func widerType(a, b schema.Type) (schema.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == b.Kind && a.Kind.IsInterval():
		return unitOf(a).join(unitOf(b)).typ(), true
	case a.Kind == schema.Void, a.Equal(b), a.Kind.IsInteger() && b.Kind.IsInteger():
		return b, true
	case isExact(a.Kind) && isExact(b.Kind):
		a, b = asDecimal(a), asDecimal(b)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), schema.MaxPrecision-whole)
		return schema.DecimalOf(whole+scale, scale), true
	case isNumber(a.Kind) && isNumber(b.Kind):
		return doubleType, true
	case a.Kind == schema.Date && isTimestamp(b.Kind):
		return b, true
	case isTimestamp(a.Kind) && isTimestamp(b.Kind):
		return timestampType, true
	case a.Kind == schema.String && isAtomic(b.Kind) && !b.Kind.IsInterval():
		return b, true
	case b.Kind == schema.String && a.Kind.IsInteger():
		return longType, true
	case b.Kind == schema.String && isNumber(a.Kind):
		return doubleType, true
	case b.Kind == schema.String:
		return a, true
	case a.Kind == b.Kind && len(a.Fields) == len(b.Fields):
		return widerFields(a, b)
	}
	return schema.Type{}, false
}

// widerFields matches fields by position, and names them as in a.
func widerFields(a, b schema.Type) (schema.Type, bool) {
	a.Fields = slices.Clone(a.Fields)
	for i := range a.Fields {
		t, ok := widerType(a.Fields[i].Type, b.Fields[i].Type)
		if !ok {
			return schema.Type{}, false
		}
		a.Fields[i] = schema.Field{Name: a.Fields[i].Name, Type: t, Nullable: true}
	}
	return a, true
}

// unify converts args to the one type in which they all meet.
func unify(args []*node) ([]*node, error) { return unifyBy(convert, args) }

// unifyBranches is unify for values of which a row takes one. A literal that does not convert fails only those rows.
func unifyBranches(args []*node) ([]*node, error) {
	return unifyBy(func(n *node, to schema.Type) (*node, error) { return cast(n, to, false) }, args)
}

func unifyBy(conversion func(*node, schema.Type) (*node, error), args []*node) ([]*node, error) {
	t := voidType
	for _, arg := range args {
		wider, ok := widerType(t, arg.typ)
		if !ok {
			return nil, fmt.Errorf("types %s and %s do not match", t, arg.typ)
		}
		t = wider
	}
	converted := make([]*node, len(args))
	for i, arg := range args {
		var err error
		if converted[i], err = conversion(arg, t); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// assignable reports whether a value converts without an explicit CAST.
func assignable(from, to schema.Type) bool {
	switch {
	case from.Kind == schema.Void, from.Equal(to):
		return true
	case from.Kind.IsNested():
		return from.Kind == to.Kind && slices.EqualFunc(from.Fields, to.Fields, func(a, b schema.Field) bool {
			return assignable(a.Type, b.Type)
		}) && !misplaced(from.Fields, to.Fields)
	case from.Kind == schema.String, to.Kind == schema.String:
		return isAtomic(from.Kind) && isAtomic(to.Kind) && to.Kind != schema.Void
	}
	return isNumber(from.Kind) && isNumber(to.Kind) || isTime(from.Kind) && isTime(to.Kind)
}

// misplaced reports whether matching by position would put a field under
// another name although its own name is there.
func misplaced(from, to schema.Schema) bool {
	for i, f := range from {
		if !strings.EqualFold(f.Name, to[i].Name) && to.Index(f.Name) >= 0 {
			return true
		}
	}
	return false
}

// coerce is the implicit conversion of an argument or an assigned value.
func coerce(n *node, to schema.Type) (*node, error) {
	if !assignable(n.typ, to) {
		return nil, fmt.Errorf("a value of type %s cannot be used as %s", n.typ, to)
	}
	return convert(n, to)
}

// convert is an implicit cast. One that fails on a literal is reported at once.
func convert(n *node, to schema.Type) (*node, error) {
	converted, err := cast(n, to, false)
	if err == nil && n.value != nil {
		err = converted.failure()
	}
	return converted, err
}

// numeric converts a string or a null to a double, and refuses all but numbers.
func numeric(n *node) (*node, error) {
	if isNumber(n.typ.Kind) {
		return n, nil
	}
	return coerce(n, doubleType)
}

// temporal converts a string or a null to a timestamp, and refuses all but times.
func temporal(n *node) (*node, error) {
	if isTime(n.typ.Kind) {
		return n, nil
	}
	return coerce(n, timestampType)
}

// typeText names a type as Spark's typeof does.
func typeText(t schema.Type) string {
	return spellType(t, strings.Clone, func(name string) string { return name + ":" }, ",")
}

// schemaText spells a type as schema_of_json and schema_of_csv do.
func schemaText(t schema.Type) string {
	return spellType(t, strings.ToUpper, func(name string) string {
		if !isPlainName(name) {
			name = backticks(name)
		}
		return name + ": "
	}, ", ")
}

// spellType passes the name of each type through keyword, and that of each struct field through label.
func spellType(t schema.Type, keyword, label func(string) string, separator string) string {
	if !t.Kind.IsNested() {
		return keyword(cmp.Or(sqlTypeNames[t.Kind], t.String()))
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		if parts[i] = spellType(f.Type, keyword, label, separator); t.Kind == schema.Struct {
			parts[i] = label(f.Name) + parts[i]
		}
	}
	return keyword(t.Kind.String()) + "<" + strings.Join(parts, separator) + ">"
}
