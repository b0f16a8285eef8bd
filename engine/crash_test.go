package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

const (
	crashSeed = 1
	// crashTable is the table's place in a tree. Creating it makes two directories.
	crashTable = "lake/t"
)

// crashState is what a table shows.
type crashState struct {
	version int64  // -1 if there is no table
	rows    string // sorted lines of JSON
}

func (s crashState) String() string {
	return fmt.Sprintf("version %d [%s]", s.version, strings.ReplaceAll(s.rows, "\n", ""))
}

// crashTally collects what the cases of a test did.
type crashTally struct {
	dir string // outlives the cases

	mu                           sync.Mutex
	steps, cuts, failures, trees int
	forPeer                      map[string]crashState // by the table's directory
}

// crashRun is one case, being broken in every way.
type crashRun struct {
	crashCase
	t             *testing.T
	tally         *crashTally
	random        *rand.Rand
	cache         string
	start         storagetest.Image
	before, after crashState
	seen          map[string]bool
	// unsynced names the syncs that the disk ignores, if set.
	unsynced func(local.Step) bool
	faults   []error
}

func TestCrashAtEveryStepLeavesTheOldVersionOrTheNew(t *testing.T) {
	t.Log("seed", crashSeed)
	tally, cases := &crashTally{dir: t.TempDir(), forPeer: map[string]crashState{}}, crashCases()
	t.Run("of", func(t *testing.T) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				r := newCrashRun(t, c, tally)
				for step := range r.cutEverywhere() {
					lasting := r.random.IntN(2) == 0
					for range testkit.Scale(1, 2) {
						r.failAt(step, lasting)
						lasting = !lasting
					}
				}
				for _, fault := range r.faults[:min(len(r.faults), 5)] {
					t.Error(fault)
				}
			})
		}
	})
	tally.askPeer(t)
	t.Logf("figure: %d operations, %d storage steps: %d failed runs, %d power cuts, %d different trees, %d of them read by delta-rs",
		len(cases), tally.steps, tally.failures, tally.cuts, tally.trees, len(tally.forPeer))
}

func TestCrashCheckCatchesADroppedSync(t *testing.T) {
	cases := crashCases()
	c := cases[slices.IndexFunc(cases, func(c crashCase) bool { return c.name == "partitioned append" })]
	for _, dropped := range []struct {
		name string
		op   local.Op
		path string
	}{
		{"data file", local.OpSync, "/zone="},
		{"directory of the data file", local.OpSyncDir, "/zone="},
		{"parent of a new directory", local.OpSyncDir, "/kind=k1$"},
		{"commit file", local.OpSync, "/_delta_log/"},
		{"directory of the log", local.OpSyncDir, "/_delta_log$"},
	} {
		t.Run(dropped.name, func(t *testing.T) {
			t.Parallel()
			r := newCrashRun(t, c, &crashTally{dir: t.TempDir(), forPeer: map[string]crashState{}})
			r.unsynced = func(s local.Step) bool { return s.Op == dropped.op && strings.Contains(s.Path+"$", dropped.path) }
			for range 10 { // a name that outlives its content takes a lucky cut
				if r.cutEverywhere(); len(r.faults) > 0 {
					break
				}
			}
			if len(r.faults) == 0 {
				t.Fatal("nothing was noticed")
			}
			t.Log(r.faults[0])
		})
	}
}

func newCrashRun(t *testing.T, c crashCase, tally *crashTally) *crashRun {
	r := &crashRun{crashCase: c, t: t, tally: tally, random: rand.New(rand.NewPCG(crashSeed, 0)), cache: t.TempDir(), seen: map[string]bool{}}
	root := t.TempDir()
	table := r.open(root, nil)
	for _, op := range c.setup {
		testkit.Must(t, op(t.Context(), table))
	}
	r.start, r.before = storagetest.NewDisk(t, root).Cut(0, r.random), r.mustRead(table)
	return r
}

func (r *crashRun) open(root string, beforeStep func(local.Step) error) *Table {
	location := filepath.Join(root, crashTable)
	source, err := OpenSource(r.t.Context(), location, Options{CacheDir: r.cache})
	testkit.Must(r.t, err)
	r.t.Cleanup(func() { _ = source.Close() })
	source.source.Store, err = local.New(location, local.Options{BeforeStep: beforeStep})
	testkit.Must(r.t, err)
	return source.Table("")
}

// begin returns a copy of the table as it is before the operation. Its steps go
// to the hook one at a time, and those that the hook allows go to the disk.
func (r *crashRun) begin(hook func(*storagetest.Disk, local.Step) error) (*Table, *storagetest.Disk) {
	root, err := local.Canonical(r.t.TempDir())
	testkit.Must(r.t, errors.Join(err, r.start.Write(root)))
	disk := storagetest.NewDisk(r.t, root)
	var mu sync.Mutex
	return r.open(root, func(step local.Step) error {
		if !local.Within(root, step.Path) {
			return nil // a sync of a directory above the test's own
		}
		mu.Lock()
		defer mu.Unlock()
		err := hook(disk, step)
		if err == nil && (step.Op == local.OpSync || step.Op == local.OpSyncDir) && (r.unsynced == nil || !r.unsynced(step)) {
			disk.Sync(step.Path)
		}
		return err
	}), disk
}

// cut returns what several power cuts would leave, from the worst to a mere kill.
func (r *crashRun) cut(disk *storagetest.Disk) []storagetest.Image {
	images := []storagetest.Image{disk.Cut(0, r.random), disk.Cut(1, r.random)}
	for range testkit.Scale(1, 10) {
		images = append(images, disk.Cut(0.5, r.random))
	}
	r.tally.add(&r.tally.cuts, len(images))
	return images
}

// cutEverywhere cuts the power before each step and after the last, and returns the number of steps.
func (r *crashRun) cutEverywhere() int {
	var steps []local.Step
	var images [][]storagetest.Image
	table, disk := r.begin(func(disk *storagetest.Disk, step local.Step) error {
		steps, images = append(steps, step), append(images, r.cut(disk))
		return nil
	})
	testkit.Must(r.t, r.op(r.t.Context(), table))
	if r.after = r.mustRead(table); len(steps) == 0 {
		r.t.Fatal("the operation wrote nothing")
	}
	for i, step := range steps {
		r.checkImages(fmt.Sprint("power cut before ", step), images[i], r.before, r.after)
	}
	r.checkImages("power cut after success", r.cut(disk), r.after)
	r.tally.add(&r.tally.steps, len(steps))
	return len(steps)
}

// failAt fails one step of the operation or, if lasting, all from it on. Then
// the disk mends, and the same Table carries on.
func (r *crashRun) failAt(index int, lasting bool) {
	ctx, count, mended, when := r.t.Context(), 0, false, "no failure"
	table, disk := r.begin(func(_ *storagetest.Disk, step local.Step) error {
		if count++; count == index+1 {
			when = fmt.Sprintf("failure of %v (lasting: %v)", step, lasting)
		} else if count <= index || !lasting || mended {
			return nil
		}
		return syscall.EIO
	})
	err := r.op(ctx, table)
	mended, index = true, -1
	r.tally.add(&r.tally.failures, 1)
	allowed := []crashState{r.before}
	if err == nil {
		allowed = []crashState{r.after}
	} else if errors.Is(err, ErrOutcomeUnknown) {
		allowed = append(allowed, r.after)
	} else if !errors.Is(err, syscall.EIO) {
		r.report(when, fmt.Errorf("the error hides its cause: %w", err))
	}
	r.checkImages(when+", then a power cut", r.cut(disk), allowed...)
	state, readErr := r.check(table, allowed)
	if r.report(when, readErr); err != nil && (state == r.before || r.repeatable) {
		r.report(when+", then a retry", r.op(ctx, table))
		r.checkImages(when+", then a retry and a power cut", r.cut(disk), r.after)
	} else if state, err = r.appendNext(table, state); err == nil {
		r.checkImages(when+", then an append and a power cut", r.cut(disk)[:1], state)
	} else {
		r.report(when, err)
	}
}

func (r *crashRun) report(when string, err error) {
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("%s: %w", when, err))
	}
}

// checkImages opens each new tree as a process would after the restart.
func (r *crashRun) checkImages(when string, images []storagetest.Image, allowed ...crashState) {
	for _, image := range images {
		if !r.isNew(fmt.Sprint(crashShape(image, false), allowed)) {
			continue
		}
		r.tally.add(&r.tally.trees, 1)
		root := r.t.TempDir()
		testkit.Must(r.t, image.Write(root))
		table := r.open(root, nil)
		state, err := r.check(table, allowed)
		if err == nil && state.version >= 0 && r.isNew(crashShape(image, testkit.Scale(1, 0) == 1)) {
			err = r.tally.keepForPeer(image, state)
		}
		if err == nil {
			_, err = r.appendNext(table, state)
		}
		r.report(when, errors.Join(err, os.RemoveAll(root)))
	}
}

func (r *crashRun) isNew(key string) bool {
	seen := r.seen[key]
	r.seen[key] = true
	return !seen
}

// crashShape is equal for trees that differ only in their random names, and in
// how far a temporary file was written. With logOnly it ignores all but the log's final files.
func crashShape(image storagetest.Image, logOnly bool) string {
	var lines []string
	for name, file := range image {
		dir, base := filepath.Split(name)
		inLog, temporary := strings.Contains(dir, logDir), strings.HasSuffix(base, ".tmp")
		if !file.IsDir && (!inLog || temporary) {
			base = filepath.Ext(base)
		}
		if !logOnly || inLog && !temporary {
			lines = append(lines, fmt.Sprint(dir, base, file.Torn && !temporary))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// check returns the table's state, provided that it is allowed and that the table is sound.
func (r *crashRun) check(table *Table, allowed []crashState) (crashState, error) {
	state, err := r.read(table)
	if err != nil {
		return state, err
	}
	if !slices.Contains(allowed, state) {
		return state, fmt.Errorf("the table shows %v, and not one of %v", state, allowed)
	}
	if state.version < 0 {
		return state, nil
	}
	ctx := r.t.Context()
	if err := r.verify(table); err != nil {
		return state, err
	}
	if state.version == r.before.version+1 && table.Cached().Properties()["delta.enableChangeDataFeed"] == "true" {
		return state, table.RenderChanges(ctx, new(strings.Builder), state.version, state.version, JSONL, ScanOptions{})
	}
	return state, nil
}

// verify allows one fault. Deletions are not synced, so a power cut may undo some
// of a log cleanup and leave a gap among the expired files. The next cleanup must mend it.
func (r *crashRun) verify(table *Table) error {
	ctx := r.t.Context()
	report, err := table.Verify(ctx, VerifyOptions{Deep: true})
	if gaps := strings.Count(fmt.Sprint(report.Faults), "the log has a gap"); err == nil && r.cleansLog && gaps > 0 && gaps == len(report.Faults) {
		if err = crashCheckpoint(ctx, table); err == nil {
			report, err = table.Verify(ctx, VerifyOptions{Deep: true})
		}
	}
	if err == nil && len(report.Faults) > 0 {
		err = fmt.Errorf("verify finds %v", report.Faults)
	}
	return err
}

// appendNext checks that the table takes one more row, and returns its state then.
func (r *crashRun) appendNext(table *Table, old crashState) (crashState, error) {
	id := 1000 + int(old.version)
	if err := crashLoad(AppendOptions{}, crashRows(id))(r.t.Context(), table); err != nil {
		return old, fmt.Errorf("the next append: %w", err)
	}
	state, err := r.read(table)
	others := slices.DeleteFunc(slices.Collect(strings.Lines(state.rows)), func(row string) bool { return strings.Contains(row, fmt.Sprint(id)) })
	if err == nil && (state.version != old.version+1 || strings.Count(state.rows, fmt.Sprint(id)) != 1 || strings.Join(others, "") != old.rows) {
		err = fmt.Errorf("the next append turns %v into %v", old, state)
	}
	return state, err
}

func (r *crashRun) read(table *Table) (crashState, error) {
	snap, err := table.Latest(r.t.Context())
	if errors.Is(err, ErrNoTable) {
		return crashState{version: -1}, nil
	} else if err != nil {
		return crashState{}, err
	}
	var text strings.Builder
	err = snap.Render(r.t.Context(), &text, JSONL, ScanOptions{})
	return crashState{snap.Version(), strings.Join(slices.Sorted(strings.Lines(text.String())), "")}, err
}

func (r *crashRun) mustRead(table *Table) crashState {
	state, err := r.read(table)
	testkit.Must(r.t, err)
	return state
}

func (c *crashTally) add(counter *int, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*counter += n
}

func (c *crashTally) keepForPeer(image storagetest.Image, state crashState) error {
	c.mu.Lock()
	root := filepath.Join(c.dir, fmt.Sprint(len(c.forPeer)))
	c.forPeer[filepath.Join(root, crashTable)] = state
	c.mu.Unlock()
	return image.Write(root)
}

const crashPeerScript = `
import json, sys
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
for location in sys.argv[1:]:
    table = DeltaTable(location)
    rows = pa.table(QueryBuilder().register("t", table).execute("select * from t").read_all()).to_pylist()
    names = [field.name for field in table.schema().fields]
    lines = sorted(json.dumps({name: row[name] for name in names}, separators=(",", ":")) + "\n" for row in rows)
    print(json.dumps({"Version": table.version(), "Rows": "".join(lines)}))
`

// askPeer checks that delta-rs sees in each kept tree what deltafs saw.
func (c *crashTally) askPeer(t *testing.T) {
	const perCall = 500
	for locations := range slices.Chunk(slices.Sorted(maps.Keys(c.forPeer)), perCall) {
		answers := json.NewDecoder(strings.NewReader(testkit.Python(t, crashPeerScript, locations...)))
		for _, location := range locations {
			var got struct {
				Version int64
				Rows    string
			}
			testkit.Must(t, answers.Decode(&got))
			if want := c.forPeer[location]; want != (crashState{got.Version, got.Rows}) {
				t.Errorf("delta-rs reads %v in %s, and deltafs %v", got, location, want)
			}
		}
	}
}
