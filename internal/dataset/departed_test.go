package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func showTree(t *tree) (files []string) {
	for dir := range t.under("") {
		files = append(files, fmt.Sprint(dir.path, " ", dir.len))
		for _, f := range dir.files() {
			files = append(files, fmt.Sprint(dir.path, f.name(), " ", f.add.ModificationTime))
		}
	}
	slices.Sort(files)
	return files
}

func TestDerivedDepartedTreesAgreeWithNewOnes(t *testing.T) {
	for seed := range uint64(testkit.Scale(6, 200)) {
		r, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t, "a int, b int, c int", "a", "b")
		var snaps []*txlog.Snapshot
		for step := range 10 {
			if step == 3 {
				f.setSchema("a int, b int, c int, d int")
			}
			f.Commit(randomCommit(r, f, 1+r.IntN(12)))
			snaps = append(snaps, f.Snap)
			d := must(New(f.Table, snaps[max(0, step-r.IntN(4)/2*r.IntN(3))], f.memory, Options{}))(t)
			for _, derived := range d.departed() {
				if got, want := showTree(derived), showTree(d.newDeparted(derived.shape)); !slices.Equal(got, want) {
					t.Fatalf("seed %d, version %d: got %q, want %q", seed, d.snap.Version(), got, want)
				}
			}
		}
	}
}

func TestAMissingNameCostsTheSameAmongManyTombstones(t *testing.T) {
	allocations := func(tombstones int) float64 {
		f := newFixture(t, "p int, c int", "p")
		var snaps []*txlog.Snapshot
		for n := tombstones; len(snaps) < 6; n = 1 {
			tx := &txlog.Transaction{}
			for range n {
				f.files++
				add := &txlog.Add{Path: strconv.Itoa(f.files), PartitionValues: map[string]string{"p": "0"}, Size: 1}
				tx.Removes = append(tx.Removes, add.Remove(time.Now(), true))
			}
			f.Commit(tx)
			snaps = append(snaps, f.Snap)
		}
		return testing.AllocsPerRun(len(snaps)-1, func() {
			if _, err := must(New(f.Table, snaps[0], f.memory, Options{}))(t).Lookup("p=1"); !errors.Is(err, fs.ErrNotExist) {
				t.Fatal(err)
			}
			snaps = snaps[1:]
		})
	}
	if few, many := allocations(10), allocations(5000); many > 1.5*few {
		t.Fatalf("%v allocations with 10 tombstones, and %v with 5,000", few, many)
	}
}
