package txlog

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

// randomAdd gives every field of a file both its usual and its extreme values.
func randomAdd(r *rand.Rand, path string) *Add {
	number := func() int64 {
		return []int64{0, 1, -1, r.Int64N(50), r.Int64(), math.MinInt64, math.MaxInt64}[r.IntN(7)]
	}
	text := func() string { return strings.Repeat("é\x00", r.IntN(3)*r.IntN(40)) }
	values := func() map[string]string {
		return []map[string]string{nil, {}, {"": ""}, {"p": strconv.Itoa(r.IntN(5))}, {"p": "1", "q": strconv.Itoa(r.IntN(2))}}[r.IntN(5)]
	}
	a := &Add{
		Path: path, PartitionValues: values(), Size: r.Int64N(1 << 40), ModificationTime: number(),
		DataChange: r.IntN(2) == 0, Stats: text(), Tags: values(), ClusteringProvider: text(),
	}
	if r.IntN(1000) == 0 {
		a.Stats = strings.Repeat("s", blockBytes)
	}
	if r.IntN(4) == 0 {
		a.DeletionVector = &DeletionVector{StorageType: "u", PathOrInlineDv: text(), SizeInBytes: int32(number()), Cardinality: number()}
		if r.IntN(2) == 0 {
			a.DeletionVector.Offset = new(int32(number()))
		}
	}
	if r.IntN(2) == 0 {
		a.BaseRowID = new(number())
	}
	if r.IntN(2) == 0 {
		a.DefaultRowCommitVersion = new(number())
	}
	return a
}

func TestRandomAddSetsEveryField(t *testing.T) {
	r, set := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for range 100 {
		for field, value := range reflect.ValueOf(*randomAdd(r, "a")).Fields() {
			set[field.Name] = set[field.Name] || !value.IsZero()
		}
	}
	for name, ok := range set {
		if !ok {
			t.Errorf("add %s to randomAdd, and to a pack's records", name)
		}
	}
}

// plainFiles is the result of a replay that keeps a map by pathKey.
type plainFiles map[string]*Add

// change makes up a commit, of a few files or of many, and applies it.
func (m plainFiles) change(r *rand.Rand, paths int) *Actions {
	var actions Actions
	n := []int{1, 5, paths / 10, paths}[r.IntN(4)]
	path := func() string { return []string{"a b", "a%20b"}[r.IntN(2)] + strconv.Itoa(r.IntN(paths)) }
	for range n * r.IntN(4) {
		remove := &Remove{Path: path()}
		live := m[pathKey(remove.Path)]
		if live != nil && r.IntN(8) > 0 {
			remove.DeletionVector = live.DeletionVector
		}
		if live != nil && live.DeletionVector.UniqueID() == remove.DeletionVector.UniqueID() {
			delete(m, live.key())
		}
		actions.Removes = append(actions.Removes, remove)
	}
	for range n * r.IntN(2) {
		add := randomAdd(r, path())
		actions.Adds, m[add.key()] = append(actions.Adds, add), add
	}
	return &actions
}

func (m plainFiles) require(t *testing.T, what string, got []*Add) {
	t.Helper()
	seen := map[string]bool{}
	for _, add := range got {
		if want := m[add.key()]; seen[add.key()] || want != add && !reflect.DeepEqual(add, want) {
			t.Fatalf("%s: %q is repeated, or differs from the replay's", what, add.Path)
		}
		seen[add.key()] = true
	}
	if len(got) != len(m) {
		t.Fatalf("%s: %d files, want %d", what, len(got), len(m))
	}
}

func (m plainFiles) requireSnapshot(t *testing.T, s *Snapshot, paths int) {
	t.Helper()
	m.require(t, "UnorderedFiles", slices.Collect(s.UnorderedFiles()))
	sorted := slices.Collect(s.Files())
	m.require(t, "Files", sorted)
	var found, grouped []*Add
	var size int64
	for i := range paths {
		if add := s.File("a b" + strconv.Itoa(i)); add != nil {
			found, size = append(found, add), size+add.Size
		}
	}
	m.require(t, "File", found)
	if !slices.IsSortedFunc(sorted, compareFiles) || s.NumFiles() != len(m) || s.Size() != size {
		t.Fatalf("out of order, or %d files of %d bytes and not %d of %d", s.NumFiles(), s.Size(), len(m), size)
	}
	groups := map[string]bool{}
	for _, p := range s.Partitions() {
		values := p.File(0).PartitionValues
		for i := range p.Len() {
			if grouped = append(grouped, p.File(i)); !maps.Equal(p.File(i).PartitionValues, values) {
				t.Fatalf("%v is in the partition %v", p.File(i).PartitionValues, values)
			}
		}
		if key := fmt.Sprintf("%#v", values); groups[key] {
			t.Fatalf("two partitions have the values %s", key)
		} else {
			groups[key] = true
		}
	}
	m.require(t, "Partitions", grouped)
}

// Every snapshot must keep its files while later ones are derived from it, packed or not.
func TestSnapshotsAgreeWithAPlainReplay(t *testing.T) {
	for seed := range uint64(testkit.Scale(36, 1000)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			paths, model := []int{20, 20, 300, 300, 300, 1500}[seed%6], plainFiles{}
			current := state{files: fileSet{packAfter: []int{0, 1, 8, 40, 200}[seed%5]}}
			var snapshots []*Snapshot
			var models []plainFiles
			for range 8 {
				b := newBuilder(current)
				for range 1 + r.IntN(2) {
					b.apply(model.change(r, paths))
				}
				current = b.state
				snapshots, models = append(snapshots, &Snapshot{state: current}), append(models, maps.Clone(model))
			}
			for i, s := range snapshots {
				models[i].requireSnapshot(t, s, paths)
				other := max(0, min(i+r.IntN(5)-2, len(snapshots)-1))
				diff, ok := s.DiffFrom(snapshots[other])
				if !ok {
					continue
				}
				changed := maps.Clone(models[other])
				for _, add := range diff.RemovedFiles {
					if !reflect.DeepEqual(add, changed[add.key()]) {
						t.Fatalf("the diff removes %q, which was not there", add.Path)
					}
					delete(changed, add.key())
				}
				models[i].require(t, "DiffFrom", append(diff.AddedFiles, slices.Collect(maps.Values(changed))...))
			}
		})
	}
}

func TestPackedTableIsSmallAndItsCommitsShowAsChanges(t *testing.T) {
	t.Run("commit", func(t *testing.T) { testPackedTable(t, putCommit) })
	t.Run("checkpoint", func(t *testing.T) {
		testPackedTable(t, func(store *txlogtest.Store, version int64, lines ...string) { putCheckpoint(store, version, lines...) })
	})
}

func testPackedTable(t *testing.T, put func(*txlogtest.Store, int64, ...string)) {
	const files, bytesForEach = 50_000, 70
	store := txlogtest.NewStore()
	var text strings.Builder
	for i := range files {
		fmt.Fprintf(&text, "\n"+`{"add":{"path":"p=%d/file-%07d.parquet","partitionValues":{"p":"%[1]d"},"size":1000000}}`, i%10, i)
	}
	put(store, 0, startLines+text.String())
	text.Reset()
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	log, before := New(store, nil, Options{PackFiles: true}), heap()
	base := must(log.Latest(t.Context()))(t)
	if used := heap() - before; used > files*bytesForEach {
		t.Errorf("a file takes %d bytes", used/files)
	}
	tx := appending("new")
	tx.Removes = []*Remove{base.File("p=3/file-0000003.parquet").Remove(time.Now(), true)}
	diff, ok := must(log.Commit(t.Context(), base, tx))(t).DiffFrom(base)
	removed, added := diff.RemovedFiles, diff.AddedFiles
	if !ok || len(diff.AddedTombstones) != 1 || len(removed) != 1 || len(added) != 1 || removed[0].Path != tx.Removes[0].Path || added[0].Path != "new" {
		t.Fatal(diff, ok)
	}
}
