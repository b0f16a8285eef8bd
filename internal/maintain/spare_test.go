package maintain

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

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
	f.wantError(err, `"c=us/recent" is missing`)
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
