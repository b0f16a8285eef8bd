package expr

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// boundsOf gives the statistics that a careless writer would record for b: no
// NaN, strings cut to two bytes, timestamps in whole milliseconds. A column
// named part is a partition column.
func boundsOf(b *batch.Batch) func([]string) Bounds {
	return func(path []string) Bounds {
		c := b.Columns[b.Schema.Index(path[0])]
		for _, name := range path[1:] {
			c = c.Children[c.Type.Fields.Index(name)]
		}
		bounds := Bounds{Rows: int64(c.Len), Constant: path[0] == "part"}
		for row := range c.Len {
			value := copyRange(c, row, row+1)
			switch kind := c.Type.Kind; {
			case bounds.Constant:
			case c.IsNull(row):
				bounds.Nulls++
				continue
			case isFloat(kind) && math.IsNaN(c.Floats[row]):
				continue
			case kind == schema.String:
				value.Offsets[1] = min(value.Offsets[1], 2)
			case kind == schema.Timestamp:
				value.Ints[0] -= floorMod(value.Ints[0], 1000)
			}
			if bounds.Min == nil || scalar.Compare(value, 0, bounds.Min, 0) < 0 {
				bounds.Min = value
			}
			if bounds.Max == nil || scalar.Compare(value, 0, bounds.Max, 0) > 0 {
				bounds.Max = value
			}
		}
		return bounds
	}
}

const skipSchema = "i int, x double, s string, ts timestamp, b boolean, p struct<n long>, part string"

func TestSkipping(t *testing.T) {
	noon := time.Date(2020, 6, 1, 12, 0, 0, 758_000, time.UTC)
	b := testkit.Batch(t, testkit.Schema(t, skipSchema),
		[]any{10, 1.0, "banana", noon, true, []any{nil}, "FR"},
		[]any{20, math.NaN(), "cherry", noon, true, nil, "FR"})
	for want, texts := range map[bool][]string{
		false: {
			"i < 10", "i > 20", "i = 5", "21 <= i", "i > 20.5", "i = '9'", "i IN (1, 2, 30)", "i BETWEEN 21 AND 99", "NOT i <= 20",
			"i IS NULL", "i <=> null", "i = null", "i < 5 OR i > 25", "i = 15 AND s < 'a'", "x < 1", "s = 'apple'", "s > 'd'",
			"s LIKE 'd%'", "startswith(s, 'a')", "ts > '2020-06-01 12:00:01'", "year(ts) = 2019", "date(ts) = '2020-06-02'",
			"NOT b", "b = false", "p.n IS NOT NULL", "p.n > 0", "part <> 'FR'", "lower(part) = 'de'", "part RLIKE '^D' OR i = 1", "false",
		},
		true: {
			"i = 15", "i <> 10", "i <= 10", "i IN (1, 20)", "i NOT IN (10, 20)", "i + 1 = 5", "i > 25 OR s > 'b'",
			"x > 100", "x <> 1", "isnan(x)", "s = 'cherry'", "s > 'ch'", "s LIKE 'cher%'", "s LIKE '%z'",
			"ts = '2020-06-01 12:00:00.000758'", "b", "p.n IS NULL", "part = 'FR'", "int(part) = 1",
		},
	} {
		for _, text := range texts {
			e, err := CompileCondition(text, b.Schema)
			testkit.Must(t, err)
			if got := e.MayMatch(boundsOf(b)); got != want {
				t.Errorf("%s: may match is %v", text, got)
			}
			if text != "false" && text != "i = null" && !e.MayMatch(func([]string) Bounds { return Bounds{Nulls: -1, Rows: -1} }) {
				t.Errorf("%s: skips a file without statistics", text)
			}
		}
	}
}

func drawCondition(t *rapid.T, depth int) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	if depth > 0 && rapid.Bool().Draw(t, "compound") {
		return fmt.Sprintf(pick("(%s AND %s)", "(%s OR %s)", "NOT (%s AND %s)", "NOT (%s OR %s)", "(%s) IS NOT TRUE AND (%s) IS NULL", "(%s) = (%s)"),
			drawCondition(t, depth-1), drawCondition(t, depth-1))
	}
	operands := rapid.SampledFrom([][]string{
		{"i", "p.n", "x", "double(i)", "float(x)", "0", "1", "2", "1.5", "double('NaN')", "null"},
		{"s", "part", "upper(part)", "''", "'a'", "'ab'", "'abc'", "'abd'", "'b'"},
		{"ts", "date(ts)", "date_trunc('second', ts)", "timestamp_micros(0)", "timestamp_micros(758)", "timestamp_micros(1000)"},
		{"b", "true", "false", "s LIKE 'abc%'", "s LIKE 'a_'", "startswith(s, 'b')"},
	}).Draw(t, "operands")
	return fmt.Sprintf(pick(
		"(%s) = (%s)", "(%s) <> (%s)", "(%s) < (%s)", "(%s) >= (%s)", "(%s) <=> (%s)", "(%s) IN (%s)", "(%s) NOT IN (%s)", "isnull(%s) = isnotnull(%s)",
	), pick(operands...), pick(operands...))
}

func TestSkippingNeverHidesARow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...any) any { return rapid.SampledFrom(choices).Draw(t, "value") }
		b, part := batch.New(testkit.Schema(t, skipSchema)), pick(nil, "a", "ab")
		for range rapid.IntRange(1, 3).Draw(t, "rows") {
			err := b.AppendRow(pick(nil, 0, 1, 2), pick(nil, 0.0, 1.5, math.NaN()), pick(nil, "", "ab", "abc", "abd", "b"),
				pick(nil, time.UnixMicro(-1), time.UnixMicro(758), time.UnixMicro(1999)), pick(nil, true, false),
				pick(nil, []any{nil}, []any{1}), part)
			testkit.Must(t, err)
		}
		for range 30 {
			e, err := CompileCondition(drawCondition(t, 2), b.Schema)
			testkit.Must(t, err)
			if rows, err := e.Matches(b, nil); err != nil || len(rows) > 0 && !e.MayMatch(boundsOf(b)) {
				t.Fatalf("%s hides rows %v, or %v", e, rows, err)
			}
		}
	})
}

func TestValueSet(t *testing.T) {
	b := testkit.Batch(t, testkit.Schema(t, "n long"), []any{10}, []any{20})
	const many = 300_000
	for _, c := range []struct {
		first, step, count int64
		want               bool
	}{{5, 10, 2, true}, {5, 20, 2, false}, {20, 1, many, true}, {21, 1, many, false}, {10, -1, many, true}, {9, -1, many, false}} {
		values := batch.NewColumn(longType)
		for i := range c.count {
			values.AppendInt(c.first + i*c.step)
		}
		if got := NewValueSet(schema.Field{Name: "n"}, values).MayMatch(boundsOf(b)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
