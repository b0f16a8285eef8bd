package write

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

var (
	plain     = AppendOptions{}
	merge     = AppendOptions{MergeSchema: true}
	overwrite = AppendOptions{Overwrite: true}
	once      = AppendOptions{Once: true}
)

func TestFirstAppendCreatesTheTable(t *testing.T) {
	f := vacant(t)
	result := f.load(plain, file("a.csv", "id,First Name\n1,a\n"), file("b.jsonl", `{"id":2,"ok":true}`))
	wantEqual(t, "result", fmt.Sprint(result), "{0 true 2 0 1 0 [] [] 0}")
	f.wantRows(`[1,"a",null] [2,null,true]`)
	wantEqual(t, "protocol", fmt.Sprint(*f.snap().Protocol()), "{1 2 [] []}")
	wantEqual(t, "source", f.lastCommit().Info.Parameters["deltafs.source"], `["a.csv","b.jsonl"]`)
}

func TestFirstAppendCanBringADefinition(t *testing.T) {
	f, def := vacant(t), definitionOf(t, "p string, n byte", "p")
	for range 2 {
		f.load(AppendOptions{Create: &def}, text("n,p\n1,2\n"))
	}
	f.wantRows(`["2",1] ["2",1]`)
	wantEqual(t, "definition", fmt.Sprint(f.snap().Version(), f.snap().PartitionColumns()), "1 [p]")
}

func TestInputWithoutRowsCommitsNothing(t *testing.T) {
	for _, content := range []string{"", "a,b\n"} {
		wantEqual(t, "without a table", fmt.Sprint(vacant(t).append(content)), "{-1 false 0 0 0 0 [] [] 0}")
		f := create(t, "a int, b int")
		f.append("a,b\n1,2\n")
		for _, opts := range []AppendOptions{plain, merge, overwrite, once} {
			wantEqual(t, "result", fmt.Sprint(f.load(opts, text(content))), "{1 false 0 0 0 0 [] [] 0}")
		}
		f.wantNoOrphans()
	}
}

func TestNamesThatDifferOnlyByCaseAreRefused(t *testing.T) {
	vacant(t).refuse(plain, text(`{"a":1,"A":2}`), "case")
}

func TestSkippedTitleLinesAreRecorded(t *testing.T) {
	f := create(t, "a int, b int")
	f.append("Monthly report\n\na,b\n1,2\n")
	wantEqual(t, "skipped", f.lastCommit().Info.Parameters["deltafs.skippedLines"], `["line 1: Monthly report"]`)
}

func TestFaultsOfAllFilesAreCounted(t *testing.T) {
	f := create(t, "a int not null, b int")
	_, err := f.try(plain, file("good.csv", "a,b\n1,1\n"), file("x.csv", "a,b\n1,1\n,2\nx,3\n"),
		file("y.csv", "a,b\n"+strings.Repeat(",1\n", 30)))
	wantError(t, err, `x.csv, line 3, column "a": the column is NOT NULL`, "x.csv, line 4", "y.csv, line 2", "32 faults in all")
	f.wantNoOrphans()
}

func TestMergeSchemaAddsNestedFields(t *testing.T) {
	for _, mode := range []string{"none", "name", "id"} {
		f := create(t, "id int, s struct<a int>, l array<struct<x int>>", "delta.columnMapping.mode="+mode)
		f.append(`{"id":1,"s":{"a":1},"l":[{"x":1}]}`)
		wider := text(`{"ID":2,"s":{"b":"new"},"l":[{"y":true}],"t":{"u":"v"}}`)
		f.refuse(plain, wider, "merge-schema")
		f.load(merge, wider)
		f.wantRows(`[1,[1,null],[[1,null]],null] [2,[null,"new"],[[null,true]],["v"]]`)
		if mode != "none" {
			wantEqual(t, "last id", f.snap().Property(deltakey.MaxColumnID), "9")
			wantEqual(t, "physical names", strings.Count(f.snap().Metadata().SchemaString, `"col-`), 9)
		}
		if f.load(merge, wider); f.lastCommit().Metadata != nil {
			t.Error("a merge that adds nothing changed the metadata")
		}
	}
}

func TestMergeSchemaRaisesTheProtocolForNewTypes(t *testing.T) {
	f := create(t, "id int")
	f.load(merge, parquet(t, testkit.Batch(t, testkit.Schema(t, "at timestamp_ntz"), []any{nil})))
	wantEqual(t, "timestampNtz", f.snap().Supports("timestampNtz"), true)
}

func TestOverwrite(t *testing.T) {
	f := create(t, "p int, v int", "p", "delta.enableChangeDataFeed=true")
	f.append("p,v\n1,1\n2,2\n2,3\n")
	wantEqual(t, "result", fmt.Sprint(f.load(overwrite, text("p,v\n3,4\n"))), "{2 true 1 3 1 2 [] [] 0}")
	f.wantRows("[3,4]")
	f.alter(definition.Alteration{Set: map[string]string{"delta.appendOnly": "true"}})
	f.refuse(overwrite, text("p,v\n5,6\n"), "delta.appendOnly")
	f.append("p,v\n5,6\n")
}

func TestOnce(t *testing.T) {
	f := vacant(t)
	a, b := file("a.csv", "n\n1\n"), file("b.csv", "n\n1\n")
	f.load(once, a)
	if id := fmt.Sprintf("deltafs.once/%x", sha256.Sum256([]byte("a.csv\x00n\n1\n"))); f.snap().Txn(id) == nil {
		t.Fatalf("no txn %s", id)
	}
	wantEqual(t, "again", fmt.Sprint(f.rival().load(once, a)), "{0 false 0 0 0 0 [a.csv] [] 0}")
	wantEqual(t, "several", fmt.Sprint(f.load(once, a, b, b, file("a.csv", "n\n2\n"))), "{1 true 2 0 1 0 [a.csv b.csv] [] 0}")
	f.load(overwrite, text("n\n9\n"))
	f.load(once, a, b)
	f.wantRows("[9]")
}

func TestProgressCoversAllFiles(t *testing.T) {
	var last, size int64
	opts := AppendOptions{Progress: func(done, total int64) {
		if done < last {
			t.Errorf("progress went from %d to %d", last, done)
		}
		last, size = done, total
	}}
	create(t, "n int").load(opts, text("n\n1\n"), text("n\n22\n"))
	wantEqual(t, "progress", [2]int64{last, size}, [2]int64{9, 9})
}

func TestCommitIDCanBeFound(t *testing.T) {
	f := create(t, "n int")
	f.load(AppendOptions{CommitID: "drop-1"}, text("n\n1\n"))
	version, found, err := f.Log.FindCommit(t.Context(), "drop-1", 0)
	wantEqual(t, "found", fmt.Sprint(version, found, err), "1 true <nil>")
}

func TestAFolderOfTablesDoesNotBecomeATable(t *testing.T) {
	folder := vacant(t)
	open(t, folder.URL+"/sales").append("n\n1\n")
	_, err := folder.try(plain, text("n\n1\n"))
	wantError(t, err, `holds the table "sales"`)
}

func TestUnknownWriterFeatureIsRefusedByName(t *testing.T) {
	f := create(t, "n int")
	commit := `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["futureThing"]}}` + "\n"
	must(t, f.Store.Replace(t.Context(), "_delta_log/00000000000000000001.json", []byte(commit)))
	_, err := f.try(plain, text("n\n1\n"))
	wantError(t, err, "futureThing")
	wantEqual(t, "unsupported", errors.Is(err, errors.ErrUnsupported), true)
}

func numbers(t testing.TB, from, to int) *batch.Batch {
	b := batch.New(testkit.Schema(t, "n long, s string"))
	for n := from; n < to; n++ {
		must(t, b.AppendRow(int64(n), fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n)))))
	}
	return b
}

func TestCopiedRowGroupsAreChecked(t *testing.T) {
	src := parquet(t, numbers(t, 0, 6000), numbers(t, 6000, 12000))
	f := create(t, "n long, s string", "delta.constraints.small=n < 11999")
	enforcer, err := rules.New(t.Context(), f.Table, f.snap())
	must(t, err)
	l := loader{rules: enforcer, files: NewFiles(t.Context(), f.Table, rules.ShapeOf(f.snap()), FilesOptions{})}
	if file, err := l.copyable(src); file == nil {
		t.Fatalf("the file is not copied: %v", err)
	}
	l.files.Abort()

	wantEqual(t, "faults", f.refuse(plain, src, "line 12000", "small"), 1)
	f.alter(definition.Alteration{DropConstraints: []string{"small"}})
	wantEqual(t, "rows", f.load(plain, src, text("n\n-1\n")).RowsAdded, 12001)
	wantEqual(t, "found", strings.Join(f.rows(scan.Query{Columns: []string{"n"}, Where: "n < 1 or n > 11998"}), " "), "[0] [11999] [-1]")
}

func TestAppendBatches(t *testing.T) {
	f := create(t, "name string not null, n long")
	s := testkit.Schema(t, "N int, name string")
	try := func(batches ...*batch.Batch) error {
		_, err := LoadBatches(t.Context(), f.Table, func(yield func(*batch.Batch, error) bool) {
			for _, b := range batches {
				if !yield(b, nil) {
					return
				}
			}
		}, func(sources []input.Source) (commit.Result, error) { return f.try(plain, sources...) })
		return err
	}
	row := func() *batch.Batch { return testkit.Batch(t, s, []any{1, "a"}) }
	must(t, try())
	must(t, try(row(), testkit.Batch(t, s, []any{nil, "b"})))
	wantError(t, try(testkit.Batch(t, s, []any{1, nil})), "NOT NULL")
	wantError(t, try(row(), numbers(t, 0, 1)), "the first has")
	for _, damage := range []func(*batch.Batch){
		func(b *batch.Batch) { b.Len++ },
		func(b *batch.Batch) { b.Columns[0] = nil },
		func(b *batch.Batch) { b.Columns[0].Ints[0] = 1 << 40 },
		func(b *batch.Batch) { b.Columns[1].Offsets[1] = 9 },
	} {
		b := row()
		damage(b)
		wantError(t, try(b), "does not hold")
	}
	f.wantRows(`["a",1] ["b",null]`)
}

func TestCancellationDeletesTheFiles(t *testing.T) {
	f := create(t, "n long, s string", "delta.targetFileSize=20kb")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	src := parquet(t, numbers(t, 0, 2000))
	opts := AppendOptions{Progress: func(done, _ int64) {
		if done >= src.Size {
			cancel()
		}
	}}
	_, err := Append(ctx, f.Table, []input.Source{src}, opts)
	wantEqual(t, "cancelled", errors.Is(err, context.Canceled) && !errors.Is(err, txlog.ErrOutcomeUnknown), true)
	f.wantRows("")
	f.wantNoOrphans()
}

func BenchmarkAppendOneRow(b *testing.B) {
	f := create(b, "id long, name string, at timestamp")
	b.ReportAllocs()
	for b.Loop() {
		f.append("id,name,at\n1,a,2020-01-01T00:00:00Z\n")
	}
}
