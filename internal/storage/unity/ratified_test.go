package unity

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/storage"
)

func staged(version int64) stagedCommit {
	return stagedCommit{Version: version, File: fmt.Sprintf("%020d.id.json", version), Size: 2}
}

// The model is a map from each name to its size: 1 if published, and 2 if staged.
func TestListingHasTheRatifiedCommitsAndNothingLater(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		latest := rapid.Int64Range(0, 6).Draw(t, "latest")
		stored, want := []string{"_last_checkpoint"}, map[string]int64{"_last_checkpoint": 1}
		for version := range int64(9) {
			for suffix, last := range map[string]int64{
				"json": version, "crc": version, "checkpoint.parquet": version, fmt.Sprintf("%020d.compacted.json", version+2): version + 2,
			} {
				file := fmt.Sprintf("%020d.%s", version, suffix)
				if stored = append(stored, file); last <= latest {
					want[file] = 1
				}
			}
		}
		slices.Sort(stored)
		stored = slices.DeleteFunc(stored, func(file string) bool {
			gone := rapid.Bool().Draw(t, "gone")
			if gone {
				delete(want, file)
			}
			return gone
		})
		var commits []stagedCommit
		for version := rapid.Int64Range(1, latest+1).Draw(t, "first staged"); version <= latest; version++ {
			commits, want[commitName(version)] = append(commits, staged(version)), 2
		}
		after := rapid.SampledFrom([]string{"", fmt.Sprintf("%020d", 3), commitName(3), "_"}).Draw(t, "after")
		incomplete := want[commitName(latest)] == 0 && commitName(latest) > after
		maps.DeleteFunc(want, func(file string, _ int64) bool { return file <= after })

		log, err := newRatifiedLog("id", "catalogManaged", &latest, commits)
		if err != nil {
			t.Fatal(err)
		}
		published := func(yield func(storage.Info, error) bool) {
			for _, file := range stored {
				if file > after && !yield(storage.Info{Name: file, Size: 1}, nil) {
					return
				}
			}
		}
		got, previous := map[string]int64{}, ""
		var info storage.Info
		for info, err = range log.list(published, after) {
			if err == nil && info.Name <= previous {
				t.Fatalf("%s follows %s", info.Name, previous)
			} else if err == nil {
				got[info.Name], previous = info.Size, info.Name
			}
		}
		if (err != nil) != incomplete || !maps.Equal(got, want) {
			t.Fatalf("got %v, %v\nwant %v", got, err, want)
		}
	})
}

func TestAnAnswerThatContradictsItselfIsRefused(t *testing.T) {
	for phrase, commits := range map[string][]stagedCommit{
		"two commits":     {staged(2), staged(2)},
		"2 is the latest": {staged(3)},
		"for version 1,":  {{Version: 1, File: staged(2).File, Size: 1}},
		"of 0 bytes":      {{Version: 2, File: staged(2).File}},
		"/../../x.json":   {{Version: 2, File: staged(2).File + "/../../x.json", Size: 1}},
	} {
		_, err := newRatifiedLog("id", "catalogManaged", new(int64(2)), commits)
		wantError(t, err, phrase)
	}
	_, err := newRatifiedLog("id", "catalogManaged", nil, nil)
	wantError(t, err, "latest version")
}

func FuzzVersionOf(f *testing.F) {
	for _, seed := range []string{commitName(7), "00000000000000000001.compacted.json", "99999999999999999999.json", "+0000000000000000001.json"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		version, ok := versionOf(file)
		if hidden := new(ratifiedLog).hides(file); hidden && !ok || ok && !strings.HasPrefix(file, fmt.Sprintf("%020d.", version)) {
			t.Fatalf("%q: version %d, %v; hidden %v", file, version, ok, hidden)
		}
	})
}
