package maintain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func TestVacuumGoesByRemovalTimeAndOrphansByAge(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"live", "p=1/removed-long-ago", "removed-today", "old-orphan", "_delta_log/.deltafs-X.tmp"} {
		f.put(name, 5*week)
	}
	f.put("young-orphan", time.Hour)
	f.commit(adds("live", "p=1/removed-long-ago", "removed-today"))
	f.commit(removes(2*week, "p=1/removed-long-ago"))
	f.commit(removes(time.Hour, "removed-today"))

	survey, err := Describe(t.Context(), f.table, f.latest())
	f.check(err)
	if want := (Usage{Live: 1, History: 1, Reclaimable: 3, Unreferenced: 1, Log: survey.Usage.Log}); survey.Usage != want || want.Log == 0 {
		t.Errorf("space %+v, want %+v", survey.Usage, want)
	}
	expired := []string{"p=1/removed-long-ago", "old-orphan", "_delta_log/.deltafs-X.tmp"}
	f.vacuum(VacuumOptions{DryRun: true}, expired...)
	f.vacuum(VacuumOptions{}, expired...)
	_, err = Vacuum(t.Context(), f.table, VacuumOptions{Retain: now.Retain})
	testkit.WantMessage(f, err, "--force")
	f.vacuum(now, "removed-today")
	f.vacuum(VacuumOptions{OrphanAge: new(time.Minute)}, "young-orphan")
	if left := f.stored(); !slices.Equal(left, []string{"live"}) {
		t.Errorf("left: %q", left)
	}
}

func TestVacuumComparesEscapedAbsoluteAndVectorPathsDecoded(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.enableDeletionVectors": "true"})
	for _, name := range []string{"p=a%2Fb/x y+é", "absolute", "uri", "dotted", "_p=1/hidden", "gone y", "moved here"} {
		f.put(name, 5*week)
	}
	f.commit(adds("p=a%252Fb/x%20y+%C3%A9", f.dir+"/absolute", "file://"+f.dir+"/uri", "./dotted", "_p=1/hidden", "gone%20y", "s3://bucket/moved%20here"))
	f.commit(removes(0, "gone y"))
	replaced := f.deleteRows("./dotted", 0)
	f.age(f.deleteRows("./dotted", 0, 1), 5*week)
	f.vacuum(now, "gone y", replaced)
}

func TestVacuumStopsIfALiveFileIsMissing(t *testing.T) {
	f := newFixture(t, nil)
	f.put("a%20b", 5*week) // a writer forgot to escape this name
	f.commit(adds("a%20b"))
	_, err := Vacuum(t.Context(), f.table, now)
	testkit.WantMessage(f, err, `"a b" is missing`)
	if len(f.stored()) != 1 {
		t.Error("the file was deleted")
	}
}

func TestVacuumLeavesWhatIsNotTheTables(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"inner/_delta_log/00000000000000000000.json", "inner/p=1/data", "inner/Data", "_SUCCESS", ".git/x", "real/target", "orphan"} {
		f.put(name, 5*week)
	}
	outside := openFixture(t, t.TempDir())
	outside.put("theirs", 5*week)
	f.check(os.Symlink(outside.dir, filepath.Join(f.dir, "outside")))
	f.check(os.Symlink("real", filepath.Join(f.dir, "alias")))
	f.commit(adds("alias/target", "inner/Data"))
	f.commit(removes(0, "inner/Data"))
	f.vacuum(now, "orphan")
	if len(outside.stored()) != 1 {
		t.Error("the vacuum followed a link")
	}
}

func TestVacuumKeepsChangeFilesWhileTheirVersionIsRetained(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"_change_data/first", "_change_data/last"} {
		f.put(name, 5*week)
		f.commit(&txlog.Transaction{CDC: []*txlog.CDC{{Path: name, Size: 1}}})
	}
	f.vacuum(VacuumOptions{})
	f.vacuum(now, "_change_data/first")
}

func TestALongRetentionOutlastsTheTombstones(t *testing.T) {
	f := newFixture(t, nil)
	f.put("a", 5*week)
	f.commit(adds("a"))
	f.commit(removes(2*week, "a"))
	_, _, err := Checkpoint(t.Context(), f.table)
	f.check(err)
	f = openFixture(t, f.dir)
	f.vacuum(VacuumOptions{Retain: new(3 * week)})
	f.vacuum(VacuumOptions{}, "a")
}

func TestVacuumSparesAFileRestoredMeanwhile(t *testing.T) {
	f := newFixture(t, nil)
	var names []string
	for i := range deletionsPerCheck + 1 {
		names = append(names, fmt.Sprintf("%04d", i))
		f.put(names[i], 0)
	}
	f.commit(removes(0, names...))
	opts := now
	opts.Progress = func(int64, int64) { openFixture(t, f.dir).commit(adds(names[deletionsPerCheck])) }
	f.vacuum(opts, names[:deletionsPerCheck]...)
}

func TestVacuumChecksTheWriterProtocol(t *testing.T) {
	f := openFixture(t, testkit.CorpusTable(t, "iceberg-compat-v2"))
	testkit.WantError(t, testkit.ErrOf(Vacuum(t.Context(), f.table, now)), errors.ErrUnsupported)
}

func TestVacuumKeepsTheRowsOfRealTables(t *testing.T) {
	for _, name := range []string{"basic-dv-with-checkpoint", "data-reader-escaped-chars", "dv-with-columnmapping", "cdf-table-with-cdc-and-dvs"} {
		f := openFixture(t, testkit.CorpusTable(t, name))
		want := f.rows(f.latest())
		_, err := Vacuum(t.Context(), f.table, VacuumOptions{Retain: now.Retain, OrphanAge: now.Retain, Force: true})
		f.check(err)
		if got := f.rows(f.latest()); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s: %d rows, and %d before", name, len(got), len(want))
		}
	}
}

func TestVacuumSparesUnnamedFilesOlderThanTheTable(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"notes.txt", "2019/old.parquet", "converted", ".deltafs-X.tmp"} {
		f.put(name, tableAge+week)
	}
	f.put("orphan", 2*week)
	f.commit(adds("converted"))
	f.commit(removes(2*week, "converted"))

	survey, err := Describe(t.Context(), f.table, f.latest())
	f.check(err)
	if survey.Usage.Reclaimable != 3 || survey.Usage.Unreferenced != 2 {
		t.Errorf("space %+v", survey.Usage)
	}
	got, err := Vacuum(t.Context(), f.table, VacuumOptions{OrphanAge: new(time.Duration(0))})
	f.check(err)
	spared := []string{"2019/old.parquet", "notes.txt"}
	if !slices.Equal(got.Spared, spared) || !slices.Equal(got.Files, []string{".deltafs-X.tmp", "converted", "orphan"}) {
		t.Errorf("got %+v", got)
	}
	f.vacuum(now)
	f.vacuum(VacuumOptions{Force: true}, spared...)
}

// delta-rs sets createdTime anew when it changes the columns.
func TestVacuumDatesATableByItsLogIfThatIsOlder(t *testing.T) {
	f := newFixture(t, nil)
	f.age("_delta_log/00000000000000000000.json", 4*week)
	metadata := f.latest().Metadata().Clone()
	metadata.CreatedTime = time.Now().UnixMilli()
	f.commit(&txlog.Transaction{Metadata: metadata})
	f.put("orphan", 2*week)
	f.put("notes.txt", 5*week)
	f.vacuum(VacuumOptions{}, "orphan")
}

// A disk that folds case lists both partitions under the name that came first.
func TestVacuumSparesWhatAFoldingDiskListsUnderAnotherName(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"c=US/recent", "c=US/expired", "c=US/orphan", "c=E\u0301/recent", "_change_data/c=US/change"} {
		f.put(name, 5*week)
	}
	f.commit(removes(time.Hour, "c=us/recent", "c=é/recent"))
	f.commit(removes(2*week, "c=us/expired"))
	f.commit(&txlog.Transaction{CDC: []*txlog.CDC{{Path: "_change_data/c=us/change", Size: 1}}})
	f.vacuum(VacuumOptions{}, "c=US/expired", "c=US/orphan")

	// Here the disk does not fold case, so a live lookalike is another file.
	f.commit(adds("c=us/recent"))
	_, err := Vacuum(t.Context(), f.table, now)
	testkit.WantMessage(f, err, `"c=us/recent" is missing`)
	f.check(os.Symlink("c=US", filepath.Join(f.dir, "c=us")))
	f.vacuum(now, "c=E\u0301/recent", "_change_data/c=US/change")
}

func TestVacuumEntersOnlyHiddenDirectoriesOfPartitionColumns(t *testing.T) {
	f := newFixture(t, nil)
	metadata := f.latest().Metadata().Clone()
	metadata.SchemaString, metadata.PartitionColumns = testkit.Schema(t, "id bigint, _day int, `_é` int").JSON(), []string{"_day", "_é"}
	f.commit(&txlog.Transaction{Metadata: metadata})
	ours := []string{"_day=1/_é=1/x", "_day=1/_~C3~A9=1/x", "_change_data/_day=1/x"}
	for _, name := range append([]string{"_run=1/x", ".run=1/x", "_days=1/x", "_day=1/_run=1/x"}, ours...) {
		f.put(name, 5*week)
	}
	f.vacuum(now, ours...)
}
