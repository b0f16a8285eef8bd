package dataset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

// plainTree gives the path of each of a snapshot's files, one by one.
func plainTree(t *testing.T, s *shape, snap *txlog.Snapshot) map[string]*txlog.Add {
	files, namer := map[string]*txlog.Add{}, newDirectoryNamer(s)
	for add := range snap.UnorderedFiles() {
		files[string(must(namer.appendPath(nil, add))(t))+s.tagged(add).name()] = add
	}
	return files
}

// randomCommit adds files, removes them, and commits some again with another time, vector or partition.
func randomCommit(r *rand.Rand, f *fixture, adds int) *txlog.Transaction {
	values := func() map[string]string {
		// Two spellings share a directory, and one directory's name begins another's.
		return map[string]string{"a": []string{"1", "01", "10", "2", ""}[r.IntN(5)], "b": strconv.Itoa(r.IntN(3))}
	}
	tx, emptied, odds := &txlog.Transaction{KeepFileTimes: true}, values()["a"], 4+f.Snap.NumFiles()/10
	for range adds {
		f.files++
		tx.Adds = append(tx.Adds, &txlog.Add{Path: fmt.Sprintf("%d.parquet", f.files), PartitionValues: values(), Size: 1, ModificationTime: 1})
	}
	empty := r.IntN(3) == 0
	for add := range f.Snap.Files() {
		again, choice := *add, r.IntN(odds)
		again.ModificationTime++
		switch {
		case choice == 0 || empty && add.PartitionValues["a"] == emptied:
			tx.Removes = append(tx.Removes, add.Remove(time.Now(), true))
		case choice == 1:
			again.DeletionVector = &txlog.DeletionVector{StorageType: "i", PathOrInlineDv: strconv.Itoa(r.Int())}
			tx.Removes, tx.Adds = append(tx.Removes, add.Remove(time.Now(), true)), append(tx.Adds, &again)
		case choice == 2:
			again.PartitionValues = values()
			tx.Adds = append(tx.Adds, &again)
		}
	}
	return tx
}

func TestDerivedTreesAgreeWithPlainOnes(t *testing.T) {
	for seed := range uint64(testkit.Scale(8, 200)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			r, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t, "a int, b int, c int", "a", "b")
			options, first := Options{PartitionsAsColumns: seed%4 == 3}, 20
			if seed%8 == 0 {
				first = 4200 // enough for the log to pack them
			}
			var snaps []*txlog.Snapshot
			var datasets []*Dataset
			for ; len(snaps) < 7; first = 0 {
				f.Commit(randomCommit(r, f, first+1+r.IntN(6)))
				snaps = append(snaps, f.Snap)
				datasets = append(datasets, must(New(f.Table, snaps[max(0, len(snaps)-1-r.IntN(4)/2*r.IntN(3))], f.memory, options))(t))
			}
			everListed := map[string]bool{}
			for _, d := range datasets {
				want := plainTree(t, d.live.shape, d.snap)
				if got := walk(t, d, ""); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(maps.Keys(want))) {
					t.Fatalf("version %d lists %d files, which are not its %d", d.snap.Version(), len(got), len(want))
				}
				dirs := map[string]bool{}
				for name := range want {
					everListed[name], dirs[path.Dir(name)], dirs[path.Dir(path.Dir(name))] = true, true, true
				}
				for name := range everListed {
					dir, base := path.Split(name)
					dir = strings.TrimSuffix(dir, "/")
					found, ok := d.live.find(dir, base)
					if add := want[name]; ok != (add != nil) || ok && found.add.ModificationTime != add.ModificationTime {
						t.Fatalf("version %d finds %+v at %s, want %+v", d.snap.Version(), found.add, name, add)
					}
					if dir != "" && (d.live.hasDirectory(dir) != dirs[dir] || d.live.hasDirectory(path.Dir(dir)) != dirs[path.Dir(dir)]) {
						t.Fatalf("version %d is wrong about the directories of %s", d.snap.Version(), name)
					}
				}
			}
		})
	}
}

func TestListingAfterACommitCostsTheSameOnALargeTable(t *testing.T) {
	allocations := func(partitions int) float64 {
		f, tx := newFixture(t, "p int, c int", "p"), &txlog.Transaction{}
		add := func(partition int) *txlog.Add {
			f.files++
			return &txlog.Add{Path: strconv.Itoa(f.files), PartitionValues: map[string]string{"p": strconv.Itoa(partition)}, Size: 1}
		}
		for i := range 10 * partitions {
			tx.Adds = append(tx.Adds, add(i%partitions))
		}
		var snaps []*txlog.Snapshot
		for ; len(snaps) < 6; tx = (&txlog.Transaction{Adds: []*txlog.Add{add(0)}}) {
			f.Commit(tx)
			snaps = append(snaps, f.Snap)
		}
		return testing.AllocsPerRun(len(snaps)-1, func() {
			must(must(New(f.Table, snaps[0], f.memory, Options{}))(t).ReadDir("p=0"))(t)
			snaps = snaps[1:]
		})
	}
	if small, large := allocations(1), allocations(1000); large > 1.5*small {
		t.Fatalf("%v allocations with 10 files, and %v with 10,000", small, large)
	}
}
