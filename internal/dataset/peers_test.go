package dataset

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

// checkReaders takes pairs of a dataset and a Parquet file of its rows.
const checkReaders = `
import sys
import duckdb, polars, pyarrow as pa, pyarrow.parquet as pq
def plain(v):
    if isinstance(v, dict): return [plain(x) for x in v.values()]
    if isinstance(v, (list, tuple)): return [plain(x) for x in v]
    return str(v)
def rows(table): return sorted((plain(row) for row in table.to_pylist()), key=repr)
for directory, expected in zip(sys.argv[1::2], sys.argv[2::2]):
    want = pq.read_table(expected)
    for reader, read in {
        "pyarrow": lambda: pq.read_table(directory),
        "DuckDB": lambda: duckdb.sql(f"from read_parquet('{directory}/**/*.parquet')").to_arrow_table(),
        "Polars": lambda: polars.read_parquet(directory).to_arrow(),
    }.items():
        try:
            got = read()
            assert sorted(got.column_names) == sorted(want.column_names), got.column_names
            assert rows(got.select(want.column_names).cast(want.schema)) == rows(want), "the rows differ"
        except Exception as error:
            print(reader, directory, repr(error)[:300])
`

// writeExpected makes the rows that the made-up tables of TestPlainReadersAgree must give,
// and stores one data file with INT96 at the ends of the calendar, as Spark does.
const writeExpected = `
import sys
from datetime import datetime, timezone
import pyarrow as pa, pyarrow.parquet as pq
def times(*years): return pa.array([datetime(y, 1, 1, tzinfo=timezone.utc) for y in years], pa.timestamp("us", "UTC"))
out = sys.argv[1]
pq.write_table(pa.table({"at": times(1, 9999)}), sys.argv[2], use_deprecated_int96_timestamps=True, store_schema=False)
pq.write_table(pa.table({"at": times(1, 9999, 2020)}), out + "/int96.parquet")
pq.write_table(pa.table({"zip": ["007", None], "n": [1, 2]}), out + "/zip.parquet")
pq.write_table(pa.table({"n": [1, 2, 3, None], "s": [dict(a=1, b=None), dict(a=2, b="x"), dict(a=3, b=None), None]}), out + "/grown.parquet")
pq.write_table(pa.table({"n": pa.array([], pa.int32()), "p": pa.array([], pa.string())}), out + "/empty.parquet")
`

func TestPlainReadersAgree(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	var args []string
	check := func(f *fixture, options Options, expected string) {
		dir := filepath.Join(out, strconv.Itoa(len(args))+"-"+filepath.Base(f.Dir))
		copyOut(t, f.dataset(options), dir)
		args = append(args, dir, expected)
	}
	flat := Options{PartitionsAsColumns: true}
	for name, options := range map[string]Options{
		"dat-deletion-vectors": {}, "spark-table-with-dv-large": {}, "dat-column-mapping": {}, "type-widening": {},
		"time-travel-schema-changes-b": {}, "rs-table-with-edge-timestamps": {}, "dat-basic-partitioned": {},
		"cdf-table-with-cdc-and-dvs": {}, "data-reader-escaped-chars": flat, "dat-multi-partitioned": flat,
	} {
		f := openFixture(t, testkit.CorpusTable(t, name))
		check(f, options, testkit.Shared(t, "corpus", "expected", name, "v"+strconv.FormatInt(f.Snap.Version(), 10)+".parquet"))
	}

	times := newFixture(t, "at timestamp")
	spark := times.store("at timestamp", nil)
	testkit.Python(t, writeExpected, out, filepath.Join(times.Dir, spark.Path))
	spark.Size, spark.Stats = must(os.Stat(filepath.Join(times.Dir, spark.Path)))(t).Size(), ""
	times.Commit(&txlog.Transaction{Adds: []*txlog.Add{spark}})
	if _, kept := times.onlyFile(); must(kept.Size(t.Context()))(t) == spark.Size {
		t.Error("INT96 is served as it is")
	}
	if size := must(allFiles(t, times.dataset(Options{KeepInt96: true}))[0].Size(t.Context()))(t); size != spark.Size {
		t.Error("INT96 is not kept when asked")
	}
	times.add("at timestamp", nil, []any{time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)})
	check(times, Options{}, out+"/int96.parquet")

	zip := newFixture(t, "zip string, n int", "zip")
	zip.add("n int", map[string]string{"zip": "007"}, []any{1})
	zip.add("n int", map[string]string{"zip": ""}, []any{2})
	check(zip, flat, out+"/zip.parquet")

	grown := newFixture(t, "n long, s struct<a: int not null, b: string>")
	grown.add("N int not null, s struct<a: int not null> not null", nil, []any{1, []any{1}})
	grown.add("s struct<b: string, a: int>, n long", nil, []any{[]any{"x", 2}, 2})
	grown.add("n long, s struct<a: int not null, b: string>", nil, []any{3, []any{3, nil}})
	grown.add("dropped int", nil, []any{4})
	check(grown, Options{}, out+"/grown.parquet")
	check(newFixture(t, "n int, p string", "p"), Options{}, out+"/empty.parquet")

	if faults := testkit.Python(t, checkReaders, args...); faults != "" {
		t.Error(faults)
	}
}
