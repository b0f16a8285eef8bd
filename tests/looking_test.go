package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltafs/deltafs/internal/testkit"
)

// makeTinyFiles makes a table of one-row files, with a version for each or all in one.
func (e *env) makeTinyFiles(dir string, files int, versions bool) {
	e.t.Helper()
	e.sh(fmt.Sprintf(`deltafs create %[1]s --schema 'n long, note string'; printf 'n,note\n1,x\n' | deltafs append %[1]s; cd %[1]s
		f=$(echo *.parquet); add=$(grep '"add"' _delta_log/*1.json); version=2
		for n in $(seq 2 %[2]d); do
			printf -v commit _delta_log/%%020d.json $version; echo "${add/$f/$n.parquet}" >> $commit
			if %[3]t; then version=$((version + 1)); fi
		done
		tee $(seq -f %%g.parquet 2 %[2]d) < $f > /dev/null`, dir, files, versions))
}

func TestATableThatCompressesWellDoesNotListItsRows(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	// Each is a file of a few kilobytes, named often enough to make over 64 MiB of text.
	e.sh(`(echo n; yes 1234567890123456 | head -n 200000) | deltafs append src/rows
		(echo text; yes "$(printf 'x%.0s' {1..50000})" | head -n 100) | deltafs append src/text
		for t in rows text; do
			cp -r src/$t src/few-$t; f=$(cd src/$t; echo *.parquet); add=$(grep '"add"' src/$t/_delta_log/*.json)
			for n in {1..20}; do ln src/$t/$f src/$t/$n.parquet; echo "${add/$f/$n.parquet}"; done > src/$t/_delta_log/00000000000000000001.json
		done`)
	e.mount("--cache-dir", "cache")
	e.want("ls -l mnt/rows mnt/text | grep -o 'latest.*'", "latest", "latest")
	if rendered := e.cacheUse("cache"); rendered > 64<<10 {
		t.Errorf("ls -l rendered %d bytes", rendered)
	}
	e.want("head -n 2 mnt/rows/latest.csv; head -n 1 mnt/text/latest.csv", "n", "1234567890123456", "text")
	e.want("echo mnt/few-*/latest*.csv", "mnt/few-rows/latest.csv mnt/few-text/latest.csv")
}

func TestS3ListingATableTakesFewRequests(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	cases := []struct {
		name     string
		files    int
		versions bool
		listed   string
	}{
		{"few", 24, true, "history.csv latest.csv"},
		{"more", 31, true, "history.csv"},
		{"files", testkit.Scale(120, 5000), false, "history.csv"},
		{"versions", testkit.Scale(120, 990), true, ""},
	}
	for _, c := range cases {
		e.makeTinyFiles("src/"+c.name, c.files, c.versions)
	}
	server.Upload(t, e.src, "tables")
	e.mountAt(proxy.URL("tables"), e.mnt)
	for _, c := range cases {
		e.sh("cat mnt/" + c.name + "/schema.json")
		proxy.Take()
		e.want("ls -l mnt/"+c.name+" | grep -o '[a-z]*[.]csv' | xargs", c.listed)
		if requests := proxy.Take(); len(requests) > 100 {
			t.Errorf("ls -l of %s made %d requests", c.name, len(requests))
		}
	}
	e.want("wc -l < mnt/more/latest.csv; head -n 1 mnt/versions/history.csv | cut -d, -f1", "32", "version")
}

func TestS3AQueryOfOneColumnFetchesLittleElse(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	var sizes [2]int // of the first column and the third, each with the footer
	_, err := fmt.Sscan(testkit.Python(t, `
import random, sys
import pyarrow as pa, pyarrow.parquet as pq
rows, random = 200_000, random.Random(0)
columns = {f"c{n}": pa.Array.from_buffers(pa.int64(), rows, [None, pa.py_buffer(random.randbytes(8 * rows))]) for n in range(8)}
pq.write_table(pa.table(columns), sys.argv[1], row_group_size=25_000, use_dictionary=False)
meta = pq.read_metadata(sys.argv[1])
for n in 0, 2:
    print(meta.serialized_size + sum(meta.row_group(g).column(n).total_compressed_size for g in range(meta.num_row_groups)))
`, filepath.Join(e.src, "f.parquet")), &sizes[0], &sizes[1])
	must(t, err)
	e.sh("deltafs convert src")
	server.Upload(t, e.src, "tables/0")
	server.Upload(t, e.src, "tables/2")
	e.mountAt(proxy.URL("tables"), e.mnt)
	testkit.Python(t, `
import duckdb, sys
for n in 0, 2:
    mounted, stored = (duckdb.sql(f"select sum(c{n}) from '{d}/*.parquet'").fetchall() for d in (f"{sys.argv[1]}/{n}/latest", sys.argv[2]))
    assert mounted == stored
`, e.mnt, e.src)
	fetched := map[string]int{}
	for _, r := range proxy.Take() {
		var first, last int
		if _, err := fmt.Sscanf(r.Detail, "bytes=%d-%d", &first, &last); err == nil {
			fetched[r.Key] += last + 1 - first
		}
	}
	for i, key := range []string{"tables/0/f.parquet", "tables/2/f.parquet"} {
		if got := fetched[key]; got < sizes[i] || got > sizes[i]*3/2 {
			t.Errorf("%s: fetched %d bytes for a column and footer of %d", key, got, sizes[i])
		}
	}
}

func TestS3ConcurrentDropsShareTheirListings(t *testing.T) {
	const drops = 50
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh("deltafs create $s3 --schema 'n long' --property delta.checkpointInterval=1000")
	e.mountAt(proxy.URL("tables"), e.mnt)
	e.sh(`printf 'n\n0\n' > mnt/incoming/first.csv`)
	proxy.Take()
	dropTogether(e, proxy, drops)
	if requests := proxy.Take(); len(requests) > 3*drops {
		t.Errorf("%d drops made %d requests: %v", drops, len(requests), requests)
	}
	e.want("deltafs history $s3 --json | grep -o '\"rows_added\": *1' | wc -l; tail -n +2 mnt/latest.csv | sort -n | xargs",
		fmt.Sprint(drops+1), e.sh(fmt.Sprintf("seq 0 %d | xargs", drops)))
}

// dropTogether writes files into incoming/, and closes them all at once. The
// store takes a moment over each request, as a distant one does.
func dropTogether(e *env, proxy *testkit.Proxy, drops int) {
	proxy.SetFaults(func(testkit.Request) testkit.Fault {
		time.Sleep(2 * time.Millisecond)
		return testkit.NoFault
	})
	var files []*os.File
	for n := 1; n <= drops; n++ {
		f, err := os.Create(filepath.Join(e.mnt, "incoming", fmt.Sprint(n, ".csv")))
		must(e.t, err)
		_, err = fmt.Fprintf(f, "n\n%d\n", n)
		must(e.t, err)
		files = append(files, f)
	}
	var closes errgroup.Group
	for _, f := range files {
		closes.Go(f.Close)
	}
	must(e.t, closes.Wait())
}
