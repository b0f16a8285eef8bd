package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// logCases are what loggers do before the power fails. Their rows are as in
// crashCases, and a line with a NUL is a bad one.
var logCases = map[string]func(*crashRun){
	"fsync and flush": func(r *crashRun) {
		h := r.openLog("f")
		r.log(h, "1,Aa\n", "Aa")
		r.must(r.spool.FlushLines())
		r.add(h, "2,Bb\n")
		r.must(r.spool.FlushLines())
		r.log(h, "3,Cc\n", "Bb", "Cc")
	},
	"flush within a line": func(r *crashRun) {
		h := r.openLog("f")
		r.log(h, "1,Aa\n2,B", "Aa")
		r.must(r.spool.FlushLines())
		r.log(h, "b\n", "Bb")
	},
	"bad lines": func(r *crashRun) {
		h := r.openLog("f")
		r.log(h, "1,Aa\n\x00,Bb\n", "Aa", "Bb")
		r.must(r.spool.FlushLines())
		r.log(h, "\x00,Cc\n", "Cc")
		r.must(r.spool.FlushLines())
	},
	"lost reply": func(r *crashRun) {
		r.log(r.openLog("f"), "1,Aa\n", "Aa")
		r.loseReply = true
		testkit.WantError(r, r.spool.FlushLines(), syscall.EIO)
		r.must(r.spool.FlushLines())
		r.wantCommits("id,day\n1,Aa\n")
	},
	"new header, and rotation": func(r *crashRun) {
		h := r.openLog("f")
		r.log(h, "day,id\nAa,1\n", "Aa")
		r.must(r.linesDir().Rename("f", r.linesDir(), "f.1", false, 0))
		r.log(r.openLog("f"), "Bb,2\n", "Bb")
		r.must(r.linesDir().Remove("f.1"))
	},
	"unmount while the store is away": func(r *crashRun) {
		r.add(r.openLog("f"), "1,Aa\n")
		r.refuse = errors.New("away")
		r.must(r.spool.Close())
		r.promise("Aa")
	},
}

func (f fixture) linesDir() *Node {
	dir, err := f.in.root.Lookup("lines")
	f.must(err)
	return dir
}

func (f fixture) openLog(name string) *Handle {
	_, h, err := f.linesDir().Create(name, Attr{}, 0, os.O_WRONLY|os.O_APPEND)
	f.must(err)
	return h
}

func (f fixture) add(h *Handle, text string) { f.must(h.WriteAt(0, []byte(text), 0)) }

// log writes and syncs, which promises the rows.
func (r *crashRun) log(h *Handle, text string, rows ...string) {
	r.add(h, text)
	r.must(h.Sync())
	r.promise(rows...)
}

// checkLines restarts the machine, and mounts and unmounts.
func (c powerCut) checkLines(root string) error {
	if err := c.image.Write(root); err != nil {
		return err
	}
	table := &listTable{commits: c.commits, ids: c.ids}
	s, err := Open(filepath.Join(root, "state"), Options{
		Limit: 1000, Logger: slog.New(slog.DiscardHandler), boot: "later", Table: func(string) Table { return table },
	})
	if err != nil {
		return err
	}
	if err := s.Close(); err != nil {
		return err
	}
	if left, _ := os.ReadDir(s.state.path(segmentsDir)); len(left) > 0 {
		return fmt.Errorf("recovery left %v", left)
	}
	committed := strings.Join(table.commits, "")
	if rest := regexp.MustCompile(`(?m)^(id,day|day,id|\d,(Aa|Bb|Cc)|(Aa|Bb),\d)\n`).ReplaceAllString(committed, ""); rest != "" {
		return fmt.Errorf("a cut line committed: %q", committed)
	}
	if regexp.MustCompile(`id,day\n[A-Z]`).MatchString(committed) {
		return fmt.Errorf("a line lost its header: %q", committed)
	}
	rejected, _ := os.ReadFile(s.state.tableDir("/tables/t").rejected("f"))
	second, _ := os.ReadFile(s.state.tableDir("/tables/t").rejected("f.1")) // if the first has a torn header
	all := committed + string(rejected) + string(second)
	for _, row := range crashRows {
		n := strings.Count(all, row+"\n") + strings.Count(all, row+",")
		if n > 1 {
			return fmt.Errorf("%s is doubled: %q", row, all)
		} else if n == 0 && strings.Contains(strings.Join(c.acknowledged, ""), row) {
			return fmt.Errorf("%s is lost: %q", row, all)
		}
	}
	return nil
}

func runLogCase(t *testing.T, name string, unsynced func(string) bool) error {
	r := newCrashRun(t, unsynced)
	t.Cleanup(func() { _ = r.spool.Close() })
	return r.runChecked(logCases[name], powerCut.checkLines)
}

func TestPowerCutLosesNoSyncedLineAndDoublesNone(t *testing.T) {
	for name := range logCases {
		t.Run(name, func(t *testing.T) {
			if err := runLogCase(t, name, nil); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestPowerCutCheckOfLinesCatchesADroppedSync(t *testing.T) {
	for _, dropped := range []struct{ path, inCase, fault string }{
		{`/lines/[-0-9a-f]+$`, "fsync and flush", "lost"},
		{`/lines$`, "lost reply", "lost"},
		{`/rejected/f$`, "bad lines", "lost"},
	} {
		err := runLogCase(t, dropped.inCase, regexp.MustCompile(dropped.path).MatchString)
		if err == nil || !strings.Contains(err.Error(), dropped.fault) && !strings.Contains(err.Error(), "doubled") {
			t.Errorf("without the sync of %s: got %v, want %q", dropped.path, err, dropped.fault)
		}
	}
}

func TestALogTakesOnlyTheSpaceOfItsUncommittedLines(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{})
	h, line := f.openLog("f"), "1,"+strings.Repeat("x", 597)+"\n"
	for range 3 {
		f.add(h, line)
		testkit.WantError(f, h.WriteAt(0, []byte(line), 0), syscall.ENOSPC)
		f.must(f.spool.FlushLines())
	}
	f.wantCommits("id,day\n"+line, "id,day\n"+line, "id,day\n"+line)
	if left, _ := os.ReadDir(f.spool.state.path(segmentsDir)); len(left) > 0 || h.drop.node.Attr().Size != 1800 {
		t.Errorf("the state directory holds %v, and the size is %d", left, h.drop.node.Attr().Size)
	}
}

func TestLinesWaitForAMountOfTheirTable(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{before: func() error { return engine.ErrOutcomeUnknown }})
	f.add(f.openLog("f"), "1,a\n")
	f.must(f.spool.Close())
	f.table.before = nil
	for _, table := range []Table{nil, f.table, f.table} {
		s, err := Open(f.state, Options{Limit: 1000, Logger: f.spool.opts.Logger, Table: func(string) Table { return table }})
		f.must(err)
		f.must(s.Close())
	}
	f.wantCommits("id,day\n1,a\n")
}

// lateTable does not answer its first commit, which arrives just before the next one.
type lateTable struct {
	*listTable
	sent   bool
	arrive func()
}

func (l *lateTable) Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	if !l.sent {
		l.sent, l.arrive = true, sync.OnceFunc(func() { _, _ = l.listTable.Append(context.Background(), inputs, opts) })
		return engine.Result{}, engine.ErrOutcomeUnknown
	}
	l.arrive()
	return l.listTable.Append(ctx, inputs, opts)
}

func (l *lateTable) SettleCommit(ctx context.Context, id string, since int64) (int64, bool, error) {
	l.arrive()
	return l.FindCommit(ctx, id, since)
}

func TestACommitThatArrivesLateDoublesNoLine(t *testing.T) {
	for _, remount := range []bool{false, true} {
		f := newFixture(t, t.TempDir(), &listTable{})
		late := &lateTable{listTable: f.table}
		f.in.table = late
		if f.add(f.openLog("f"), "1,a\n"); remount {
			f.must(f.spool.Close())
			s, err := Open(f.state, Options{Limit: 1000, Logger: f.spool.opts.Logger, Table: func(string) Table { return late }})
			f.must(err)
			f.must(s.Close())
		} else {
			testkit.WantError(f, f.spool.FlushLines(), syscall.EIO)
			f.must(f.spool.FlushLines())
		}
		f.wantCommits("id,day\n1,a\n")
	}
}
