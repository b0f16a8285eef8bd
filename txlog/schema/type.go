// Package schema describes the columns of a Delta table, and reads and writes
// both the log's JSON form and SQL column lists.
package schema

import (
	"cmp"
	"fmt"
	"strings"
)

// Limits on a schema.
const (
	// MaxDepth is how deep structs, arrays and maps may nest.
	MaxDepth = 64
	// MaxPrecision is the most digits that a decimal can have.
	MaxPrecision = 38
)

// Kind is a Delta type without its parameters.
type Kind uint8

// The kinds of Delta types.
const (
	Void Kind = iota
	Boolean
	Byte
	Short
	Integer
	Long
	Float
	Double
	Decimal
	String
	Binary
	Date
	Timestamp
	TimestampNTZ
	Variant
	Array
	Map
	Struct
	// YearMonthInterval counts months, and DayTimeInterval microseconds.
	// Tables that have them can only be read.
	YearMonthInterval
	DayTimeInterval
)

var kindNames = [...]string{
	Void: "void", Boolean: "boolean", Byte: "byte", Short: "short", Integer: "integer", Long: "long",
	Float: "float", Double: "double", Decimal: "decimal", String: "string", Binary: "binary", Date: "date",
	Timestamp: "timestamp", TimestampNTZ: "timestamp_ntz", Variant: "variant",
	Array: "array", Map: "map", Struct: "struct",
	YearMonthInterval: "interval year to month", DayTimeInterval: "interval day to second",
}

// String returns the kind's name in the log.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind(%d)", k)
}

// IsInteger reports whether k is Byte, Short, Integer or Long.
func (k Kind) IsInteger() bool { return k >= Byte && k <= Long }

// IsInterval reports whether k is YearMonthInterval or DayTimeInterval.
func (k Kind) IsInterval() bool { return k == YearMonthInterval || k == DayTimeInterval }

// IsNested reports whether k is Array, Map or Struct.
func (k Kind) IsNested() bool { return k == Array || k == Map || k == Struct }

// Type is a Delta type. A geometry or a geography is of the kind Binary, and a
// user-defined type is of the kind that stores it.
type Type struct {
	Kind Kind
	// Precision and Scale are set for a Decimal.
	Precision, Scale int
	// Fields holds a Struct's fields, an Array's "element", or a Map's "key" and "value".
	Fields Schema

	// What Parse found that the fields above cannot hold, for JSON to write again.
	name        string // such as "interval hour" or "geometry(OGC:CRS84)"
	userDefined string // the whole JSON of a user-defined type
	unknown     string // see unknownMembers
}

// IsUserDefined reports whether t stores one of Spark's user-defined types.
// Spark takes such a value as a whole, so the fields inside it are not columns.
func (t Type) IsUserDefined() bool { return t.userDefined != "" }

// DecimalOf returns the type decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns the type of an array.
func ArrayOf(element Type, containsNull bool) Type {
	return Type{Kind: Array, Fields: Schema{{Name: "element", Type: element, Nullable: containsNull}}}
}

// MapOf returns the type of a map.
func MapOf(key, value Type, valueContainsNull bool) Type {
	return Type{Kind: Map, Fields: Schema{
		{Name: "key", Type: key},
		{Name: "value", Type: value, Nullable: valueContainsNull},
	}}
}

// StructOf returns the type of a struct.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Equal reports whether t and u hold the same values under the same field
// names. It ignores nullability and metadata.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale && t.Fields.Equal(u.Fields)
}

// Contains reports whether t, or a type inside it, is of the given kind.
func (t Type) Contains(kind Kind) bool {
	return t.Kind == kind || t.Fields.Contains(kind)
}

// WidensTo reports whether the typeWidening feature lets a column of the
// primitive type t become the different type u.
func (t Type) WidensTo(u Type) bool {
	switch {
	case t.Kind.IsInteger() && u.Kind.IsInteger():
		return t.Kind < u.Kind
	case u.Kind == Double:
		return t.Kind == Float || t.Kind.IsInteger() && t.Kind != Long
	case u.Kind == TimestampNTZ:
		return t.Kind == Date
	case u.Kind != Decimal:
		return false
	case t.Kind == Long:
		return u.Precision-u.Scale >= 20
	case t.Kind.IsInteger():
		return u.Precision-u.Scale >= 10
	}
	return t.Kind == Decimal && !t.Equal(u) && u.Scale >= t.Scale && u.Precision-u.Scale >= t.Precision-t.Scale
}

// String returns the type as ParseType reads it. Intervals and geospatial
// types, which cannot be declared, come as the log names them.
func (t Type) String() string {
	switch t.Kind {
	case Binary, YearMonthInterval, DayTimeInterval:
		return cmp.Or(t.name, t.Kind.String())
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Struct:
		return "struct<" + t.Fields.String() + ">"
	case Array, Map:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Type.String()
		}
		return t.Kind.String() + "<" + strings.Join(parts, ", ") + ">"
	}
	return t.Kind.String()
}

func checkedDecimal(precision, scale int) (Type, error) {
	if precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
		return Type{}, fmt.Errorf("decimal(%d,%d) needs a precision of 1 to %d and a scale within it",
			precision, scale, MaxPrecision)
	}
	return DecimalOf(precision, scale), nil
}

var errTooDeep = fmt.Errorf("types nest more than %d deep", MaxDepth)
