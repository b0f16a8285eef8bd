package storagetest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCutKeepsWhatWasSyncedAndAnyPartOfTheRest(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	disk, random := NewDisk(t, root), rand.New(rand.NewPCG(1, 0))
	want := func(err error, chance float64, outcomes ...string) {
		t.Helper()
		seen := make(map[string]bool)
		for range 300 {
			var files []string
			for name, file := range disk.Cut(chance, random) {
				if !file.IsDir {
					files = append(files, fmt.Sprintf("%s=%s", name, file.Content))
				}
			}
			slices.Sort(files)
			seen[strings.Join(files, " ")] = true
		}
		if got := slices.Sorted(maps.Keys(seen)); err != nil || !slices.Equal(got, outcomes) {
			t.Fatalf("got %q, %v; want %q", got, err, outcomes)
		}
	}

	want(errors.Join(os.Mkdir(at("d"), 0o777), os.WriteFile(at("d/a"), []byte("xy"), 0o666)), 1, "d/a=xy")
	disk.Sync(at("d"))
	want(nil, 0, "")
	disk.Sync(root)
	want(nil, 0, "d/a=")
	want(nil, 0.5, "d/a=", "d/a=\x00\x00", "d/a=x", "d/a=x\x00", "d/a=xy")
	disk.Sync(at("d/a"))
	want(os.Rename(at("d/a"), at("d/b")), 0, "d/a=xy")
	want(nil, 0.5, "", "d/a=xy", "d/a=xy d/b=xy", "d/b=xy")
	disk.Sync(at("d"))
	want(os.Remove(at("d/b")), 0.5, "", "d/b=xy")
}
