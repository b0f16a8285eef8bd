package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
)

// viewed is a scratch table whose every failure ends the test.
type viewed struct {
	*engine.Table
	t   testkit.T
	ctx context.Context
}

func newViewed(t testkit.T, parent string, def engine.Definition) viewed {
	dir, err := os.MkdirTemp(parent, "")
	testkit.Must(t, err)
	v := viewed{t: t, ctx: context.Background()}
	v.Table, err = engine.Create(v.ctx, filepath.Join(dir, "table"), def, engine.Options{CacheDir: filepath.Join(dir, "cache")})
	v.ok(nil, err)
	return v
}

func (v viewed) ok(_ any, err error) {
	v.t.Helper()
	testkit.Must(v.t, err)
}

func (v viewed) load(name, content string, opts engine.AppendOptions) {
	v.t.Helper()
	v.ok(v.Append(v.ctx, []engine.Input{{Name: name, Data: strings.NewReader(content), Size: int64(len(content))}}, opts))
}

func (v viewed) loadBatch(b *batch.Batch) {
	v.t.Helper()
	v.ok(v.AppendBatches(v.ctx, func(yield func(*batch.Batch, error) bool) { yield(b, nil) }))
}

func (v viewed) text(file *engine.File, err error) string {
	v.t.Helper()
	v.ok(nil, err)
	size, err := file.Size(v.ctx)
	v.ok(nil, err)
	reader, err := file.Open(v.ctx)
	v.ok(nil, err)
	defer reader.Close()
	data := make([]byte, size)
	if size > 0 {
		v.ok(reader.ReadAt(v.ctx, data, 0))
	}
	return string(data)
}

var viewedTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// want compares text in which each timestamp has become T.
func (v viewed) want(got, want string) {
	v.t.Helper()
	if got = viewedTime.ReplaceAllString(got, "T"); got != want {
		v.t.Fatalf("got\n%swant\n%s", got, want)
	}
}

func (v viewed) changes(first, last int64) string {
	v.t.Helper()
	return v.text(v.Changes(v.ctx, first, last, engine.CSV))
}

func newViewedPlayers(t *testing.T, properties map[string]string) viewed {
	v := newViewed(t, t.TempDir(), engine.Definition{Schema: testkit.Schema(t, "number int, name string"), Properties: properties})
	v.load("first.csv", "number,name\n9,Lacazette\n17,Iwobi\n17,Iwobi\n", engine.AppendOptions{})
	v.load("second.csv", "number,name\n10,Özil\n", engine.AppendOptions{})
	return v
}

const viewedChangeColumns = "_change_type,_commit_version,_commit_timestamp\n"

func TestAViewFollowsTheDialectOfItsVersion(t *testing.T) {
	v := newViewedPlayers(t, nil)
	plain := v.Cached()
	v.want(v.text(plain.View(engine.TSV)), "number\tname\n9\tLacazette\n17\tIwobi\n17\tIwobi\n10\tÖzil\n")
	v.ok(v.Alter(v.ctx, engine.Alteration{Set: map[string]string{"deltafs.view.delimiter": "|", "deltafs.view.header": "false", "deltafs.view.encoding": "latin1"}}))
	v.want(v.text(v.Cached().View(engine.CSV)), "9|Lacazette\n17|Iwobi\n17|Iwobi\n10|\xd6zil\n")
	v.want(v.text(plain.View(engine.CSV)), "number,name\n9,Lacazette\n17,Iwobi\n17,Iwobi\n10,Özil\n")
}

func TestAViewReadsOnlyTheFilesOfAnAppend(t *testing.T) {
	v := newViewedPlayers(t, nil)
	before := v.text(v.Cached().View(engine.CSV))
	files, _ := filepath.Glob(filepath.Join(v.Location(), "*.parquet"))
	if len(files) != 2 {
		t.Fatalf("the data files are %v", files)
	}
	v.ok(nil, errors.Join(os.Remove(files[0]), os.Remove(files[1])))
	v.load("third.csv", "number,name\n34,Xhaka\n", engine.AppendOptions{})
	v.want(v.text(v.Cached().View(engine.CSV)), before+"34,Xhaka\n")
}

func TestRenderSelectsRowsAndColumns(t *testing.T) {
	v := newViewedPlayers(t, nil)
	opts := engine.ScanOptions{Columns: []string{"NAME"}, Where: "number > 9", Limit: 2}
	var out bytes.Buffer
	v.ok(nil, v.Cached().Render(v.ctx, &out, engine.CSV, opts))
	v.ok(nil, v.Cached().Render(v.ctx, &out, engine.JSONL, engine.ScanOptions{Columns: []string{"number"}}))
	opts = engine.ScanOptions{Columns: []string{"_commit_version", "name"}, Where: "number < 17", Limit: 2}
	v.ok(nil, v.RenderChanges(v.ctx, &out, 0, 2, engine.CSV, opts))
	v.want(out.String(), "name\nIwobi\nIwobi\n"+`{"number":9}`+"\n"+`{"number":17}`+"\n"+`{"number":17}`+"\n"+`{"number":10}`+"\n"+
		"_commit_version,name\n1,Lacazette\n2,Özil\n")
	for _, bad := range []engine.ScanOptions{{Columns: []string{"age"}}, {Where: "age > 1"}} {
		out.Reset()
		if v.Cached().Render(v.ctx, &out, engine.CSV, bad) == nil || v.RenderChanges(v.ctx, &out, 1, 1, engine.CSV, bad) == nil || out.Len() > 0 {
			t.Errorf("%+v gave %q", bad, &out)
		}
	}
}

func TestAWorkbookOfTooManyRowsFailsAtOpen(t *testing.T) {
	v := newViewed(t, t.TempDir(), engine.Definition{Schema: testkit.Schema(t, "n int")})
	rows := batch.New(v.Cached().Schema())
	rows.Len = 1 << 20
	rows.Columns[0].AppendNulls(rows.Len)
	v.loadBatch(rows)
	file, err := v.Cached().View(engine.XLSX)
	v.ok(nil, err)
	testkit.WantError(t, testkit.ErrOf(file.Open(v.ctx)), engine.ErrTooLarge)
}

func TestChangesAreNet(t *testing.T) {
	for _, vectors := range []string{"false", "true"} {
		v := newViewedPlayers(t, map[string]string{"delta.enableDeletionVectors": vectors})
		v.ok(v.Update(v.ctx, engine.UpdateOptions{Set: []string{"number=7"}, Where: "number = 9"}))
		v.ok(v.Optimize(v.ctx, engine.OptimizeOptions{}))
		v.ok(v.Delete(v.ctx, engine.DeleteOptions{Where: "number = 10"}))
		v.load("all.csv", "number,name\n17,Iwobi\n7,Lacazette\n1,Cech\n", engine.AppendOptions{Overwrite: true})
		v.want(v.changes(4, 4), "number,name,"+viewedChangeColumns)
		v.want(v.changes(2, 6), "number,name,"+viewedChangeColumns+
			"10,Özil,insert,2,T\n9,Lacazette,delete,3,T\n7,Lacazette,insert,3,T\n10,Özil,delete,5,T\n17,Iwobi,delete,6,T\n1,Cech,insert,6,T\n")
		for _, versions := range [][2]int64{{7, 7}, {3, 2}, {-1, 1}} {
			if _, err := v.Changes(v.ctx, versions[0], versions[1], engine.CSV); !errors.Is(err, engine.ErrNoVersion) {
				t.Errorf("%v: got %v", versions, err)
			}
		}
	}
}

func TestChangesComeFromTheFeed(t *testing.T) {
	v := newViewedPlayers(t, map[string]string{"delta.enableChangeDataFeed": "true"})
	v.ok(v.Update(v.ctx, engine.UpdateOptions{Set: []string{"number=7"}, Where: "number = 9"}))
	v.want(v.changes(2, 3), "number,name,"+viewedChangeColumns+"10,Özil,insert,2,T\n9,Lacazette,update_preimage,3,T\n7,Lacazette,update_postimage,3,T\n")
}

func TestChangesAcrossSchemas(t *testing.T) {
	v := newViewed(t, t.TempDir(), engine.Definition{Schema: testkit.Schema(t, "id int, s struct<a int>, _change_type string")})
	v.load("a.jsonl", `{"id":1,"s":{"a":1}}`+"\n"+`{"id":2,"_change_type":"x"}`, engine.AppendOptions{})
	v.load("b.jsonl", `{"id":1,"s":{"a":1}}`+"\n"+`{"id":3,"s":{"b":true},"new":true}`, engine.AppendOptions{MergeSchema: true, Overwrite: true})
	v.want(v.changes(2, 2), "id,s,__change_type,new,"+viewedChangeColumns+"2,,x,,delete,2,T\n"+`3,"{""a"":null,""b"":true}",,true,insert,2,T`+"\n")

	// Another writer replaces the schema: a column changes its type, and the others go.
	testkit.Python(t, `
import sys, deltalake, pyarrow
deltalake.write_deltalake(sys.argv[1], pyarrow.table({"id": ["1"]}), mode="overwrite", schema_mode="overwrite")`, v.Location())
	v.want(v.text(v.Changes(v.ctx, 3, 3, engine.JSONL)),
		`{"id":1,"s":{"a":1,"b":null},"__change_type":null,"new":null,"_change_type":"delete","_commit_version":3,"_commit_timestamp":"T"}
{"id":3,"s":{"a":null,"b":true},"__change_type":null,"new":true,"_change_type":"delete","_commit_version":3,"_commit_timestamp":"T"}
{"id":"1","s":null,"__change_type":null,"new":null,"_change_type":"insert","_commit_version":3,"_commit_timestamp":"T"}
`)
}

func TestChangesOfTheOldestVersionThatIsLeft(t *testing.T) {
	v := newViewedPlayers(t, nil)
	v.ok(v.Delete(v.ctx, engine.DeleteOptions{Where: "number = 9"}))
	v.ok(v.Checkpoint(v.ctx))
	for version := range 3 {
		v.ok(nil, os.Remove(filepath.Join(v.Location(), "_delta_log", fmt.Sprintf("%020d.json", version))))
	}
	var err error
	v.Table, err = engine.Open(v.ctx, v.Location(), engine.Options{CacheDir: t.TempDir()})
	v.ok(nil, err)
	v.want(v.changes(3, 3), "number,name,"+viewedChangeColumns+"9,Lacazette,delete,3,T\n")
	testkit.WantError(t, testkit.ErrOf(v.Changes(v.ctx, 2, 3, engine.CSV)), engine.ErrNoVersion)
}

func TestChangesTakeEachVersionToTheNext(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		def := engine.Definition{Schema: testkit.Schema(t, "a int, b int"), Properties: map[string]string{
			"delta.enableDeletionVectors": fmt.Sprint(rapid.Bool().Draw(t, "vectors")),
			"delta.enableChangeDataFeed":  fmt.Sprint(rapid.Bool().Draw(t, "feed")),
			"delta.columnMapping.mode":    rapid.SampledFrom([]string{"none", "name"}).Draw(t, "mapping"),
			"deltafs.view.header":         "false",
		}, PartitionBy: []string{"b"}[:rapid.IntRange(0, 1).Draw(t, "partitions")]}
		v := newViewed(t, dir, def)
		var rows []string
		for step := range 6 {
			from := v.Cached().Version() + 1
			changeViewedAtRandom(t, v, step)
			if v.Cached().Version() < from {
				continue
			}
			for line := range strings.Lines(v.changes(from, v.Cached().Version())) {
				fields := strings.Split(line, ",")
				if row := fields[0] + "," + fields[1] + "\n"; fields[2] == "insert" || fields[2] == "update_postimage" {
					rows = append(rows, row)
				} else if i := slices.Index(rows, row); i >= 0 {
					rows = slices.Delete(rows, i, i+1)
				} else {
					t.Fatalf("the change %q removes a row that is absent", line)
				}
			}
			want := slices.Sorted(strings.Lines(v.text(v.Cached().View(engine.CSV))))
			if slices.Sort(rows); !slices.Equal(rows, want) {
				t.Fatalf("the changes give %q, not %q", rows, want)
			}
		}
	})
}

func changeViewedAtRandom(t *rapid.T, v viewed, step int) {
	small := rapid.IntRange(0, 2)
	where := fmt.Sprintf("a = %d", small.Draw(t, "a"))
	switch operation := rapid.IntRange(0, 5).Draw(t, "operation"); {
	case step == 0 || operation <= 1:
		var lines strings.Builder
		for _, a := range rapid.SliceOfN(small, 1, 6).Draw(t, "rows") {
			fmt.Fprintf(&lines, `{"a":%d,"b":%d}`+"\n", a, small.Draw(t, "b")%2)
		}
		v.load("rows.jsonl", lines.String(), engine.AppendOptions{Overwrite: operation == 1})
	case operation == 2:
		v.ok(v.Delete(v.ctx, engine.DeleteOptions{Where: where}))
	case operation == 3:
		v.ok(v.Update(v.ctx, engine.UpdateOptions{Set: []string{"b=1"}, Where: where}))
	case operation == 4:
		v.ok(v.Optimize(v.ctx, engine.OptimizeOptions{}))
	default:
		v.ok(v.Restore(v.ctx, rapid.Int64Range(0, v.Cached().Version()).Draw(t, "version")))
	}
}

func TestHistoryCountsRowsAndNamesTheDroppedFile(t *testing.T) {
	v := newViewedPlayers(t, nil)
	v.ok(v.Update(v.ctx, engine.UpdateOptions{Set: []string{"number=7"}, Where: "number = 9"}))
	v.ok(v.Optimize(v.ctx, engine.OptimizeOptions{}))
	v.ok(v.Delete(v.ctx, engine.DeleteOptions{Where: "number = 17"}))
	v.load("all.csv", "number,name\n1,Cech\n", engine.AppendOptions{Overwrite: true})
	parameters := regexp.MustCompile(`,"?\{.*\}"?,`)
	v.want(parameters.ReplaceAllString(v.text(v.Cached().History(engine.CSV)), ",P,"),
		"version,timestamp,operation,parameters,rows_added,rows_removed,files_added,files_removed,source\n"+
			"0,T,CREATE TABLE,P,0,0,0,0,\n1,T,WRITE,P,3,0,1,0,first.csv\n2,T,WRITE,P,1,0,1,0,second.csv\n"+
			"3,T,UPDATE,P,1,1,1,1,\n4,T,OPTIMIZE,P,0,0,1,2,\n5,T,DELETE,P,0,2,1,1,\n6,T,WRITE,P,1,2,1,1,all.csv\n")
	entries, err := v.History(v.ctx, 2)
	if err != nil || len(entries) != 2 || entries[0].Source != "all.csv" || entries[1].Version != 5 || *entries[1].RowsRemoved != 2 {
		t.Errorf("got %+v, %v", entries, err)
	}
}
