package procs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/testkit"
)

var must = testkit.Must

func newSearch(t *testing.T) (Search, *os.File) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "f"))
	must(t, err)
	var st unix.Stat_t
	must(t, unix.Fstat(int(file.Fd()), &st))
	return Search{File: File{st.Dev, st.Ino}, Known: []int{os.Getpid()}, Since: Now()}, file
}

func wantHold(t *testing.T, s Search, want Hold, when string) {
	t.Helper()
	if got := s.Run(); got != want {
		t.Fatalf("%s: got hold %d, want %d", when, got, want)
	}
}

func TestSearchFindsAChildThatInherited(t *testing.T) {
	s, file := newSearch(t)
	wantHold(t, s, Held, "open")
	child := exec.Command("sleep", "60")
	child.Stdout = file
	must(t, child.Start())
	must(t, file.Close())
	wantHold(t, s, Held, "inherited")
	s.Since.at = s.Since.at.Add(-wrapAge)
	s.Since.newest = Now().newest
	wantHold(t, s, Held, "inherited, and pids have gone round")
	must(t, child.Process.Kill())
	_ = child.Wait()

	reader, err := os.Open(file.Name())
	must(t, err)
	defer reader.Close()
	wantHold(t, s, Free, "only read")
	s.Known = []int{0}
	wantHold(t, s, Unknown, "pid 0")
}

func TestSearchFindsAMapping(t *testing.T) {
	s, file := newSearch(t)
	s.Mappings = true
	must(t, file.Truncate(10))
	mapping, err := unix.Mmap(int(file.Fd()), 0, 10, unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	must(t, file.Close())
	wantHold(t, s, Held, "mapped")
	must(t, unix.Munmap(mapping))
	wantHold(t, s, Free, "unmapped")
}

func TestInspect(t *testing.T) {
	for script, want := range map[string]Fate{"exit 0": Exited, "exit 3": Failed, "kill -9 $$": Killed} {
		child := exec.Command("sh", "-c", script)
		must(t, child.Start())
		must(t, unix.Waitid(unix.P_PID, child.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
		if _, got := Inspect(child.Process.Pid); got != want {
			t.Errorf("%s: got fate %d, want %d", script, got, want)
		}
		_ = child.Wait()
	}
	if process, fate := Inspect(unix.Gettid()); process != os.Getpid() || fate != Running {
		t.Errorf("this thread: got process %d and fate %d", process, fate)
	}
	if !Inspectable(os.Getpid()) || Inspectable(0) || Doomed(os.Getpid()) {
		t.Error("this process must be inspectable and not doomed, and pid 0 not inspectable")
	}
}

func TestNothingIsKnownWithoutDescriptors(t *testing.T) {
	s, file := newSearch(t)
	defer file.Close()
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	defer func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	if _, fate := Inspect(os.Getpid()); fate != Undetermined {
		t.Errorf("got fate %d", fate)
	}
	wantHold(t, s, Unknown, "a known process")
	s.Known = nil
	wantHold(t, s, Unknown, "other processes")
}

func TestStatusIsReadPastManyGroups(t *testing.T) {
	if os.Getuid() != 0 {
		testkit.Skip(t, "needs root, to give a process groups")
	}
	var user syscall.Credential
	for group := range uint32(1000) {
		user.Groups = append(user.Groups, 1_000_000_000+group)
	}
	child := exec.Command("sleep", "60")
	child.SysProcAttr = &syscall.SysProcAttr{Credential: &user}
	must(t, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	if exiting(child.Process.Pid) {
		t.Error("a running process is taken for an exiting one")
	}
}

func TestCommandNameCannotForgeAFate(t *testing.T) {
	stat := "7 (a) Z 1 1 1 0 0 4 ) S 1 1 1 0 0 0" + strings.Repeat(" 9", 43)
	if got := parseFate([]byte(stat)); got != Running {
		t.Errorf("got fate %d", got)
	}
}
