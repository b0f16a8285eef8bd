package parquetio

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/txlog/schema"
)

// storage says how a leaf's physical values differ from those of its Delta type.
type storage uint8

const (
	storedAsIs storage = iota
	storedUnsigned
	storedMillis
	storedNanos
	storedInt96
	storedFloat16
	storedUUID
)

const (
	int96Bytes = 12
	uuidBytes  = 16
)

// legacyAnnotations gives the logical type that each converted type stands for.
var legacyAnnotations = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8:            &format.StringType{},
	deprecated.Enum:            &format.EnumType{},
	deprecated.Json:            &format.JsonType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{},
	deprecated.TimeMicros:      &format.TimeType{},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
}

var physicalKinds = [...]schema.Kind{
	format.Boolean:           schema.Boolean,
	format.Int32:             schema.Integer,
	format.Int64:             schema.Long,
	format.Int96:             schema.Timestamp,
	format.Float:             schema.Float,
	format.Double:            schema.Double,
	format.ByteArray:         schema.Binary,
	format.FixedLenByteArray: schema.Binary,
}

func annotationOf(e *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return legacyAnnotations[e.ConvertedType.V]
}

// plainWidths holds the sizes of the physical types that have one.
var plainWidths = [len(physicalKinds)]int{format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8, format.Int96: int96Bytes}

// width returns the size of a leaf's plain values, or 0 for booleans and byte arrays.
func (n *node) width() int {
	if n.physical() == format.FixedLenByteArray {
		return int(n.element.TypeLength.V)
	}
	return plainWidths[n.physical()]
}

// classify works out a leaf's Delta type and storage.
func (n *node) classify() error {
	physical := n.physical()
	if physical < 0 || int(physical) >= len(physicalKinds) {
		return damaged("column %s has the unknown type %d", n.path(), physical)
	}
	if physical == format.FixedLenByteArray && (n.width() <= 0 || n.width() > maxPageBytes) {
		return damaged("column %s has values of %d bytes", n.path(), n.width())
	}
	n.typ.Kind = physicalKinds[physical]
	if physical == format.Int96 {
		n.storage = storedInt96
		return nil
	}
	if annotation := annotationOf(n.element); !n.annotate(annotation) {
		n.misfit = physical.String() + " " + annotation.String()
	} else if n.element.ConvertedType.Valid && n.element.ConvertedType.V == deprecated.Interval {
		n.misfit = "INTERVAL"
	}
	return nil
}

// annotate applies an annotation, and reports whether the result is a Delta type.
func (n *node) annotate(annotation format.LogicalTypeValue) bool {
	plain := n.typ.Kind
	switch a := annotation.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		n.typ.Kind = schema.String
		return plain == schema.Binary
	case *format.UUIDType:
		n.typ.Kind, n.storage = schema.String, storedUUID
		return n.width() == uuidBytes
	case *format.Float16Type:
		n.typ.Kind, n.storage = schema.Float, storedFloat16
		return n.width() == 2
	case *format.DateType:
		n.typ.Kind = schema.Date
		return plain == schema.Integer
	case *format.DecimalType:
		n.typ = schema.Type{Kind: schema.Decimal, Precision: int(a.Precision), Scale: int(a.Scale)}
		return (plain == schema.Integer || plain == schema.Long || plain == schema.Binary) &&
			a.Precision > 0 && a.Precision <= schema.MaxPrecision && a.Scale >= 0 && a.Scale <= a.Precision
	case *format.TimestampType:
		return n.annotateTimestamp(a) && plain == schema.Long
	case *format.IntType:
		return (plain == schema.Integer || plain == schema.Long) && n.annotateInt(a)
	case *format.NullType:
		n.typ.Kind = schema.Void
	case *format.TimeType:
		return false
	}
	return true
}

func (n *node) annotateTimestamp(a *format.TimestampType) bool {
	n.typ.Kind = schema.TimestampNTZ
	if a.IsAdjustedToUTC {
		n.typ.Kind = schema.Timestamp
	}
	switch a.Unit.Value.(type) {
	case *format.MilliSeconds:
		n.storage = storedMillis
	case *format.NanoSeconds:
		n.storage = storedNanos
	}
	return a.Unit.Value != nil
}

func (n *node) annotateInt(a *format.IntType) bool {
	if !a.IsSigned {
		n.storage = storedUnsigned
	}
	switch {
	case n.physical() == format.Int64:
		if !a.IsSigned {
			n.typ = schema.Type{Kind: schema.Decimal, Precision: 20}
		}
	case a.BitWidth == 8 && a.IsSigned:
		n.typ.Kind = schema.Byte
	case a.BitWidth == 8, a.BitWidth == 16 && a.IsSigned:
		n.typ.Kind = schema.Short
	case a.BitWidth == 32 && !a.IsSigned:
		n.typ.Kind = schema.Long
	case a.BitWidth != 16 && a.BitWidth != 32:
		return false
	}
	return true
}
