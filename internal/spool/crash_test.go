package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

// In these tests each file holds one row, which is a capital letter and its small
// one, so that a cut file can be told. A commit is durable and atomic, as the
// tests of engine show of a real table.

// crashCases are what users do before the power fails.
var crashCases = map[string]func(*crashRun){
	"drops": func(r *crashRun) {
		r.load("a", "Aa")
		r.load("b", "Bb")
		r.in.dropCommitted()
	},
	"direct drop": func(r *crashRun) {
		r.load("a", "Aa")
		h := r.open("b", "Bb")
		r.must(h.Flush(os.Getpid()))
		h.Release()
		r.wantCommits("Aa", "Bb")
	},
	"directory": func(r *crashRun) {
		r.load("a", "Aa")
		r.must(r.loadDir("Bb", "Cc"))
		r.promise("Bb", "Cc")
		r.in.dropCommitted()
	},
	"temporary file in a directory": func(r *crashRun) {
		dir := r.mkdir(r.in.root, ".d")
		r.write(dir, "a", "Aa")
		r.write(dir, "b.tmp", "Bb")
		r.must(r.in.root.Rename(".d", r.in.root, "d", false, 0))
		r.must(dir.Rename("b.tmp", dir, "b", false, 0))
		r.promise("Aa", "Bb")
	},
	"rejection and retry": func(r *crashRun) {
		r.load("a", "Aa")
		r.refuse = &engine.RejectedError{}
		testkit.WantError(r, r.drop("b", "Bb"), syscall.EBADMSG)
		r.promise("Bb")
		r.must(r.retry("b"))
	},
	"rejection and retry of a directory": func(r *crashRun) {
		r.refuse = &engine.RejectedError{}
		testkit.WantError(r, r.loadDir("Aa", "Bb"), syscall.EBADMSG)
		r.promise("Aa", "Bb")
		r.refuse = &engine.RejectedError{}
		testkit.WantError(r, r.retry("d"), syscall.EBADMSG)
		r.must(r.retry("d"))
	},
	"lost reply, and the name used again": func(r *crashRun) {
		r.loseReply = true
		testkit.WantError(r, r.drop("a", "Aa"), syscall.EIO)
		r.must(r.in.Discard("a"))
		r.refuse = &engine.RejectedError{}
		testkit.WantError(r, r.drop("a", "Bb"), syscall.EBADMSG)
		r.promise("Bb")
	},
	"lost reply and retry of a directory": func(r *crashRun) {
		r.loseReply = true
		testkit.WantError(r, r.loadDir("Aa", "Bb"), syscall.EIO)
		r.must(r.retry("d"))
	},
	"settling": func(r *crashRun) {
		r.load("a", "Aa")
		r.spool.opts.Settle = time.Hour
		r.write(r.in.root, "b", "Bb")
		r.promise("Bb")
		r.must(r.in.root.Rename("b", r.in.root, "c", false, 0))
	},
	"settling file replaced": func(r *crashRun) {
		r.spool.opts.Settle = time.Hour
		r.load("a", "Aa")
		r.write(r.in.root, "b", "Bb")
		r.must(r.in.root.Remove("b"))
		r.load("b", "Bb")
	},
	"fsync, then the last close": func(r *crashRun) {
		r.load("a", "Aa")
		h := r.open("b", "Bb")
		r.must(h.Sync())
		r.promise("Bb")
		r.must(h.Flush(os.Getpid()))
		h.Release()
	},
	"unmount": func(r *crashRun) {
		r.write(r.in.root, ".a", "Aa")
		defer r.open("b", "Bb").Release()
		r.must(r.spool.Close())
		r.promise("Aa", "Bb")
	},
	"recovery of a file": func(r *crashRun) {
		r.load("a", "Aa")
		r.table.after = kill
		r.remountAfter(func() { _ = r.drop("b", "Bb") })
	},
	"recovery of a directory": func(r *crashRun) {
		r.table.after = kill
		r.remountAfter(func() { _ = r.loadDir("Aa", "Bb") })
		r.promise("Aa", "Bb")
	},
}

// crashRun runs a case, and cuts the power before each of its steps.
type crashRun struct {
	fixture
	disk         *storagetest.Disk
	random       *rand.Rand
	unsynced     func(path string) bool // the syncs that the disk ignores, if set
	acknowledged []string               // the rows that were acknowledged, or reported as kept
	// For the next commit:
	refuse    error
	loseReply bool

	steps, syncs int
	cuts         map[string]powerCut // the different ones
	ended        atomic.Bool         // the model takes one step at a time, but an unmount commits all logs at once
}

// powerCut is what is left, and what had been promised.
type powerCut struct {
	when         string
	image        storagetest.Image
	commits, ids []string
	acknowledged []string
}

func newCrashRun(t *testing.T, unsynced func(string) bool) *crashRun {
	root := t.TempDir()
	r := &crashRun{
		fixture: fixture{T: t, state: filepath.Join(root, "state"), table: &listTable{}},
		disk:    storagetest.NewDisk(t, root), random: rand.New(rand.NewPCG(1, 0)), unsynced: unsynced,
		cuts: map[string]powerCut{},
	}
	r.mount()
	return r
}

func (r *crashRun) mount() {
	r.table.before = func() (err error) {
		err, r.refuse = r.refuse, nil
		return err
	}
	r.table.after = func() error {
		if r.ended.Load() {
			return nil
		}
		if r.cut("after a commit"); r.loseReply {
			r.loseReply = false
			return engine.ErrOutcomeUnknown
		}
		return nil
	}
	var err error
	r.spool, err = Open(r.state, Options{
		Limit: 1000, Linger: time.Hour, Flush: time.Hour, Logger: slog.New(slog.DiscardHandler), disk: disk{r.beforeStep},
	})
	r.must(err)
	r.in = r.spool.Inbox("/tables/t", r.table)
}

func (r *crashRun) beforeStep(step local.Step) {
	if r.ended.Load() {
		return
	}
	r.steps++
	r.cut(fmt.Sprint("before ", step))
	switch step.Op {
	case local.OpRename:
		r.disk.Rename(step.Path, step.To)
	case local.OpSync:
		if r.syncs++; r.unsynced == nil || !r.unsynced(step.Path) {
			r.disk.Sync(step.Path)
		}
	}
}

func (r *crashRun) cut(when string) {
	chances := append([]float64{0, 1}, slices.Repeat([]float64{0.3, 0.5, 0.8}, testkit.Scale(2, 30))...)
	for _, chance := range chances {
		c := powerCut{when, r.disk.Cut(chance, r.random), slices.Clone(r.table.commits), slices.Clone(r.table.ids), slices.Clone(r.acknowledged)}
		key := fmt.Sprint(c.commits, c.acknowledged)
		for _, name := range slices.Sorted(maps.Keys(c.image)) {
			content := c.image[name].Content
			if last, _ := parseRecord(content); strings.HasSuffix(name, recordSuffix) {
				content, _ = json.Marshal(last)
			} else if c.image[name].Torn && len(content) > 0 {
				content = []byte("torn")
			}
			key += fmt.Sprintf("\n%s %q", name, content)
		}
		if _, seen := r.cuts[key]; !seen {
			r.cuts[key] = c
		}
	}
}

func (r *crashRun) promise(rows ...string) {
	r.acknowledged = append(r.acknowledged, rows...)
	r.cut("after an answer")
}

func (r *crashRun) load(name, row string) {
	r.must(r.drop(name, row))
	r.promise(row)
}

// open writes a file under its final name, and leaves it open.
func (r *crashRun) open(name, row string) *Handle {
	_, h, err := r.in.root.Create(name, Attr{}, os.Getpid(), os.O_WRONLY)
	r.must(err)
	r.must(h.WriteAt(os.Getpid(), []byte(row), 0))
	return h
}

func (r *crashRun) mkdir(parent *Node, name string) *Node {
	dir, err := parent.Mkdir(name, Attr{})
	r.must(err)
	return dir
}

func (r *crashRun) loadDir(first, second string) error {
	dir := r.mkdir(r.in.root, ".d")
	r.write(dir, "a", first)
	r.write(r.mkdir(dir, "sub"), "b", second)
	return r.in.root.Rename(".d", r.in.root, "d", false, 0)
}

// kill stops the work of remountAfter where it stands.
func kill() error {
	runtime.Goexit()
	return nil
}

func (r *crashRun) remountAfter(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	<-done
	r.must(r.spool.alive.Close())
	r.mount()
}

// run returns the first fault that a power cut in a case brings about.
func (r *crashRun) run(work func(*crashRun)) error { return r.runChecked(work, powerCut.check) }

func (r *crashRun) runChecked(work func(*crashRun), check func(c powerCut, root string) error) error {
	work(r)
	r.cut("at the end")
	r.ended.Store(true)
	scratch, err := os.MkdirTemp("/dev/shm", "") // the syncs of a real disk would take most of the time
	if err != nil {
		scratch = r.TempDir()
	}
	defer os.RemoveAll(scratch)
	for _, key := range slices.Sorted(maps.Keys(r.cuts)) {
		c := r.cuts[key]
		if err := errors.Join(check(c, scratch), os.RemoveAll(filepath.Join(scratch, "state"))); err != nil {
			return fmt.Errorf("power cut %s: %w\n%s", c.when, err, key)
		}
	}
	return nil
}

// check restarts the machine, and moves back all of rejected/ that is whole.
func (c powerCut) check(root string) error {
	if err := c.image.Write(root); err != nil {
		return err
	}
	s, err := Open(filepath.Join(root, "state"), Options{Limit: 1000, Linger: time.Hour, Logger: slog.New(slog.DiscardHandler), boot: "later"})
	if err != nil {
		return err
	}
	defer s.Close()
	if mounts, _ := os.ReadDir(s.state.path("mounts")); len(mounts) != 1 {
		return errors.New("recovery did not finish")
	}
	table := &listTable{commits: c.commits, ids: c.ids}
	in := s.Inbox("/tables/t", table)
	entries, _ := os.ReadDir(in.RejectedPath(""))
	for i, entry := range entries {
		if name := entry.Name(); !isReason(name) {
			if err := followAdvice(in, name, fmt.Sprint(i)); err != nil {
				return fmt.Errorf("rejected/%s: %w", name, err)
			}
		}
	}
	for _, row := range crashRows {
		if n := strings.Count(strings.Join(table.commits, ""), row); n > 1 {
			return fmt.Errorf("%s is doubled: %q", row, table.commits)
		} else if n == 0 && slices.Contains(c.acknowledged, row) {
			return fmt.Errorf("%s is lost: %q", row, table.commits)
		}
	}
	return nil
}

var crashRows = []string{"Aa", "Bb", "Cc"}

func followAdvice(in *Inbox, name, newName string) error {
	reason, err := os.ReadFile(in.RejectedPath(name + reasonSuffix))
	if err != nil {
		return err
	}
	whole := true
	err = filepath.WalkDir(in.RejectedPath(name), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(file)
			whole = whole && slices.Contains(crashRows, string(content))
		}
		return err
	})
	if !whole && !strings.Contains(string(reason), "may be cut short") {
		return fmt.Errorf("it is cut short, and its reason is: %s", reason)
	} else if err != nil || !whole {
		return err
	}
	err = in.root.Retry(name, newName, false, Attr{}, 0)
	for _, d := range slices.Collect(in.root.drops()) {
		if d.state == pending { // under a temporary name
			err = errors.Join(err, d.node.parent.Rename(d.node.name, in.root, newName+"-"+d.id, false, 0))
		}
	}
	return err
}

func TestPowerCutAtEveryStepLosesAndDoublesNothing(t *testing.T) {
	var steps, trees int
	for name, work := range crashCases {
		t.Run(name, func(t *testing.T) {
			r := newCrashRun(t, nil)
			r.must(r.run(work))
			steps, trees = steps+r.steps, trees+len(r.cuts)
		})
	}
	t.Logf("figure: %d cases, %d steps, %d different trees", len(crashCases), steps, trees)
}

func TestPowerCutCheckCatchesADroppedSync(t *testing.T) {
	for _, dropped := range []struct{ path, inCase, fault string }{
		{`\.record$`, "drops", "doubled"},
		{`\.record$`, "directory", "doubled"},
		{`/mounts/\d+$`, "directory", "doubled"},
		{`/mounts/\d+/\d+$`, "settling", "cut short"},
		{`/mounts$`, "fsync, then the last close", "lost"},
		{`/state$`, "settling", "lost"},
		{`/attempts$`, "recovery of a file", "doubled"},
		{`/format.tmp$`, "drops", "its format"},
	} {
		t.Run(dropped.inCase, func(t *testing.T) {
			r := newCrashRun(t, regexp.MustCompile(dropped.path).MatchString)
			if err := r.run(crashCases[dropped.inCase]); err == nil || !strings.Contains(err.Error(), dropped.fault) {
				t.Errorf("without the sync of %s: got %v, want %q", dropped.path, err, dropped.fault)
			}
		})
	}
}

func TestDropsAfterTheFirstSyncNothingInTheStateDirectory(t *testing.T) {
	r := newCrashRun(t, nil)
	r.load("a", "Aa")
	r.syncs = 0
	r.load("b", "Bb")
	h := r.open("c", "Cc")
	defer h.Release()
	r.must(h.Flush(os.Getpid()))
	if r.wantCommits("Aa", "Bb", "Cc"); r.syncs > 0 {
		t.Errorf("they made %d syncs", r.syncs)
	}
}
