package batch

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/deltafs/deltafs/txlog/schema"
)

const secondsPerDay = 24 * 60 * 60

// MapEntry is one entry of a map value.
type MapEntry struct{ Key, Value any }

// Variant is a value in Parquet's variant encoding.
type Variant struct{ Metadata, Value []byte }

// Value returns a copy of value i: nil, bool, int64 for any integer, float64,
// Decimal, string, []byte, time.Time in UTC for a date or a timestamp, Variant,
// []any for an array or the fields of a struct, or []MapEntry.
func (c *Column) Value(i int) any {
	if c.IsNull(i) {
		return nil
	}
	switch c.Type.Kind {
	case schema.Void:
		return nil
	case schema.Boolean:
		return c.Bools[i]
	case schema.Float, schema.Double:
		return c.Floats[i]
	case schema.Decimal:
		return Decimal{Unscaled: c.DecimalAt(i), Scale: c.Type.Scale}
	case schema.String:
		return string(c.BytesAt(i))
	case schema.Binary:
		return append([]byte{}, c.BytesAt(i)...)
	case schema.Date:
		return time.Unix(c.Ints[i]*secondsPerDay, 0).UTC()
	case schema.Timestamp, schema.TimestampNTZ:
		return time.UnixMicro(c.Ints[i]).UTC()
	case schema.Variant:
		return Variant{bytes.Clone(c.Children[0].BytesAt(i)), bytes.Clone(c.Children[1].BytesAt(i))}
	case schema.Array, schema.Map:
		return c.listValue(i)
	case schema.Struct:
		return (&Batch{Columns: c.Children}).Row(i)
	}
	return c.Ints[i]
}

func (c *Column) listValue(i int) any {
	from, to := c.Span(i)
	if c.Type.Kind == schema.Map {
		entries := make([]MapEntry, to-from)
		for j := range entries {
			entries[j] = MapEntry{c.Children[0].Value(from + j), c.Children[1].Value(from + j)}
		}
		return entries
	}
	elements := make([]any, to-from)
	for j := range elements {
		elements[j] = c.Children[0].Value(from + j)
	}
	return elements
}

// AppendValue adds a value of the Go type that Value returns, or any signed
// integer or float32. It fails, leaving the column unchanged, unless the
// column's type holds the value exactly.
func (c *Column) AppendValue(value any) error {
	if !c.appendValue(value) {
		c.Truncate(c.Len)
		return fmt.Errorf("the %T %v is not a value of type %s", value, value, c.Type)
	}
	return nil
}

func (c *Column) appendValue(value any) bool {
	kind := c.Type.Kind
	switch v := value.(type) {
	case nil:
		c.AppendNull()
		return true
	case bool:
		return appendIf(kind == schema.Boolean, c.AppendBool, v)
	case int, int8, int16, int32, int64:
		n := reflect.ValueOf(v).Int()
		if kind == schema.Decimal {
			return c.appendExactDecimal(Decimal{Unscaled: Int128Of(n)})
		}
		return appendIf(kind.IsInteger() && fitsInteger(n, kind), c.AppendInt, n)
	case float32:
		return c.appendValue(float64(v))
	case float64:
		narrow := float64(float32(v)) == v || math.IsNaN(v)
		return appendIf(kind == schema.Double || kind == schema.Float && narrow, c.AppendFloat, v)
	case Decimal:
		return kind == schema.Decimal && c.appendExactDecimal(v)
	case string:
		return appendIf(kind == schema.String && utf8.ValidString(v), c.AppendString, v)
	case []byte:
		return appendIf(kind == schema.Binary, c.AppendBytes, v)
	case time.Time:
		return c.appendTime(v)
	case Variant:
		return kind == schema.Variant && c.appendFields([]any{v.Metadata, v.Value})
	case []any:
		return kind == schema.Struct && c.appendFields(v) || kind == schema.Array && c.appendElements(v)
	case []MapEntry:
		return kind == schema.Map && c.appendEntries(v)
	}
	return false
}

func appendIf[T any](ok bool, add func(T), v T) bool {
	if ok {
		add(v)
	}
	return ok
}

func fitsInteger(n int64, kind schema.Kind) bool {
	unused := 64 - 8<<(kind-schema.Byte)
	return n<<unused>>unused == n
}

func (c *Column) appendExactDecimal(d Decimal) bool {
	if d.Scale < 0 || d.Scale > schema.MaxPrecision {
		return false
	}
	pow := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	n := d.Unscaled.Big()
	n, lost := n.Mul(n, pow(c.Type.Scale)).QuoRem(n, pow(d.Scale), new(big.Int))
	unscaled, _ := Int128FromBig(n)
	return appendIf(lost.Sign() == 0 && n.CmpAbs(pow(c.Type.Precision)) < 0, c.AppendDecimal, unscaled)
}

// appendTime takes a date or a timestamp_ntz from t's own wall clock.
func (c *Column) appendTime(t time.Time) bool {
	if c.Type.Kind != schema.Timestamp {
		_, offset := t.Zone()
		t = t.Add(time.Duration(offset) * time.Second)
	}
	switch c.Type.Kind {
	case schema.Date:
		days := t.Unix() / secondsPerDay
		return appendIf(time.Unix(days*secondsPerDay, 0).Equal(t) && fitsInteger(days, schema.Integer), c.AppendInt, days)
	case schema.Timestamp, schema.TimestampNTZ:
		return appendIf(time.UnixMicro(t.UnixMicro()).Equal(t), c.AppendInt, t.UnixMicro())
	}
	return false
}

func (c *Column) appendFields(values []any) bool {
	if len(values) != len(c.Children) {
		return false
	}
	for i, v := range values {
		if !c.Children[i].appendValue(v) {
			return false
		}
	}
	c.AppendNested()
	return true
}

func (c *Column) appendElements(values []any) bool {
	for _, v := range values {
		if !c.Children[0].appendValue(v) {
			return false
		}
	}
	c.AppendNested()
	return true
}

func (c *Column) appendEntries(entries []MapEntry) bool {
	for _, e := range entries {
		if e.Key == nil || !c.Children[0].appendValue(e.Key) || !c.Children[1].appendValue(e.Value) {
			return false
		}
	}
	c.AppendNested()
	return true
}
