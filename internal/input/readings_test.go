package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestLibreOfficeCountsDaysItsOwnWay(t *testing.T) {
	const producer = `<Properties><Application>LibreOffice/7.4.7.2$Linux_X86_64</Application></Properties>`
	for serial, want := range map[string]string{
		"2": "1900-01-01", "60": "1900-02-28", "61": "1900-03-01", "0": "1899-12-30", "-1.25": "1899-12-28T18:00:00", "45322": "2024-01-31",
	} {
		src := archive(t, map[string]string{"docProps/app.xml": producer, "xl/sheet.xml": strings.Replace(sampleSheet, "45322", serial, 1)})
		if got := describe(t, src, nil, false, nil); !strings.Contains(got, `"`+want) {
			t.Errorf("day %s is not %s in:\n%s", serial, want, got)
		}
	}
}

// In whichever order a column writes its dates, they are read rightly or refused.
func TestYearsOfTwoDigitsAreNeverMisread(t *testing.T) {
	table := testkit.Schema(t, "d date")
	rapid.Check(t, func(r *rapid.T) {
		layout := rapid.SampledFrom([]string{"1/2/06", "02/01/06", "06-01-02", "02.01.06", "02-Jan-06", "Jan 2 06"}).Draw(r, "layout")
		file, want := "d\n", ""
		for _, days := range rapid.SliceOfN(rapid.IntRange(0, 36500), 1, 6).Draw(r, "days") {
			day := time.Date(1969, 1, 1+days, 0, 0, 0, 0, time.UTC)
			file, want = file+day.Format(layout)+"\n", want+fmt.Sprintf("[%q]\n", day.Format(time.DateOnly))
		}
		got := describe(t, sourceOf("f", []byte(file)), table, false, nil)
		if mayBeRefused := !strings.ContainsAny(layout, ".J"); !strings.HasSuffix(got, want) && (!mayBeRefused || !strings.Contains(got, "ambiguous date")) {
			r.Fatalf("%s gave:\n%s", file, got)
		}
	})
}

const timeUnitsScript = `
import os, sys
import pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
pq.write_table(pa.table({"id": [1], "took": pa.array([1500], pa.duration("ms"))}), "duration")
pq.write_table(pa.table({"s": pa.array([{"laps": [1]}], pa.struct({"laps": pa.list_(pa.duration("ns"))}))}), "nested")
pq.write_table(pa.table({"at": pa.array([1000, 2999, 3001], pa.timestamp("ns"))}), "nanos")
`

func TestUnitsOfTimeInParquet(t *testing.T) {
	dir := t.TempDir()
	testkit.Python(t, timeUnitsScript, dir)
	for _, c := range []struct{ file, table, nanoseconds, want string }{
		{"duration", "", "refuse", `column "took": the file holds a duration in milliseconds`},
		{"nanos", "", "refuse", "to drop them, set the table property deltafs.csv.nanoseconds to truncate"},
		{"nanos", "", "truncate", "says\n[\"1970-01-01T00:00:00.000001\"]\n[\"1970-01-01T00:00:00.000002\"]\n[\"1970-01-01T00:00:00.000003\"]\n"},
		{"nested", "", "refuse", `column "s": the file holds a duration in nanoseconds`},
		{"duration", "id long, took long", "refuse", "its count of milliseconds\n[1,1500]"},
		{"duration", "interval", "refuse", "an interval counts microseconds"},
	} {
		data, err := os.ReadFile(filepath.Join(dir, c.file))
		testkit.Must(t, err)
		var fields schema.Schema
		if c.table == "interval" {
			fields = append(testkit.Schema(t, "id long"), schema.Field{Name: "took", Type: schema.Type{Kind: schema.DayTimeInterval}})
		} else if c.table != "" {
			fields = testkit.Schema(t, c.table)
		}
		src := sourceOf("f", data)
		if got := describe(t, src, fields, false, map[string]string{"deltafs.csv.nanoseconds": c.nanoseconds}); !strings.Contains(got, c.want) {
			t.Errorf("%s into %q: no %q in:\n%s", c.file, c.table, c.want, got)
		}
		if c.file == "duration" && Parquet(src, fields) != nil {
			t.Error("a duration could be copied without its note")
		}
	}
}
