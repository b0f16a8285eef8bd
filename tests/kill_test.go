package tests

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// promise is what the mount has told a file's writer.
type promise int

const (
	noPromise     promise = iota
	promiseKept           // closed under a temporary name, or seen in rejected/: it is in the table or there
	promiseLoaded         // acknowledged, or seen in the table: it is in the table
)

// killLedger remembers the promises across kills.
type killLedger struct {
	*env
	table                string // in the mount
	lastID, acknowledged atomic.Int64

	mu       sync.Mutex
	promises map[int]promise
	batches  [][]int      // the directories of this round
	rescued  map[int]bool // seen in rejected/; true if the table had it too
}

func TestKilledMountLosesAndDoublesNothing(t *testing.T) {
	const writers, seed = 4, 1
	kills := testkit.Scale(8, 200)
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	e := newEnv(t)
	l := &killLedger{env: e, table: e.mnt + "/t", promises: map[int]promise{}, rescued: map[int]bool{}}
	e.sh(`deltafs create --schema 'id long, name string' src/t && deltafs alter --set delta.autoOptimize.autoCompact=true src/t`)

	d := e.mount()
	for round := range kills {
		before := l.acknowledged.Load()
		var killed atomic.Bool
		var running sync.WaitGroup
		work := func(step func() error) {
			running.Go(func() {
				if err := step(); err != nil && !killed.Load() {
					t.Errorf("before the kill: %v", err)
				}
			})
		}
		for range writers {
			own := rand.New(rand.NewPCG(seed, random.Uint64()))
			work(func() error { return l.dropUntilFailure(own) })
		}
		work(l.retryRejected)
		if round%2 == 0 { // so that a slow machine is not always killed in its first commit
			eventually(t, "a drop is acknowledged", func() bool { return l.acknowledged.Load() > before || t.Failed() })
		}
		// Most rounds are short. A few last until compaction has begun.
		time.Sleep(time.Duration(random.IntN([]int{20, 100, 200, 800}[random.IntN(4)])) * time.Millisecond)
		killed.Store(true)
		d.kill()
		running.Wait()
		d = e.mount()
		if l.check(); t.Failed() {
			return
		}
	}

	must(t, l.retryRejected())
	loaded, rejected := l.check()
	if len(rejected) > 0 {
		t.Errorf("these files stay in rejected/: %v", rejected)
	}
	e.sh(`deltafs verify --deep src/t`)
	var want []string
	for id := range loaded {
		for row := range numberedRows {
			want = append(want, fmt.Sprintf(`[%d,"row%d"]`, id, row))
		}
	}
	if slices.Sort(want); !slices.Equal(testkit.DeltaRows(t, e.src+"/t", -1)[0], want) {
		t.Error("delta-rs reads other rows than the mount shows")
	}
	committed := 0
	for _, inTable := range l.rescued {
		if inTable {
			committed++
		}
	}
	t.Logf("figure: %d kills: %d files begun, %d acknowledged, %d found in rejected/ and retried (%d of them had committed), %d in the table",
		kills, l.lastID.Load(), l.acknowledged.Load(), len(l.rescued), committed, len(loaded))
}

func (l *killLedger) promise(p promise, ids ...int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		l.promises[id] = max(l.promises[id], p)
	}
}

func (l *killLedger) dropUntilFailure(random *rand.Rand) error {
	for {
		id := int(l.lastID.Add(1))
		ids, path := []int{id}, fmt.Sprintf("%s/incoming/%d", l.table, id)
		pause := time.Duration(random.IntN(3)) * time.Millisecond
		var err error
		switch random.IntN(5) {
		case 0, 1:
			err = writeNumbered(path, id, pause)
		case 2:
			err = writeNumbered(fmt.Sprintf("%s/incoming/once/%d", l.table, id), id, pause)
		case 3:
			if err = l.writeWaiting(path+".tmp", id, pause); err == nil {
				err = os.Rename(path+".tmp", path)
			}
		case 4:
			ids = append(ids, int(l.lastID.Add(1)))
			err = l.dropDirectory(path, ids, pause)
		}
		if err != nil {
			return err
		}
		l.promise(promiseLoaded, ids...)
		l.acknowledged.Add(int64(len(ids)))
	}
}

func (l *killLedger) writeWaiting(path string, id int, pause time.Duration) error {
	if err := writeNumbered(path, id, pause); err != nil {
		return err
	}
	l.promise(promiseKept, id)
	time.Sleep(pause)
	return nil
}

func (l *killLedger) dropDirectory(path string, ids []int, pause time.Duration) error {
	l.mu.Lock()
	l.batches = append(l.batches, ids)
	l.mu.Unlock()
	if err := os.Mkdir(path+".tmp", 0o755); err != nil {
		return err
	}
	for _, id := range ids {
		if err := l.writeWaiting(fmt.Sprintf("%s.tmp/%d", path, id), id, pause); err != nil {
			return err
		}
	}
	return os.Rename(path+".tmp", path)
}

// retryRejected moves everything back, whether or not its commit was made.
func (l *killLedger) retryRejected() error {
	entries, err := os.ReadDir(l.table + "/rejected")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasSuffix(name, ".error") {
			final := strings.ReplaceAll(name, ".tmp", "")
			if err := os.Rename(l.table+"/rejected/"+name, l.table+"/incoming/"+final); err != nil {
				return err
			}
		}
	}
	return nil
}

// check holds a fresh mount to every promise, and returns the ids in the table and in rejected/.
func (l *killLedger) check() (loaded, rejected map[int]bool) {
	t := l.t
	eventually(t, "the dead mount's files are recovered", func() bool {
		mounts, _ := os.ReadDir(l.dir + "/.local/state/deltafs/mounts")
		return len(mounts) == 1
	})
	// A file that was open is kept too. As its reason advises, it is not simply moved back.
	l.sh(`for reason in $(grep -rl 'may be cut short' mnt/t/rejected); do rm ${reason%.error}; done`)
	ids, err := readNumbered(l.table + "/latest.csv")
	must(t, err)
	loaded, rejected = make(map[int]bool), l.rejectedIDs()
	for _, id := range ids {
		loaded[id] = true
	}
	for id, p := range l.promises {
		if !loaded[id] && p == promiseLoaded {
			t.Errorf("the committed file %d is lost", id)
		} else if !loaded[id] && !rejected[id] {
			t.Errorf("the finished file %d is neither in the table nor in rejected/", id)
		}
	}
	for _, batch := range l.batches {
		if loaded[batch[0]] != loaded[batch[1]] {
			t.Errorf("the directory of the files %v is committed in part", batch)
		}
	}
	l.batches = nil
	l.promise(promiseLoaded, ids...)
	for id := range rejected {
		l.promise(promiseKept, id)
		l.rescued[id] = loaded[id]
	}
	return loaded, rejected
}

// rejectedIDs checks that each file in rejected/ is whole, is there once, and has a reason.
func (l *killLedger) rejectedIDs() map[int]bool {
	root, found := l.table+"/rejected", make(map[int]bool)
	must(l.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(path, ".error") {
			return err
		}
		if filepath.Dir(path) == root {
			_, err = os.Stat(path + ".error")
		}
		if err != nil || entry.IsDir() {
			return err
		}
		ids, err := readNumbered(path)
		if len(ids) != 1 || found[ids[0]] {
			return errors.Join(fmt.Errorf("%s is empty, or a second copy: %v", path, ids), err)
		}
		found[ids[0]] = true
		return nil
	}))
	return found
}
