package change

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	withVectors  = "delta.enableDeletionVectors=true"
	withFeed     = "delta.enableChangeDataFeed=true"
	withTracking = "delta.enableRowTracking=true"
)

// fixture is a table under test.
type fixture struct {
	*table.Table
	t testing.TB
}

var must, meanwhile = testkit.Must, testkit.Meanwhile

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

func open(t testing.TB, dir string) *fixture {
	t.Helper()
	return &fixture{tabletest.Open(t, dir), t}
}

// newTable takes settings of the form KEY=VALUE as properties, and others as partition columns.
func newTable(t testing.TB, ddl string, settings ...string) *fixture {
	t.Helper()
	def := definition.Table{Schema: testkit.Schema(t, ddl), Properties: map[string]string{}}
	for _, setting := range settings {
		if key, value, ok := strings.Cut(setting, "="); ok {
			def.Properties[key] = value
		} else {
			def.PartitionBy = append(def.PartitionBy, setting)
		}
	}
	f := open(t, filepath.Join(t.TempDir(), "table"))
	must(t, definition.Create(t.Context(), f.Table, def))
	return f
}

// files makes a CSV or JSONL source of each text, in which a space ends a line.
func files(texts ...string) (sources []input.Source) {
	for i, text := range texts {
		name := fmt.Sprintf("in%d.csv", i+1)
		if text[0] == '{' {
			name = fmt.Sprintf("in%d.jsonl", i+1)
		}
		data := strings.NewReader(strings.ReplaceAll(text, " ", "\n") + "\n")
		sources = append(sources, input.Source{Name: name, Data: data, Size: data.Size()})
	}
	return sources
}

// append commits each text by itself.
func (f *fixture) append(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		f.ok(write.Append(f.t.Context(), f.Table, files(text), write.AppendOptions{}))
	}
}

func (f *fixture) delete(where string) (commit.Result, error) {
	return Delete(f.t.Context(), f.Table, DeleteOptions{Where: where})
}

func (f *fixture) update(where string, set ...string) (commit.Result, error) {
	return Update(f.t.Context(), f.Table, UpdateOptions{Set: set, Where: where})
}

func (f *fixture) upsert(keys string, texts ...string) (commit.Result, error) {
	return Load(f.t.Context(), f.Table, files(texts...), LoadOptions{Keys: strings.Split(keys, ",")})
}

func (f *fixture) optimize(where string, zOrderBy ...string) (commit.Result, error) {
	return Optimize(f.t.Context(), f.Table, OptimizeOptions{Where: where, ZOrderBy: zOrderBy})
}

// ok wants success, and spells the result as rows and files added and removed.
func (f *fixture) ok(r commit.Result, err error) string {
	f.t.Helper()
	must(f.t, err)
	want(f.t, "version", r.Version, f.snap().Version())
	if !r.Committed {
		return "nothing"
	}
	return fmt.Sprintf("rows +%d -%d, files +%d -%d", r.RowsAdded, r.RowsRemoved, r.FilesAdded, r.FilesRemoved)
}

// refused returns a check for an error that holds each phrase and leaves nothing behind.
func (f *fixture) refused(phrases ...string) func(commit.Result, error) {
	before := f.snap().Version()
	return func(_ commit.Result, err error) {
		f.t.Helper()
		testkit.WantMessage(f.t, err, phrases...)
		want(f.t, "version", f.snap().Version(), before)
		f.wantNoOrphans()
	}
}

func (f *fixture) snap() *txlog.Snapshot { return tabletest.Latest(f.t, f.Table) }

func (f *fixture) adds() []*txlog.Add { return slices.Collect(f.snap().Files()) }

func (f *fixture) commit(version int64) *txlog.Commit {
	f.t.Helper()
	commit, err := f.Log.ReadCommit(f.t.Context(), version)
	must(f.t, err)
	return commit
}

// read returns the rows of some files, each as a JSON array without its quotes.
func (f *fixture) read(adds []*txlog.Add, opts scan.Options) (rows []string) {
	f.t.Helper()
	for _, add := range adds {
		file, err := scan.OpenFile(f.t.Context(), f.Table, f.snap(), add, opts)
		must(f.t, err)
		must(f.t, errors.Join(file.ReadAll().Each(f.t.Context(), func(b *batch.Batch) error {
			for _, row := range testkit.Rows(b) {
				rows = append(rows, strings.ReplaceAll(row[1:len(row)-1], `"`, ""))
			}
			return nil
		}), file.Close()))
	}
	return rows
}

func sorted(rows []string) string { return strings.Join(slices.Sorted(slices.Values(rows)), " ") }

func (f *fixture) wantRows(rows string) {
	f.t.Helper()
	want(f.t, "rows", sorted(f.read(f.adds(), scan.Options{})), sorted(strings.Fields(rows)))
}

// changeFiles returns the rows of the latest commit's change files.
func (f *fixture) changeFiles() string {
	f.t.Helper()
	var adds []*txlog.Add
	for _, cdc := range f.commit(f.snap().Version()).CDC {
		adds = append(adds, &txlog.Add{Path: cdc.Path, PartitionValues: cdc.PartitionValues, Size: cdc.Size})
	}
	return sorted(f.read(adds, scan.Options{Extra: schema.Schema{changeTypeField}}))
}

// wantNoOrphans wants as many files outside the log as the log has ever named.
func (f *fixture) wantNoOrphans() {
	f.t.Helper()
	named := map[string]bool{}
	for version := range f.snap().Version() + 1 {
		commit := f.commit(version)
		for _, add := range commit.Adds {
			if named[add.Path] = true; add.DeletionVector != nil {
				named[add.DeletionVector.PathOrInlineDv] = true
			}
		}
		for _, cdc := range commit.CDC {
			named[cdc.Path] = true
		}
	}
	stored := 0
	must(f.t, filepath.WalkDir(f.URL, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, "_delta_log") {
			stored++
		}
		return err
	}))
	want(f.t, "files stored", stored, len(named))
}

func discardBatch(*batch.Batch) error { return nil }
