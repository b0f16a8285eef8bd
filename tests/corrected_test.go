package tests

import (
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// sparkRows spans the years 1 to 9999, which nanoseconds cannot.
const sparkRows = `
import os, sys
import pyarrow as pa, pyarrow.parquet as pq
count = 100_000
times = [None if n % 7 == 0 else -62135596800_000000 + n * 3155378_000001 for n in range(count)]
rows = pa.table({"id": range(count), "at": pa.array(times, pa.timestamp("us", "UTC")), "twice": range(0, 2 * count, 2)})
`

func TestInt96IsReadRightWithoutBeingCached(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	testkit.Python(t, sparkRows+`
os.makedirs(sys.argv[1])
pq.write_table(rows, sys.argv[1] + "/part-0.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
`, filepath.Join(e.dir, "src/t"))
	e.sh("deltafs convert src/t")
	e.mount("--cache-dir", "own-cache")
	faults := testkit.Python(t, sparkRows+`
import duckdb, polars
for name, got in dict(DuckDB=duckdb.read_parquet(sys.argv[1] + "/*.parquet").to_arrow_table(), pyarrow=pq.read_table(sys.argv[1]),
                      Polars=polars.read_parquet(sys.argv[1]).to_arrow()).items():
    if not got.cast(rows.schema).equals(rows):
        print(name, "read other rows")
`, filepath.Join(e.dir, "mnt/t/latest"))
	if faults != "" {
		t.Error(faults)
	}
	if used := e.cacheUse("own-cache"); used == 0 || used > 4096 {
		t.Errorf("the cache holds %d bytes, want only a footer and a list of pages", used)
	}
}
