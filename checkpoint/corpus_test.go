package checkpoint_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

// faultyLogs have a gap, or a version checksum that contradicts the commit.
var faultyLogs = []string{"rs-gap-before-checkpoint", "rs-stale-last-checkpoint-far", "crc-full"}

func TestCorpusReplaysToTheExpectedFiles(t *testing.T) {
	for name, want := range testkit.CorpusManifest(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, _ := openLog(t, testkit.CorpusTable(t, name))
			latest, err := log.Latest(t.Context())
			if refused := want.Versions[want.Latest].FailsBy == "list"; refused != (err != nil) {
				t.Fatalf("Latest: %v, want a refusal: %v", err, refused)
			} else if !refused && latest.Version() != want.Latest {
				t.Fatalf("latest is %d, want %d", latest.Version(), want.Latest)
			}
			listed, err := log.Versions(t.Context())
			check(t, err)
			for number, version := range want.Versions {
				snapshot, err := log.Snapshot(t.Context(), number)
				switch {
				case version.FailsBy == "list":
					if err == nil {
						t.Errorf("version %d opens, but %s", number, version.Error)
					}
				case err != nil:
					t.Errorf("version %d: %v", number, err)
				case version.Files != nil && snapshot.NumFiles() != *version.Files:
					t.Errorf("version %d has %d files, want %d", number, snapshot.NumFiles(), *version.Files)
				case !slices.ContainsFunc(listed, func(v txlog.Version) bool { return v.Number == number }):
					t.Errorf("version %d is not listed", number)
				}
			}
			// Check reads every checkpoint, so none of them is hidden by a fallback.
			faults, err := log.Check(t.Context())
			check(t, err)
			if slices.Contains(faultyLogs, name) != (len(faults) > 0) {
				t.Errorf("faults: %v", faults)
			}
		})
	}
}

func TestCorpusStateSurvivesOurCheckpoint(t *testing.T) {
	for name := range testkit.CorpusManifest(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, _ := openLog(t, testkit.CorpusTable(t, name))
			before, err := log.Latest(t.Context())
			if err == nil {
				err = before.CheckWritable()
			}
			if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, txlog.ErrCorrupt) {
				return // the test above holds these to the manifest
			}
			check(t, err)
			sameState(t, throughCheckpoint(t, before), before)
		})
	}
}
