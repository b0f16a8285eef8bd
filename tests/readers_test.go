package tests

import (
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// unpack puts tables of the corpus into src/.
func (e *env) unpack(names ...string) {
	e.t.Helper()
	for _, name := range names {
		testkit.UnpackCorpusTable(e.t, name, filepath.Join(e.src, name))
	}
}

// compareReaders defines check(directory, want), which prints what each reader gets wrong.
const compareReaders = `
import datetime, glob, sys
import duckdb, polars, pyarrow as pa, pyarrow.parquet as pq
mount, corpus = sys.argv[1:]
def expected(name):
    return pq.read_table(max(glob.glob(f"{corpus}/{name}/v*.parquet"), key=lambda path: (len(path), path)))
def rows(table):
    return sorted(map(str, table.to_pylist()))
def check(name, want):
    directory = f"{mount}/{name}/latest"
    for reader, read in {
        "pyarrow": lambda: pq.read_table(directory),
        "DuckDB": lambda: duckdb.sql(f"from '{directory}/**/*.parquet'").to_arrow_table(),
        "Polars": lambda: polars.read_parquet(directory).to_arrow(),
    }.items():
        try:
            got = read()
            assert sorted(got.column_names) == sorted(want.column_names), got.column_names
            assert want.num_rows > 0 and rows(got.select(want.column_names).cast(want.schema)) == rows(want), rows(got)
        except Exception as error:
            print(reader, name, repr(error)[:500])
`

func (e *env) wantReadersToAgree(checks string) {
	e.t.Helper()
	if faults := testkit.Python(e.t, compareReaders+checks, e.mnt, testkit.Shared(e.t, "corpus", "expected")); faults != "" {
		e.t.Error(faults)
	}
}

func TestPlainReadersGetTheRowsWithDefaultOptions(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.unpack("spark-partitioned-table-with-dv-large", "dat-deletion-vectors", "dat-column-mapping", "dv-with-columnmapping",
		"time-travel-schema-changes-b", "rs-table-with-edge-timestamps", "data-reader-date-types-america")
	e.write("later.csv", "timestamp,date\n2024-02-29T01:02:03.000004Z,2024-02-29\n")
	e.mount()
	e.sh("cp later.csv mnt/data-reader-date-types-america/incoming/")
	e.wantReadersToAgree(`
for name in ["spark-partitioned-table-with-dv-large", "dat-deletion-vectors", "dat-column-mapping", "dv-with-columnmapping",
             "time-travel-schema-changes-b", "rs-table-with-edge-timestamps"]:
    check(name, expected(name))
spark = expected("data-reader-date-types-america")
later = {"timestamp": datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.UTC), "date": datetime.date(2024, 2, 29)}
check("data-reader-date-types-america", pa.Table.from_pylist(spark.to_pylist() + [later], spark.schema))`)
}

func TestPlainReadersGetPartitionValuesAsColumns(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.unpack("data-reader-escaped-chars")
	e.sh(`deltafs create src/zips --schema 'zip string, n long' --partition-by zip
		printf 'zip,n\n007,1\n7,2\n,3\n' | deltafs append src/zips`)
	e.mount("--partitions=columns")
	e.wantReadersToAgree(`
check("data-reader-escaped-chars", expected("data-reader-escaped-chars"))
check("zips", pa.table({"zip": ["007", "7", None], "n": [1, 2, 3]}))`)
}

func TestDuckDBSumsEqualThoseOfDeltaRS(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.mount("--refresh", "0")
	const script = `
import sys, deltalake, duckdb
source, mount = sys.argv[1:]
orders = duckdb.sql("""
    select n as id, (n * 7919 % 1000)::int as customer, n * 31 % 4001 / 4 as price,
           (n * 104729 % 1000003 * 0.01)::decimal(12, 2) as total, 'region ' || n % 4 as region, sha1(n::text) as note,
           date '2021-01-01' + (n % 900)::int as day, to_timestamp(1600000000 + n * 977) as ts, n % 3 = 0 as paid
    from range(60000) numbers(n)""").to_arrow_table()
for start in range(0, len(orders), 20000):
    deltalake.write_deltalake(source, orders.slice(start, 20000), mode="append")
deltalake.DeltaTable(source).delete("id between 19000 and 20999")
peer = deltalake.DeltaTable(source).to_pyarrow_table()
sums = """select region, count(*), sum(id), sum(customer), sum(price), sum(total), sum(hash(note)),
                 sum(epoch(day)), sum(epoch_us(ts)), count_if(paid) from {} group by all order by all"""
got, want = (duckdb.sql(sums.format(rows)).fetchall() for rows in (f"'{mount}/latest/*.parquet'", "peer"))
assert got == want, (got, want)
print(sum(group[1] for group in got))`
	if got := testkit.Python(t, script, e.src+"/orders", e.mnt+"/orders"); got != "58000\n" {
		t.Errorf("the sums cover %s rows", got)
	}
}
