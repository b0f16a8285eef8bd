package filestats

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var longType = schema.Type{Kind: schema.Long}

func nullable(name string, t schema.Type) schema.Field {
	return schema.Field{Name: name, Type: t, Nullable: true}
}

// Usable returns the parts of a stored stats_parsed that have a JSON form.
func Usable(fields schema.Schema) schema.Schema { return mapLeaves(fields, schema.MapNone, boundType) }

// mapLeaves rebuilds structs with the leaf types that convert returns, under
// their stored names. It leaves out what convert declines, and empty structs.
func mapLeaves(fields schema.Schema, mapping schema.Mapping, convert func(schema.Type) (schema.Type, bool)) schema.Schema {
	var out schema.Schema
	for _, f := range fields {
		if f.Type.IsUserDefined() {
			continue // Spark counts its nulls as a whole, and keeps no bounds
		}
		t, ok := convert(f.Type)
		if f.Type.Kind == schema.Struct && !isStoredVariant(f.Type) {
			t = schema.StructOf(mapLeaves(f.Type.Fields, mapping, convert)...)
			ok = len(t.Fields) > 0
		}
		if ok {
			out = append(out, nullable(f.StoredName(mapping), t))
		}
	}
	return out
}

// isStoredVariant recognises a variant that Parquet holds as a plain group.
func isStoredVariant(t schema.Type) bool {
	metadata := t.Fields.Index("metadata")
	return metadata >= 0 && t.Fields[metadata].Type.Kind == schema.Binary &&
		max(t.Fields.Index("value"), t.Fields.Index("typed_value")) >= 0
}

// boundType accepts the types whose values statistics can spell.
func boundType(t schema.Type) (schema.Type, bool) {
	switch t.Kind {
	case schema.Void, schema.Binary, schema.Variant, schema.Array, schema.Map, schema.Struct:
		return t, false
	}
	return t, true
}

// AppendJSON appends a value of stats_parsed as JSON. It appends nothing, and
// returns false, for what is unknown or has no JSON form.
func AppendJSON(dst []byte, c *batch.Column, row int) ([]byte, bool) {
	if c.IsNull(row) {
		return dst, false
	}
	switch c.Type.Kind {
	case schema.Struct:
		return appendStatStruct(dst, c, row)
	case schema.String:
		if out, err := scalar.AppendJSONString(dst, c.BytesAt(row)); err == nil {
			return out, true
		}
		return dst, false
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		return append(scalar.AppendText(append(dst, '"'), c, row), '"'), true
	case schema.Float, schema.Double:
		if v := c.Floats[row]; math.IsNaN(v) || math.IsInf(v, 0) {
			return dst, false
		}
	}
	return scalar.AppendText(dst, c, row), true
}

func appendStatStruct(dst []byte, c *batch.Column, row int) ([]byte, bool) {
	start, separator := len(dst), byte('{')
	for i, child := range c.Children {
		out, err := scalar.AppendJSONString(append(dst, separator), []byte(c.Type.Fields[i].Name))
		if err != nil {
			continue
		}
		if out, ok := AppendJSON(append(out, ':'), child, row); ok {
			dst, separator = out, ','
		}
	}
	if len(dst) == start {
		return dst, false
	}
	return append(dst, '}'), true
}

// StructType returns the type of a table's stats_parsed.
func StructType(columns schema.Schema, partitionBy []string, mapping schema.Mapping) schema.Type {
	data := slices.DeleteFunc(slices.Clone(columns), func(f schema.Field) bool { return slices.Contains(partitionBy, f.Name) })
	fields := schema.Schema{nullable("numRecords", longType)}
	if bounds := mapLeaves(data, mapping, boundType); len(bounds) > 0 {
		fields = append(fields, nullable("minValues", schema.StructOf(bounds...)), nullable("maxValues", schema.StructOf(bounds...)))
	}
	if counts := mapLeaves(data, mapping, func(schema.Type) (schema.Type, bool) { return longType, true }); len(counts) > 0 {
		fields = append(fields, nullable("nullCount", schema.StructOf(counts...)))
	}
	return schema.StructOf(append(fields, nullable("tightBounds", schema.Type{Kind: schema.Boolean}))...)
}

// AppendParsed appends a JSON statistic to a column of stats_parsed, or null if it does not fit the type.
func AppendParsed(c *batch.Column, raw json.RawMessage) {
	if len(raw) == 0 || string(raw) == "null" || !parseStat(c, raw) {
		c.AppendNull()
	}
}

func parseStat(c *batch.Column, raw json.RawMessage) bool {
	var text string
	switch t := c.Type; t.Kind {
	case schema.Struct:
		var members map[string]json.RawMessage
		if json.Unmarshal(raw, &members) != nil {
			return false
		}
		for i, child := range c.Children {
			AppendParsed(child, members[t.Fields[i].Name])
		}
		c.AppendNested()
		return true
	case schema.Boolean:
		v, err := strconv.ParseBool(string(raw))
		return put(c.AppendBool, v, err)
	case schema.Float, schema.Double:
		v, err := strconv.ParseFloat(string(raw), scalar.BitSize(t.Kind))
		return put(c.AppendFloat, v, err)
	case schema.Decimal:
		v, err := scalar.ParseDecimal(raw, t.Precision, t.Scale)
		return put(c.AppendDecimal, v, err)
	case schema.String:
		err := json.Unmarshal(raw, &text)
		return put(c.AppendString, text, err)
	case schema.Date:
		_ = json.Unmarshal(raw, &text) // what is not a string fails below
		v, err := scalar.ParseDate([]byte(text))
		return put(c.AppendInt, v, err)
	case schema.Timestamp, schema.TimestampNTZ:
		_ = json.Unmarshal(raw, &text)
		v, _, err := scalar.ParseTimestamp([]byte(text))
		return put(c.AppendInt, v, err)
	}
	v, err := strconv.ParseInt(string(raw), 10, scalar.BitSize(c.Type.Kind))
	return put(c.AppendInt, v, err)
}

func put[T any](appendValue func(T), value T, err error) bool {
	if err == nil {
		appendValue(value)
	}
	return err == nil
}
