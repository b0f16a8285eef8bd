package tests

import (
	"slices"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

const writeDatasets = `
import datetime, decimal, os, sys
import duckdb, polars, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
rows = pa.table({
    "id": [1, 2, 3, 4],
    "price": pa.array([decimal.Decimal("-1.50"), None, decimal.Decimal("2.25"), decimal.Decimal("0")], pa.decimal128(5, 2)),
    "big": pa.array([4_000_000_000, 1, 2, 3], pa.uint32()),
    "inner": [{"s": "é" * 300}, None, {"s": None}, {"s": "a"}],
    "day": [datetime.date(2024, 3, 1)] * 4,
    "city": ["Zürich", "Zürich", "a b/c+d", None],
})
duckdb.sql("copy rows to 'duckdb' (format parquet, partition_by (day, city))")
pq.write_to_dataset(rows, "pyarrow", partition_cols=["day", "city"], row_group_size=1)
polars.from_arrow(rows).write_parquet("polars", partition_by=["day", "city"])
times = pa.table({"at": pa.array([1_500_000_000_123_456_000], pa.timestamp("ns", "UTC"))})
for name, options in {"spark/city=São Paulo": {"use_deprecated_int96_timestamps": True}, "nanos": {}}.items():
    os.makedirs(name)
    pq.write_table(times, name + "/part-0.parquet", **options)
`

func TestConvertTakesWhatOtherProgramsWrite(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	testkit.Python(t, writeDatasets, e.src)
	for _, name := range []string{"duckdb", "pyarrow", "polars"} {
		e.want("ls mnt/"+name, "day=2024-03-01")
		e.sh("deltafs convert mnt/" + name + "; deltafs verify --deep src/" + name)
		e.want("cut -d, -f1-3,5- mnt/"+name+"/latest.csv | sort",
			"1,-1.50,4000000000,2024-03-01,Zürich", "2,,1,2024-03-01,Zürich", "3,2.25,2,2024-03-01,a b/c+d", "4,0.00,3,2024-03-01,", "id,price,big,day,city")
		e.want(`grep -c 'minValues[^}]*price\\":-1.50' src/`+name+"/_delta_log/*0.json", "1")
		e.sh("deltafs delete src/" + name + " --where 'id < 3'")
		want := []string{`[3,"2.25",2,{"s":null},"2024-03-01","a b/c+d"]`, `[4,"0.00",3,{"s":"a"},"2024-03-01",null]`}
		if got := testkit.DeltaRows(t, e.src+"/"+name, -1)[0]; !slices.Equal(got, want) {
			t.Errorf("delta-rs reads %q in %s", got, name)
		}
	}
	wantPhrases(t, e.sh("touch src/spark/_SUCCESS; deltafs convert src/spark 2>&1; deltafs verify --deep src/spark"), "as Spark does")
	e.want("deltafs cat src/spark", "at,city", "2017-07-14T02:40:00.123456Z,São Paulo")
	e.wantFailure("deltafs convert src/nanos", "nanoseconds", "deltafs append")
	e.wantFailure("deltafs convert src/spark", "is a table")
}

func TestCloneWithinAMountAndToAnotherDirectory(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh("deltafs append mnt/a good.csv; deltafs clone mnt/a mnt/b; cmp mnt/{a,b}/history.csv; deltafs delete mnt/a --where 'id = 1'")
	e.want("deltafs clone src/a mnt/b 2>&1; cat mnt/b/latest.csv; diff -r src/{a,b}", "copied 1 version in 2 files; the copy is at version 1", "id,name", "2,two")
	if got := testkit.DeltaRows(t, e.src+"/b", 0, 1); len(got[0]) != 2 || !slices.Equal(got[1], []string{`[2,"two"]`}) {
		t.Errorf("delta-rs reads %q", got)
	}
	e.wantFailure("deltafs clone src/a src/a/copy", "lies in it")
	e.wantFailure("deltafs clone src/none copy", "src/none")
	e.sh("test ! -e copy")
}
