package scan

import (
	"fmt"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func statisticsTable(t testing.TB) *tabletest.Fixture {
	s := testkit.Schema(t, "wide double, ci string, n long, s string, x double, f float, d decimal(20,2), ts timestamp, ntz timestamp_ntz, "+
		"nest struct<a: int>, list array<int>, p decimal(4,2)")
	s[0] = s[0].With("delta.typeChanges", []map[string]string{{"fromType": "float", "toType": "double"}})
	s[1] = s[1].With("__COLLATIONS", map[string]string{"ci": "spark.UTF8_LCASE"})
	return tabletest.Create(t, s, []string{"p"}, nil)
}

func TestSkippingNeverHidesARow(t *testing.T) {
	f := statisticsTable(t)
	span := func(column, least, greatest string) string {
		return fmt.Sprintf(`{"numRecords":5,"minValues":{%q:%s},"maxValues":{%[1]q:%[3]s}}`, column, least, greatest)
	}
	for _, c := range []struct{ name, stats, kept, skipped string }{
		{"exact longs", span("n", "9007199254740993", "9007199254740993"), "n = 9007199254740993", "n = 9007199254740992"},
		{"another letter case", span("N", "1", "2"), "n = 2", "n = 3"},
		{"a nested field", span("nest", `{"a":1}`, `{"a":2}`), "nest.a = 2", "nest.a = 3"},
		{"a cut maximum", span("s", `"a"`, `"abc"`), "s = 'abcd'", "s = 'abd'"},
		{"a maximum cut before an emoji", span("s", `"a"`, `"ab\ufffd"`), "s = 'ab😀'", "s = 'ac'"},
		{"bounds cut inside an emoji", span("s", `"ab\ud83d"`, `"ab\ud83d"`), "s = 'ab😀'", "s = 'aa'"},
		{"a collation", span("ci", `"a"`, `"B"`), "cast(ci as string) = 'b'", ""},
		{"milliseconds", span("ts", `"2020-01-01T00:00:00.000Z"`, `"2020-01-01T01:00:00.000Z"`), "ts = '2020-01-01 01:00:00.000758'", "ts = '2020-01-01 01:00:00.002'"},
		{"an offset", span("ts", `"2020-01-01T00:00:00.000-08:00"`, `"2020-01-01T01:00:00.000-08:00"`), "ts = '2020-01-01 08:30:00'", "ts = '2020-01-01 00:30:00'"},
		{"an offset that lost its seconds", span("ts", `"1900-01-01T00:00:00.000+00:19"`, "null"), "ts = '1899-12-31 23:40:28'", "ts < '1899-12-31'"},
		{"a minimum before 1970", span("ts", `"1960-01-01T00:00:00.001Z"`, "null"), "ts = '1960-01-01 00:00:00.0005'", "ts < '1960-01-01'"},
		{"a maximum given as the minimum", span("ts", `"2020-01-01T00:00:01Z"`, `"2020-01-01T00:00:01Z"`), "ts = '2020-01-01'", "ts > '2020-01-02'"},
		{"a date widened", span("ntz", `"2020-01-01"`, `"2020-01-02"`), "ntz = '2020-01-02'", "ntz > '2020-01-03'"},
		{"a float widened", span("wide", "0.7", "0.7"), "wide < 0.7", "wide < 0.6"},
		{"a float", span("f", "0.7", "0.7"), "f = cast(0.7 as float)", "f < 0.6"},
		{"NaN above the maximum", span("x", "1", "2"), "x > 3", "x < 1"},
		{"NaN as bounds", span("x", `"NaN"`, `"NaN"`), "x = 1", ""},
		{"a decimal", span("d", "1.50", "2.50"), "d = 2.5", "d = 2.51"},
		{"a decimal that passed through a double", span("d", "1", "1.2345678901234568e+17"), "d = 123456789012345685.01", "d = 2e17"},
		{"bounds of another type", span("n", `"x"`, "[1]"), "n = 1", ""},
		{"no nulls", `{"numRecords":5,"nullCount":{"n":0},"tightBounds":false}`, "n is not null", "n is null"},
		{"only nulls", `{"numRecords":5,"nullCount":{"n":5},"tightBounds":false}`, "n is null", "n = 1"},
		{"wide counts", `{"numRecords":5,"nullCount":{"n":3},"tightBounds":false}`, "n is null and n is not null", ""},
		{"null elements", `{"numRecords":5,"nullCount":{"list":5}}`, "list is not null", ""},
		{"a column added later", span("n", "1", "2"), "s is null and x = 1", ""},
		{"cut statistics", `{"minValues":{"n":5},"max`, "n = 1", ""},
		{"a partition", "", "p = 1.50", "p <> 1.5 or p is null"},
	} {
		add := &txlog.Add{Stats: c.stats, PartitionValues: map[string]string{"p": "1.5"}}
		for where, want := range map[string]bool{c.kept: true, c.skipped: c.skipped == ""} {
			filter, err := NewFilter(f.Snap, where)
			must(t, err)
			if filter.MayMatch(add) != want {
				t.Errorf("%s: %s may match is %t", c.name, where, !want)
			}
		}
	}
}

func TestBoundsAreFoundByPhysicalName(t *testing.T) {
	s := testkit.Schema(t, "a int, b int")
	for i, physical := range []string{"b", "a"} { // the two columns have swapped names
		s[i] = s[i].With("delta.columnMapping.physicalName", physical).With("delta.columnMapping.id", i+1)
	}
	f := tabletest.Create(t, s, []string{"b"}, map[string]string{"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"})
	bounds := Bounds(f.Snap, &txlog.Add{PartitionValues: map[string]string{"a": "7"}, Stats: `{"minValues":{"b":1}}`})
	if a, b := bounds([]string{"a"}), bounds([]string{"b"}); a.Min.Value(0) != int64(1) || b.Min.Value(0) != int64(7) {
		t.Errorf("got minima %v and %v", a.Min.Value(0), b.Min.Value(0))
	}
}

func FuzzBounds(f *testing.F) {
	snap := statisticsTable(f).Snap
	f.Add(`{"numRecords":2,"minValues":{"s":"a","d":1e17,"ts":"1960-01-01T00:00:00+01:00","nest":{"a":1}},"maxValues":{"f":1e39},"nullCount":{"n":0}}`)
	f.Fuzz(func(t *testing.T, stats string) {
		bounds := Bounds(snap, &txlog.Add{Stats: stats})
		for _, field := range snap.Schema() {
			if b := bounds([]string{field.Name}); b.Nulls < -1 || b.Rows < -1 || b.Max != nil && b.Max.Len != 1 {
				t.Errorf("%s has bounds %+v", field.Name, b)
			}
		}
	})
}
