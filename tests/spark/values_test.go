//go:build spark

package spark

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/variant"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Values are of the Go types that batch.Column.Value returns.

// joined spells each item, with commas between.
func joined[T any](items []T, spell func(i int, item T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(i, item)
	}
	return strings.Join(texts, ", ")
}

// sqlType spells a type for both Spark and deltafs.
func sqlType(t schema.Type) string {
	switch t.Kind {
	case schema.Struct:
		return "struct<" + joined(t.Fields, func(_ int, f schema.Field) string { return quoteName(f.Name) + ": " + sqlType(f.Type) }) + ">"
	case schema.Array, schema.Map:
		return t.Kind.String() + "<" + joined(t.Fields, func(_ int, f schema.Field) string { return sqlType(f.Type) }) + ">"
	}
	return t.String()
}

func stringLiteral(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x00", `\u0000`, "$", `\u0024`).Replace(s) + "'"
}

// sqlValue spells a value for both Spark and deltafs. Only equal values are spelt alike.
func sqlValue(value any, t schema.Type) string {
	text := fmt.Sprint(value)
	switch v := value.(type) {
	case nil:
		return "CAST(NULL AS " + sqlType(t) + ")"
	case string:
		return stringLiteral(v)
	case []byte:
		return fmt.Sprintf("X'%X'", v)
	case float64:
		text = strings.Replace(text, "Inf", "Infinity", 1)
	case time.Time:
		text = v.Format("2006-01-02 15:04:05.999999")
	case batch.Variant:
		document, err := variant.AppendJSON(nil, v.Metadata, v.Value)
		if err != nil {
			return err.Error()
		}
		return "parse_json(" + stringLiteral(string(document)) + ")"
	case []batch.MapEntry:
		return "CAST(map(" + joined(v, func(_ int, e batch.MapEntry) string {
			return sqlValue(e.Key, t.Fields[0].Type) + ", " + sqlValue(e.Value, t.Fields[1].Type)
		}) + ") AS " + sqlType(t) + ")"
	case []any:
		if t.Kind == schema.Array {
			return "CAST(array(" + joined(v, func(_ int, e any) string { return sqlValue(e, t.Fields[0].Type) }) + ") AS " + sqlType(t) + ")"
		}
		return "named_struct(" + joined(t.Fields, func(i int, f schema.Field) string {
			return stringLiteral(f.Name) + ", " + sqlValue(v[i], f.Type)
		}) + ")"
	}
	return "CAST('" + text + "' AS " + sqlType(t) + ")"
}

// toText returns SQL that turns an expression into a string without loss.
// A nested value becomes a JSON array of the strings of its parts.
func toText(expression string, t schema.Type) string {
	switch t.Kind {
	case schema.Binary:
		return "hex(" + expression + ")"
	case schema.Variant:
		return "to_json(" + expression + ")"
	case schema.Struct:
		fields := joined(t.Fields, func(_ int, f schema.Field) string { return toText(expression+"."+quoteName(f.Name), f.Type) })
		return "if(" + expression + " IS NULL, NULL, to_json(array(" + fields + ")))"
	case schema.Array:
		return "to_json(transform(" + expression + ", e -> " + toText("e", t.Fields[0].Type) + "))"
	case schema.Map:
		return toText("map_entries("+expression+")", entriesType(t))
	}
	return "CAST(" + expression + " AS string)"
}

func entriesType(t schema.Type) schema.Type {
	return schema.ArrayOf(schema.StructOf(t.Fields...), false)
}

// fromText undoes toText, with none of the parsers that deltafs has for its files.
func fromText(text *string, t schema.Type) (any, error) {
	if text == nil {
		return nil, nil
	}
	switch t.Kind {
	case schema.Boolean:
		return strconv.ParseBool(*text)
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		return strconv.ParseInt(*text, 10, 64)
	case schema.Float:
		return strconv.ParseFloat(*text, 32)
	case schema.Double:
		return strconv.ParseFloat(*text, 64)
	case schema.Decimal:
		n, ok := new(big.Int).SetString(strings.Replace(*text, ".", "", 1), 10)
		if !ok {
			return nil, fmt.Errorf("%q is not a decimal", *text)
		}
		unscaled, _ := batch.Int128FromBig(n)
		return batch.Decimal{Unscaled: unscaled, Scale: t.Scale}, nil
	case schema.Binary:
		return hex.DecodeString(*text)
	case schema.Date:
		return time.Parse(time.DateOnly, *text)
	case schema.Timestamp, schema.TimestampNTZ:
		return time.Parse(time.DateTime, *text)
	case schema.Variant:
		metadata, value, err := variant.FromJSON([]byte(*text))
		return batch.Variant{Metadata: metadata, Value: value}, err
	case schema.Struct, schema.Array:
		var parts []*string
		if err := json.Unmarshal([]byte(*text), &parts); err != nil {
			return nil, err
		}
		return fromTexts(parts, t.Fields)
	case schema.Map:
		value, err := fromText(text, entriesType(t))
		if err != nil {
			return nil, err
		}
		entries := []batch.MapEntry{}
		for _, pair := range value.([]any) {
			entries = append(entries, batch.MapEntry{Key: pair.([]any)[0], Value: pair.([]any)[1]})
		}
		return entries, nil
	}
	return *text, nil
}

// fromTexts reads a text for each field, or any number for an array's one field.
func fromTexts(texts []*string, fields schema.Schema) (values []any, err error) {
	values = make([]any, len(texts))
	for i, text := range texts {
		if values[i], err = fromText(text, fields[i%len(fields)].Type); err != nil {
			return nil, err
		}
	}
	return values, nil
}
