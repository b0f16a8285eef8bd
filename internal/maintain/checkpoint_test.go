package maintain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

func (f *fixture) logFiles() (names []string) {
	entries, err := os.ReadDir(filepath.Join(f.dir, deltakey.LogDir))
	f.check(err)
	for _, entry := range entries {
		names = append(names, strings.TrimPrefix(entry.Name(), strings.Repeat("0", 19)))
	}
	return names
}

func TestCommitsCheckpointAndCleanTheLog(t *testing.T) {
	for cleanup, want := range map[string]string{
		"true":  "2.checkpoint.parquet 2.json 3.json 4.checkpoint.parquet 4.json _last_checkpoint",
		"false": "0.json 1.json 2.checkpoint.parquet 2.json 3.json 4.checkpoint.parquet 4.json _last_checkpoint",
	} {
		f := newFixture(t, map[string]string{"delta.checkpointInterval": "2", "delta.enableExpiredLogCleanup": cleanup})
		for version := range 4 {
			if version == 3 {
				for old := range 4 {
					f.age(fmt.Sprintf("%s/%020d.json", deltakey.LogDir, old), 5*week)
				}
			}
			f.commit(adds(fmt.Sprint(version)))
		}
		if got := strings.Join(f.logFiles(), " "); got != want || openFixture(t, f.dir).latest().NumFiles() != 4 {
			t.Errorf("cleanup %s left %s", cleanup, got)
		}
	}
}

func TestAFailedCheckpointDoesNotFailTheCommit(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.checkpointInterval": "1"})
	store, err := local.New(f.dir, local.Options{BeforeStep: func(step local.Step) error {
		if strings.HasSuffix(step.To, ".parquet") {
			return errors.New("no room")
		}
		return nil
	}})
	f.check(err)
	f.table = (&table.Source{Store: store, Logger: f.table.Logger}).Table("")
	f.commit(adds("a"))
	if got := f.logFiles(); !slices.Equal(got, []string{"0.json", "1.json"}) {
		t.Error(got)
	}
}

func TestCheckpointReplacesADamagedOne(t *testing.T) {
	f := newFixture(t, nil)
	f.put(checkpoint.Name(0), 0)
	for range 2 {
		_, _, err := Checkpoint(t.Context(), f.table)
		f.check(err)
	}
	if faults, err := f.table.Log.Check(t.Context()); err != nil || !slices.Equal(faults, []txlog.Fault(nil)) {
		t.Fatal(faults, err)
	}
}
