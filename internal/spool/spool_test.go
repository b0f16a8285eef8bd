package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/testkit"
)

// listTable is a Table whose commits are the contents of their files.
type listTable struct {
	mu      sync.Mutex
	commits []string
	ids     []string
	// before and after run around a commit, and can fail it.
	before, after func() error
}

func (l *listTable) Version(context.Context) int64              { return 0 }
func (l *listTable) HasColumn(name string) bool                 { return name == "day" }
func (l *listTable) HasRows(context.Context, engine.Input) bool { return true }

func (l *listTable) Describe(context.Context) (lines.Table, error) {
	return lines.NewTable([]string{"id", "day"}, nil), nil
}

func (l *listTable) Append(_ context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.before != nil {
		if err := l.before(); err != nil {
			return engine.Result{}, err
		}
	}
	var content []byte
	for _, in := range inputs {
		data, _ := io.ReadAll(io.NewSectionReader(in.Data, 0, in.Size))
		content = append(content, data...)
	}
	l.commits, l.ids = append(l.commits, string(content)), append(l.ids, opts.CommitID)
	if l.after != nil {
		return engine.Result{}, l.after()
	}
	return engine.Result{Committed: true}, nil
}

func (l *listTable) FindCommit(_ context.Context, id string, _ int64) (int64, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.ids, id)
	return int64(i), i >= 0, nil
}

func (l *listTable) SettleCommit(ctx context.Context, id string, since int64) (int64, bool, error) {
	return l.FindCommit(ctx, id, since)
}

// fixture is an open spool with one inbox.
type fixture struct {
	*testing.T
	state string
	spool *Spool
	in    *Inbox
	table *listTable
}

func newFixture(t *testing.T, state string, table *listTable) fixture {
	t.Helper()
	s, err := Open(state, Options{Limit: 1000, Linger: time.Hour, Flush: time.Hour, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return fixture{t, state, s, s.Inbox("/tables/t", table), table}
}

func (f fixture) must(err error) {
	f.Helper()
	testkit.Must(f, err)
}

// write makes a file as a caller that cannot be inspected, so its name must be hidden.
func (f fixture) write(dir *Node, name, content string) {
	f.Helper()
	_, h, err := dir.Create(name, Attr{}, 0, os.O_WRONLY)
	f.must(err)
	f.must(h.WriteAt(0, []byte(content), 0))
	f.must(h.Flush(0))
	h.Release()
}

func (f fixture) drop(name, content string) error {
	f.Helper()
	f.write(f.in.root, ".tmp", content)
	return f.in.root.Rename(".tmp", f.in.root, name, false, 0)
}

func (f fixture) retry(rejected string) error {
	return f.in.root.Retry(rejected, filepath.Base(rejected), false, Attr{}, 0)
}

func (f fixture) wantCommits(want ...string) {
	f.Helper()
	if !slices.Equal(f.table.commits, want) {
		f.Fatalf("commits are %q, want %q", f.table.commits, want)
	}
}

func (f fixture) wantRejected(want ...string) {
	f.Helper()
	entries, _ := os.ReadDir(f.in.RejectedPath(""))
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		f.Fatalf("rejected/ holds %q, want %q", got, want)
	}
}

func (f fixture) wantReason(name string, phrases ...string) {
	f.Helper()
	reason, err := os.ReadFile(f.in.RejectedPath(name + reasonSuffix))
	f.must(err)
	for _, phrase := range phrases {
		if !strings.Contains(string(reason), phrase) {
			f.Fatalf("no %q in:\n%s", phrase, reason)
		}
	}
}

// crashImage copies the state directory as a kill would leave it.
func (f fixture) crashImage() string {
	image := filepath.Join(f.TempDir(), "state")
	f.must(os.CopyFS(image, os.DirFS(f.state)))
	return image
}

func TestLostReplyIsSettledByTheRetry(t *testing.T) {
	lost := func() error { return engine.ErrOutcomeUnknown }
	for name, table := range map[string]*listTable{"landed": {after: lost}, "did not land": {before: lost}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, t.TempDir(), table)
			testkit.WantError(f, f.drop("f", "rows"), syscall.EIO)
			f.wantReason("f", "unknown", "commit id: ")
			testkit.WantError(f, f.drop("other", "x"), syscall.EIO)
			table.before, table.after = nil, nil
			table.commits = slices.DeleteFunc(table.commits, func(c string) bool { return c == "x" })

			// The id stays with the file under any name.
			f.must(f.in.root.Retry("f", ".held", false, Attr{}, 0))
			f.must(f.in.root.Rename(".held", f.in.root, "g", false, 0))
			f.wantCommits("rows")
			f.wantRejected("other", "other.error")
		})
	}
}

func TestCrashAroundACommitNeitherLosesNorDoubles(t *testing.T) {
	for _, landed := range []bool{false, true} {
		for _, isDir := range []bool{false, true} {
			t.Run(fmt.Sprintf("landed=%v,dir=%v", landed, isDir), func(t *testing.T) {
				f := newFixture(t, t.TempDir(), &listTable{})
				var image string
				f.table.before = func() error { image = f.crashImage(); return nil }
				if isDir {
					dir, err := f.in.root.Mkdir(".d", Attr{})
					f.must(err)
					f.write(dir, "a\xff", "ro")
					f.write(dir, "b", "ws")
					f.must(f.in.root.Rename(".d", f.in.root, "f", false, 0))
				} else {
					f.must(f.drop("f", "rows"))
				}
				newFixture(t, f.crashImage(), f.table).wantRejected() // once acknowledged, it is gone

				table := &listTable{}
				if landed {
					table.commits, table.ids = f.table.commits, f.table.ids
				}
				after := newFixture(t, image, table)
				after.wantRejected("f", "f.error")
				after.wantReason("f", "unknown", f.table.ids[0])
				after.must(after.retry("f"))
				after.wantCommits("rows")
				after.wantRejected()
			})
		}
	}
}

func TestFilesOfADirectoryRetriedOneByOne(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{before: func() error { return engine.ErrOutcomeUnknown }})
	dir, err := f.in.root.Mkdir(".d", Attr{})
	f.must(err)
	f.write(dir, "a", "a")
	f.write(dir, "b", "b")
	testkit.WantError(f, f.in.root.Rename(".d", f.in.root, "d", false, 0), syscall.EIO)
	f.table.before = nil
	f.must(f.retry("d/a"))
	f.must(f.retry("d/b"))
	f.wantCommits("a", "b")
}

func TestFileReopenedAtACrashIsMarkedAsCutShort(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{})
	f.write(f.in.root, ".tmp", "first")
	newFixture(t, f.crashImage(), f.table).wantRejected(".tmp", ".tmp.error")
	h, err := f.in.root.children[".tmp"].Open(0, os.O_WRONLY)
	f.must(err)
	defer h.Release()
	f.must(h.WriteAt(0, []byte("half"), 5))
	newFixture(t, f.crashImage(), f.table).wantReason(".tmp", "may be cut short")
}

func TestFailuresKeepTheFile(t *testing.T) {
	for want, fail := range map[syscall.Errno]func() error{
		syscall.EBADMSG: func() error { return &engine.RejectedError{Detail: "no"} },
		syscall.ENOSPC:  func() error { return &os.PathError{Op: "write", Path: "x", Err: syscall.ENOSPC} },
		syscall.EIO:     func() error { panic("a fault") },
	} {
		f := newFixture(t, t.TempDir(), &listTable{before: fail})
		testkit.WantError(f, f.drop("f", "rows"), want)
		f.wantRejected("f", "f.error")
		f.table.before = nil
		f.must(f.retry("f"))
		f.wantCommits("rows")
	}
}

func TestFileThatCannotBeRejectedWaits(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{before: func() error { return errors.New("down") }})
	f.must(os.WriteFile(f.in.files.dir, nil, 0o600))
	testkit.WantError(f, f.drop("f", "rows"), syscall.EIO)
	f.table.before = nil
	f.must(f.in.root.Rename("f", f.in.root, "g", false, 0))
	f.wantCommits("rows")
}

func TestRejectedFilesCountAgainstTheLimit(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{before: func() error { return errors.New("down") }})
	big := strings.Repeat("x", 500)
	testkit.WantError(f, f.drop("f", big), syscall.EIO)
	_, h, err := f.in.root.Create(".g", Attr{}, 0, os.O_WRONLY)
	f.must(err)
	f.must(h.WriteAt(0, []byte("x"), 0))
	testkit.WantError(f, h.WriteAt(0, []byte(big), 1), syscall.ENOSPC)
	testkit.WantError(f, h.Flush(0), syscall.ENOSPC)
	h.Release()
	f.must(f.in.Discard("f"))
	f.table.before = nil
	for range 3 {
		f.must(f.drop("g", big))
	}
	f.wantCommits(big, big, big)
}

func TestOpenFileOfAnUninspectedWriterCannotBeRenamedIn(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{})
	_, h, err := f.in.root.Create(".f", Attr{}, 0, os.O_WRONLY)
	f.must(err)
	f.must(h.WriteAt(0, []byte("rows"), 0))
	testkit.WantError(f, f.in.root.Rename(".f", f.in.root, "f", false, 0), syscall.EBUSY)

	// The rename overtakes the RELEASE of a close that has returned.
	f.must(h.Flush(0))
	time.AfterFunc(2*releaseLag, h.Release)
	f.must(f.in.root.Rename(".f", f.in.root, "f", false, 0))
	f.wantCommits("rows")
}

func TestSecondOverwriteIsRefusedHoweverSlowlyItArrives(t *testing.T) {
	f := newFixture(t, t.TempDir(), &listTable{})
	dir := f.in.root.children["overwrite"]
	rename := func(name string) error { return dir.Rename(".tmp", dir, name, false, 0) }
	endLinger := func() { f.in.lastOverwrite.until = time.Now() }
	f.write(dir, ".tmp", "a")
	f.must(rename("a"))
	f.write(dir, ".tmp", "b")
	endLinger()
	testkit.WantError(f, rename("b"), syscall.EPERM)
	endLinger()
	f.write(dir, ".tmp", "c")
	f.must(rename("c"))
	f.wantCommits("a", "c")
}

func TestLiveMountIsLeftAlone(t *testing.T) {
	first := newFixture(t, t.TempDir(), &listTable{})
	first.write(first.in.root, ".f", "rows")
	second := newFixture(t, first.state, first.table)
	second.wantRejected()
	first.must(first.spool.Close())
	second.wantRejected(".f", ".f.error")
}

func TestUnknownFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "format"), []byte("deltafs state 2\n"), 0o600))
	testkit.WantMessage(t, testkit.ErrOf(Open(dir, Options{})), "deltafs state 2")
}

// testdata/format1 was left by a mount that was killed, with one file in each state.
func TestStateOfFormat1Opens(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	testkit.Must(t, os.CopyFS(state, os.DirFS("testdata/format1")))
	f := newFixture(t, state, &listTable{ids: strings.Fields(readFile(t, "testdata/format1.commits"))})
	f.wantRejected("committing.csv", "committing.csv.error", "lost.csv", "lost.csv.error", "waiting.tmp", "waiting.tmp.error")
	f.must(f.retry("committing.csv"))
	f.must(f.retry("lost.csv"))
	f.must(f.in.root.Retry("waiting.tmp", "waiting.csv", false, Attr{}, 0))
	f.wantCommits("id\n2\n")
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(t, err)
	return string(content)
}
