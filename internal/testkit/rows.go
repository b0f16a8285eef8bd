package testkit

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// The quick forms of property tests are seeded, and the long forms are random.
// -rapid.seed and RAPID_SEED choose another seed.
func init() {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set(fmt.Sprint(Scale(1, 0))) // a number always parses
	}
}

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Schema parses a SQL column list.
func Schema(t T, ddl string) schema.Schema {
	t.Helper()
	s, err := schema.ParseDDL(ddl)
	Must(t, err)
	return s
}

// Batch makes a batch of rows, each as batch.AppendRow takes it.
func Batch(t T, s schema.Schema, rows ...[]any) *batch.Batch {
	t.Helper()
	b := batch.New(s)
	for _, row := range rows {
		Must(t, b.AppendRow(row...))
	}
	return b
}

// Rows spells each row so that equal rows, NaN included, give equal text.
func Rows(b *batch.Batch) []string {
	rows := make([]string, b.Len)
	for i := range rows {
		rows[i] = spell(b.Row(i))
	}
	return rows
}

func spell(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case string, []byte:
		return fmt.Sprintf("%q", v)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []any:
		for _, element := range v {
			parts = append(parts, spell(element))
		}
	case []batch.MapEntry:
		for _, e := range v {
			parts = append(parts, spell(e.Key)+":"+spell(e.Value))
		}
	default:
		return fmt.Sprint(v)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// DrawSchema draws a few columns of any type but void and variant, nested up to depth.
func DrawSchema(t *rapid.T, depth int) schema.Schema {
	fields := make(schema.Schema, rapid.IntRange(1, 4).Draw(t, "fields"))
	for i := range fields {
		// The names descend, which shows up anything that sorts them.
		fields[i] = schema.Field{Name: string(rune('z' - i)), Type: drawType(t, depth), Nullable: drawNullable(t)}
	}
	return fields
}

func drawNullable(t *rapid.T) bool { return rapid.IntRange(0, 3).Draw(t, "nullable") < 3 }

func drawType(t *rapid.T, depth int) schema.Type {
	if depth > 0 {
		switch rapid.IntRange(0, 7).Draw(t, "shape") {
		case 5:
			return schema.ArrayOf(drawType(t, depth-1), drawNullable(t))
		case 6:
			return schema.MapOf(drawType(t, 0), drawType(t, depth-1), drawNullable(t))
		case 7:
			return schema.StructOf(DrawSchema(t, depth-1)...)
		}
	}
	kind := schema.Kind(rapid.IntRange(int(schema.Boolean), int(schema.TimestampNTZ)).Draw(t, "kind"))
	if kind == schema.Decimal {
		precision := rapid.IntRange(1, schema.MaxPrecision).Draw(t, "precision")
		return schema.DecimalOf(precision, rapid.IntRange(0, precision).Draw(t, "scale"))
	}
	return schema.Type{Kind: kind}
}

// DrawBatch draws between least and most rows.
func DrawBatch(t *rapid.T, s schema.Schema, least, most int) *batch.Batch {
	rows := make([][]any, rapid.IntRange(least, most).Draw(t, "rows"))
	for i := range rows {
		rows[i] = drawFields(t, s)
	}
	return Batch(t, s, rows...)
}

func drawFields(t *rapid.T, s schema.Schema) []any {
	values := make([]any, len(s))
	for i, f := range s {
		values[i] = DrawValue(t, f)
	}
	return values
}

var (
	awkwardStrings = []string{"", " ", "a,b", `"`, "\n", "\r\n", "\t", "007", "null", "=1+1", `\N`, "é😀"}
	awkwardFloats  = []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}
	firstTime      = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	lastTime       = time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)
)

// DrawValue draws a value for f, as batch.Column.AppendValue takes it.
func DrawValue(t *rapid.T, f schema.Field) any {
	if f.Nullable && rapid.IntRange(0, 4).Draw(t, "null") == 4 {
		return nil
	}
	switch kind := f.Type.Kind; kind {
	case schema.Boolean:
		return rapid.Bool().Draw(t, "bool")
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		most := int64(math.MaxInt64) >> (64 - 8<<(kind-schema.Byte))
		return rapid.Int64Range(-most-1, most).Draw(t, "integer")
	case schema.Float:
		return float32(rapid.OneOf(rapid.Float64Range(-3e38, 3e38), rapid.SampledFrom(awkwardFloats)).Draw(t, "float"))
	case schema.Double:
		return rapid.OneOf(rapid.Float64(), rapid.SampledFrom(awkwardFloats)).Draw(t, "double")
	case schema.Decimal:
		digits := rapid.StringOfN(rapid.RuneFrom([]rune("0123456789")), 1, f.Type.Precision, -1).Draw(t, "digits")
		n, _ := new(big.Int).SetString(rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign")+digits, 10)
		unscaled, _ := batch.Int128FromBig(n)
		return batch.Decimal{Unscaled: unscaled, Scale: f.Type.Scale}
	case schema.String:
		return rapid.OneOf(rapid.StringN(0, 12, -1), rapid.SampledFrom(awkwardStrings)).Draw(t, "string")
	case schema.Binary:
		return rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "binary")
	case schema.Date:
		return drawTime(t).Truncate(24 * time.Hour)
	case schema.Timestamp, schema.TimestampNTZ:
		return drawTime(t)
	case schema.Struct:
		return drawFields(t, f.Type.Fields)
	case schema.Array:
		elements := make([]any, rapid.IntRange(0, 3).Draw(t, "elements"))
		for i := range elements {
			elements[i] = DrawValue(t, f.Type.Fields[0])
		}
		return elements
	case schema.Map:
		return drawEntries(t, f.Type.Fields)
	}
	return nil
}

func drawTime(t *rapid.T) time.Time {
	return time.UnixMicro(rapid.Int64Range(firstTime.UnixMicro(), lastTime.UnixMicro()).Draw(t, "time")).UTC()
}

func drawEntries(t *rapid.T, fields schema.Schema) []batch.MapEntry {
	entries, seen := []batch.MapEntry{}, map[string]bool{"-0": true} // -0 equals 0 as a key
	for range rapid.IntRange(0, 3).Draw(t, "entries") {
		if key := DrawValue(t, fields[0]); !seen[spell(key)] {
			seen[spell(key)] = true
			entries = append(entries, batch.MapEntry{Key: key, Value: DrawValue(t, fields[1])})
		}
	}
	return entries
}
