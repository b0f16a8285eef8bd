package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// tableAt returns a table that need not exist, and remembers nothing.
func tableAt(t *testing.T, location string, opts Options) *Table {
	t.Helper()
	opts.CacheDir = t.TempDir()
	source, err := OpenSource(t.Context(), location, opts)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	return source.Table("")
}

func applyOps(t *testing.T, table *Table, ops ...crashOp) {
	t.Helper()
	for _, op := range ops {
		testkit.Must(t, op(t.Context(), table))
	}
}

// wantSameHistory compares the versions and their times, and the rows and changes of the last few, or their errors.
func wantSameHistory(t *testing.T, source, dest *Table) {
	t.Helper()
	var texts [2]strings.Builder
	for i, table := range []*Table{source, dest} {
		_, err := table.Latest(t.Context())
		testkit.Must(t, err)
		versions, err := table.Versions(t.Context())
		testkit.Must(t, err)
		for n, v := range slices.Backward(versions) {
			texts[i].WriteString(v.Timestamp.String() + "\n")
			if n < len(versions)-4 {
				continue
			}
			snap, err := table.Snapshot(t.Context(), v.Number)
			if err == nil {
				err = snap.Render(t.Context(), &texts[i], JSONL, ScanOptions{Limit: 1000})
			}
			if err == nil && snap.Properties()["delta.enableChangeDataFeed"] == "true" {
				err = table.RenderChanges(t.Context(), &texts[i], v.Number, v.Number, JSONL, ScanOptions{Limit: 1000})
			}
			if err != nil {
				texts[i].WriteString("unreadable\n")
			}
		}
	}
	if want, got := texts[0].String(), texts[1].String(); got != want {
		t.Fatalf("the copy shows:\n%.2000s\nand the source:\n%.2000s", got, want)
	}
}

func TestCloneKeepsHistoryAndTimesThroughAnObjectStore(t *testing.T) {
	server := testkit.FakeS3(t)
	server.Setenv(t)
	dir, back := t.TempDir(), t.TempDir()
	source := tableAt(t, dir, Options{})
	features := crashProperties{"delta.enableDeletionVectors": "true", "delta.enableChangeDataFeed": "true", "delta.checkpointInterval": "2"}
	add, update := crashLoad(AppendOptions{}, crashRows(1, 2, 3)), crashCall((*Table).Update, UpdateOptions{Set: []string{"zone = 'x'"}, Where: "id = 1"})
	past := time.Date(2020, 1, 1, 0, 0, 0, 123e6, time.UTC)
	for _, ops := range [][]crashOp{{crashCreate([]string{"kind"}, features), add, update}, {add}} {
		applyOps(t, source, ops...)
		commits, err := filepath.Glob(dir + "/_delta_log/*.json")
		testkit.Must(t, err)
		for i, name := range commits {
			testkit.Must(t, os.Chtimes(name, past, past.Add(time.Duration(i)*time.Hour)))
		}
		for _, hop := range [][2]string{{dir, server.URL("a")}, {server.URL("a"), server.URL("b")}, {server.URL("b"), back}} {
			from, to := tableAt(t, hop[0], Options{}), tableAt(t, hop[1], Options{})
			result, err := from.Clone(t.Context(), to, CloneOptions{})
			if testkit.Must(t, err); result.Versions != int64(len(ops)) || len(ops) == 1 && result.Files != 3 {
				t.Errorf("%v: %+v", hop, result)
			}
			wantSameHistory(t, tableAt(t, dir, Options{}), tableAt(t, hop[1], Options{}))
			if version, err := to.VersionAt(t.Context(), past.Add(90*time.Minute)); version != 1 || err != nil {
				t.Errorf("%v: version %d: %v", hop, version, err)
			}
			if again, err := from.Clone(t.Context(), to, CloneOptions{}); again.Files != 0 || err != nil {
				t.Errorf("%v again: %+v, %v", hop, again, err)
			}
		}
	}
	// delta-rs takes no offence at the file of times.
	got := server.Python(t, "import sys, deltalake\nprint(deltalake.DeltaTable(sys.argv[1]).version())", server.URL("b"))
	if got != "3\n" {
		t.Errorf("delta-rs reads version %s", got)
	}
}

func TestCloneOfEachCorpusTableEqualsIt(t *testing.T) {
	for _, name := range testkit.CorpusTables(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, dest := tableAt(t, testkit.CorpusTable(t, name), Options{}), tableAt(t, t.TempDir(), Options{})
			if _, err := source.Clone(t.Context(), dest, CloneOptions{}); err != nil {
				if report, verifyErr := source.Verify(t.Context(), VerifyOptions{}); verifyErr == nil && len(report.Faults) == 0 {
					t.Fatal(err)
				}
				testkit.WantError(t, testkit.ErrOf(dest.Latest(t.Context())), ErrNoTable)
				return
			}
			wantSameHistory(t, source, dest)
			if again, err := source.Clone(t.Context(), dest, CloneOptions{}); again.Files != 0 || err != nil {
				t.Errorf("again: %+v, %v", again, err)
			}
		})
	}
}

func TestCloneFollowsASourceThatIsRewrittenAndVacuumedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	source, dest := tableAt(t, dir, Options{}), tableAt(t, t.TempDir(), Options{})
	for id := range 20 { // more files than are copied at once
		applyOps(t, source, crashLoad(AppendOptions{}, crashRows(id)))
	}
	var once sync.Once
	result, err := source.Clone(t.Context(), dest, CloneOptions{Progress: func(_, _ int64) {
		once.Do(func() {
			applyOps(t, tableAt(t, dir, Options{}), crashLoad(AppendOptions{Overwrite: true}, crashRows(99)),
				crashCall((*Table).Vacuum, VacuumOptions{Retain: new(time.Duration), Force: true}))
		})
	}})
	if err != nil || result.Version != 20 || len(result.Notes) != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	report, err := dest.Verify(t.Context(), VerifyOptions{Deep: true})
	if err != nil || report.Version != 20 || len(report.Faults) > 0 {
		t.Fatalf("%+v, %v", report, err)
	}
}

func TestCloneRefusesAndLeavesTheDestinationAlone(t *testing.T) {
	add := crashLoad(AppendOptions{}, crashRows(1))
	for name, c := range map[string]struct {
		change func(t *testing.T, source, dest *Table)
		want   string
	}{
		"copy is ahead":   {func(t *testing.T, _, dest *Table) { applyOps(t, dest, add) }, "diverged"},
		"both have moved": {func(t *testing.T, source, dest *Table) { applyOps(t, dest, add); applyOps(t, source, add, add) }, "diverged"},
		"another table":   {func(t *testing.T, _, dest *Table) { applyOps(t, dest, crashDropLog, add) }, "another table"},
		"other files":     {func(t *testing.T, _, dest *Table) { applyOps(t, dest, crashDropLog); writeIn(t, dest, "notes", "x") }, `other files, such as "notes"`},
		"cleaned past": {func(t *testing.T, source, _ *Table) {
			brief := crashProperties{"delta.logRetentionDuration": "interval 1 millisecond"}
			applyOps(t, source, crashCall((*Table).Alter, Alteration{Set: brief}), add, crashCheckpoint)
		}, "cleaned past"},
		"lost file": {func(t *testing.T, source, _ *Table) {
			writeIn(t, source, "_delta_log/00000000000000000001.json", `{"add":{"path":"lost","size":9,"partitionValues":{}}}`)
		}, "lost: it is missing from the source"},
		"path that leaves": {func(t *testing.T, source, _ *Table) {
			writeIn(t, source, "_delta_log/00000000000000000001.json", `{"add":{"path":"../x","size":9,"partitionValues":{}}}`)
		}, "depend on the original"},
	} {
		t.Run(name, func(t *testing.T) {
			source, dest := tableAt(t, t.TempDir(), Options{}), tableAt(t, t.TempDir(), Options{})
			applyOps(t, source, add)
			_, err := source.Clone(t.Context(), dest, CloneOptions{})
			testkit.Must(t, err)
			c.change(t, source, dest)
			before := namesBelow(t, dest.Location())
			testkit.WantMessage(t, testkit.ErrOf(source.Clone(t.Context(), dest, CloneOptions{})), c.want)
			if after := namesBelow(t, dest.Location()); !slices.Equal(before, after) {
				t.Errorf("%q became %q", before, after)
			}
		})
	}
}

func writeIn(t *testing.T, table *Table, name, content string) {
	t.Helper()
	testkit.Must(t, os.WriteFile(filepath.Join(table.Location(), name), []byte(content), 0o644))
}

func namesBelow(t *testing.T, dir string) (names []string) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}
