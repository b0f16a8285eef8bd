package write

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// fixture is a table under test. Its methods fail the test on any error that it did not ask for.
type fixture struct {
	*table.Table
	t testing.TB
}

var must, wantError, meanwhile = testkit.Must, testkit.WantMessage, testkit.Meanwhile

func open(t testing.TB, dir string) *fixture {
	t.Helper()
	return &fixture{tabletest.Open(t, dir), t}
}

func vacant(t testing.TB) *fixture { return open(t, filepath.Join(t.TempDir(), "table")) }

// definitionOf reads settings of the form KEY=VALUE as properties, and others as partition columns.
func definitionOf(t testing.TB, ddl string, settings ...string) definition.Table {
	t.Helper()
	def := definition.Table{Schema: testkit.Schema(t, ddl), Properties: map[string]string{}}
	for _, setting := range settings {
		if key, value, ok := strings.Cut(setting, "="); ok {
			def.Properties[key] = value
		} else {
			def.PartitionBy = append(def.PartitionBy, setting)
		}
	}
	return def
}

func create(t testing.TB, ddl string, settings ...string) *fixture {
	t.Helper()
	return createFrom(t, definitionOf(t, ddl, settings...))
}

func createFrom(t testing.TB, def definition.Table) *fixture {
	t.Helper()
	f := vacant(t)
	must(t, definition.Create(t.Context(), f.Table, def))
	return f
}

// rival returns the same table as another process would have it.
func (f *fixture) rival() *fixture { return open(f.t, f.URL) }

func file(name, content string) input.Source {
	return input.Source{Name: name, Data: strings.NewReader(content), Size: int64(len(content))}
}

// text returns CSV or JSONL, by how it starts.
func text(content string) input.Source {
	if strings.HasPrefix(content, "{") {
		return file("in.jsonl", content)
	}
	return file("in.csv", content)
}

func parquet(t testkit.T, groups ...*batch.Batch) input.Source {
	return file("in.parquet", string(tabletest.Parquet(t, groups...)))
}

func (f *fixture) try(opts AppendOptions, sources ...input.Source) (commit.Result, error) {
	return Append(f.t.Context(), f.Table, sources, opts)
}

func (f *fixture) load(opts AppendOptions, sources ...input.Source) commit.Result {
	f.t.Helper()
	result, err := f.try(opts, sources...)
	must(f.t, err)
	return result
}

func (f *fixture) append(content string) commit.Result {
	f.t.Helper()
	return f.load(AppendOptions{}, text(content))
}

// refuse wants a rejection that holds each phrase, and the table as it was.
func (f *fixture) refuse(opts AppendOptions, src input.Source, phrases ...string) (faults int64) {
	f.t.Helper()
	_, err := f.try(opts, src)
	rejection, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		f.t.Fatalf("got %v, want a rejection", err)
	}
	wantError(f.t, err, phrases...)
	f.wantNoOrphans()
	return rejection.Total
}

func (f *fixture) alter(change definition.Alteration) commit.Result {
	f.t.Helper()
	result, err := definition.Alter(f.t.Context(), f.Table, change)
	must(f.t, err)
	return result
}

func (f *fixture) snap() *txlog.Snapshot { return tabletest.Latest(f.t, f.Table) }

func (f *fixture) adds() []*txlog.Add { return slices.Collect(f.snap().Files()) }

func (f *fixture) lastCommit() *txlog.Commit {
	f.t.Helper()
	commit, err := f.Log.ReadCommit(f.t.Context(), f.snap().Version())
	must(f.t, err)
	return commit
}

func (f *fixture) rows(query scan.Query) (rows []string) {
	f.t.Helper()
	must(f.t, scan.Rows(f.t.Context(), f.Table, f.snap(), query, func(b *batch.Batch) error {
		rows = append(rows, testkit.Rows(b)...)
		return nil
	}))
	return rows
}

// wantRows compares the rows in the table's order, joined by spaces.
func (f *fixture) wantRows(want string) {
	f.t.Helper()
	if got := strings.Join(f.rows(scan.Query{}), " "); got != want {
		f.t.Fatalf("rows:\n got %s\nwant %s", got, want)
	}
}

// wantNoOrphans wants every file outside the log to be one that the log names.
func (f *fixture) wantNoOrphans() {
	f.t.Helper()
	var stored []string
	err := filepath.WalkDir(f.URL, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, "_delta_log") {
			stored = append(stored, path)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(f.t, err)
	}
	named := 0
	if snap, err := f.Log.Latest(f.t.Context()); err == nil {
		named = snap.NumFiles() + len(slices.Collect(snap.Tombstones()))
	}
	if len(stored) != named {
		f.t.Fatalf("the log names %d files, and the directory holds %q", named, stored)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
