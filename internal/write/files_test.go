package write

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/spill"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func TestPartitionValuesHaveThreeForms(t *testing.T) {
	long := strings.Repeat("é", 300)
	cases := []struct{ value, directory string }{
		{"a/b", "p=a%252Fb"}, {"%20", "p=%252520"}, {"a b", "p=a%2520b"}, {"a+b", "p=a+b"}, {"x:y", "p=x%253Ay"},
		{"Zürich", "p=Z~C3~BCrich"}, {"a<b", "p=a%3Cb"},
		{"..", "p=.."}, {"../../x", "p=..%252F..%252Fx"}, {"a\x00b", "p=a%2500b"},
		{"", "p=__HIVE_DEFAULT_PARTITION__"}, {long, "partition-"}, {long + "x", "partition-"},
	}
	f := create(t, "p string, v int", "p")
	b := batch.New(f.snap().Schema())
	for _, c := range cases {
		must(t, b.AppendRow(c.value, 1))
	}
	f.load(plain, parquet(t, b))
	for i, add := range f.adds() {
		wantEqual(t, "value", add.PartitionValues["p"], cases[i].value)
		if !strings.HasPrefix(add.Path, cases[i].directory) || strings.Count(add.Path, "/") != 1 {
			t.Errorf("%q is stored in %s", cases[i].value, add.Path)
		}
	}
	wantEqual(t, "rows", len(f.rows(scan.Query{})), len(cases))
	f.wantNoOrphans()
}

func TestDecimalPartitionValuesCarryTheirScale(t *testing.T) {
	f := create(t, "p decimal(5,2), v int", "p")
	wantEqual(t, "files", f.append("p,v\n1.5,1\n1.50,2\n").FilesAdded, 1)
	wantEqual(t, "value", f.adds()[0].PartitionValues["p"], "1.50")
}

func TestFilesEndNearTheTargetSize(t *testing.T) {
	const target = 64 << 10
	f := create(t, "n long, s string", "delta.targetFileSize=64kb", "delta.randomizeFilePrefixes=true", "delta.randomPrefixLength=3")
	b := numbers(t, 0, 8000)
	f.load(plain, parquet(t, b))
	adds := f.adds()
	for _, add := range adds[:len(adds)-1] {
		if add.Size < target/2 || add.Size > target*3/2 || !regexp.MustCompile(`^\w{3}/part-`).MatchString(add.Path) {
			t.Errorf("%s has %d bytes", add.Path, add.Size)
		}
	}
	wantEqual(t, "split", len(adds) > 4, true)
	wantEqual(t, "rows in order", slices.Equal(f.rows(scan.Query{}), testkit.Rows(b)), true)
}

func TestManyPartitionsSpillAndGetOneFileEach(t *testing.T) {
	const partitions, rounds = 300, 6
	f := create(t, "p int, round int", "p")
	files := NewFiles(t.Context(), f.Table, rules.ShapeOf(f.snap()), FilesOptions{DataChange: true})
	files.waiting = spill.New(f.Cache, 8<<10)
	for round := range rounds {
		b := batch.New(f.snap().Schema())
		for p := range partitions {
			must(t, b.AppendRow(p, round))
		}
		must(t, files.Write(b))
		wantEqual(t, "one file is open", slices.ContainsFunc(files.partitions[1:], func(s *partitionWriter) bool { return s.open != nil }), false)
	}
	adds, err := files.Close()
	must(t, err)
	wantEqual(t, "files", len(adds), partitions)
	tabletest.Commit(t, f.Table, &txlog.Transaction{Adds: adds})
	var want []string
	for i := range partitions * rounds {
		want = append(want, fmt.Sprintf("[%d,%d]", i/rounds, i%rounds))
	}
	f.wantRows(strings.Join(want, " "))
}

func TestTooManyPartitionsAreRefused(t *testing.T) {
	var csv strings.Builder
	csv.WriteString("p\n")
	for p := range maxPartitions + 1 {
		fmt.Fprintln(&csv, p)
	}
	create(t, "p int, v int", "p").refuse(plain, text(csv.String()), "more than 100000 partitions")
}

func TestChangeDataFiles(t *testing.T) {
	f := create(t, "p int, v int", "p")
	files := NewFiles(t.Context(), f.Table, rules.ShapeOf(f.snap()), FilesOptions{ChangeData: true, Extra: testkit.Schema(t, "_change_type string")})
	must(t, files.Write(testkit.Batch(t, testkit.Schema(t, "p int, v int, _change_type string"), []any{1, 2, "delete"})))
	adds, err := files.Close()
	must(t, err)
	if add := adds[0]; !strings.HasPrefix(add.Path, "_change_data/p=1/cdc-") || add.Stats != "" || add.DataChange {
		t.Errorf("got %+v", add)
	}
	files.Abort()
	f.wantNoOrphans()
}

// Without the key, Spark refuses or shifts dates before 1582, as its settings say.
func TestFilesWithDatesDeclareTheirCalendarToSpark(t *testing.T) {
	const script = `
import sys, pyarrow.parquet as pq
print(*[(pq.read_metadata(name).metadata or {}).get(b"org.apache.spark.version") for name in sys.argv[1:]])`
	dated, other := create(t, "a array<date>"), create(t, "a int")
	dated.append(`{"a":["0001-01-01"]}`)
	other.append("a\n1\n")
	dated.wantRows(`[[0001-01-01T00:00:00Z]]`)
	got := testkit.Python(t, script, dated.URL+"/"+dated.adds()[0].Path, other.URL+"/"+other.adds()[0].Path)
	wantEqual(t, "versions", strings.TrimSpace(got), "b'3.1.0' None")
}
