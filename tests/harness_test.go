package tests

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

const (
	patience = testkit.Patience
	nobody   = 65534
)

// binary is the deltafs under test. It has the race detector if the tests do.
var binary string

func TestMain(m *testing.M) {
	testkit.WithBinary(func(path string) {
		binary = path
		m.Run()
	})
}

// env is a scratch directory in which commands run. It holds src/ for tables
// and mnt/ to mount them on, and is the commands' HOME.
type env struct {
	t             *testing.T
	dir, src, mnt string
	vars          []string
	user          *syscall.Credential
}

func newEnv(t *testing.T) *env {
	t.Helper()
	dir, err := os.MkdirTemp("", "deltafs-test-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	e := &env{t: t, dir: dir, src: filepath.Join(dir, "src"), mnt: filepath.Join(dir, "mnt")}
	e.vars = []string{
		"HOME=" + dir, "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"TZ=UTC", "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Mkdir(e.src, 0o755))
	must(t, os.Mkdir(e.mnt, 0o755))
	return e
}

// newUserEnv returns an env whose commands run as an ordinary user.
func newUserEnv(t *testing.T) *env {
	t.Helper()
	e := newEnv(t)
	if os.Getuid() != 0 {
		return e
	}
	if info, err := os.Stat("/dev/fuse"); err != nil || info.Mode()&0o006 != 0o006 {
		testkit.Skip(t, "needs a /dev/fuse that ordinary users may open")
	}
	e.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, dir := range []string{e.dir, e.src, e.mnt} {
		must(t, os.Chown(dir, nobody, nobody))
	}
	return e
}

// in returns the same env for a subtest.
func (e *env) in(t *testing.T) *env {
	sub := *e
	sub.t, sub.vars = t, slices.Clip(e.vars)
	return &sub
}

func needRoot(t *testing.T, why string) {
	t.Helper()
	if os.Getuid() != 0 {
		testkit.Skip(t, "needs root, %s", why)
	}
}

var must, eventually = testkit.Must, testkit.Eventually

// command prepares a program to run in the env, in a process group that ctx ends.
func (e *env) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = e.dir, e.vars
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: e.user}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// outcome is how a script ended.
type outcome struct {
	stdout, stderr string
	status         int
}

// try runs a bash script, which stops at its first failure.
func (e *env) try(script string) outcome {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := e.command(ctx, "bash", "-e", "-c", script)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		e.t.Fatalf("%s\ndid not finish: %v\n%s%s", script, err, &stdout, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// sh runs a script that must succeed, and returns its output without the last newline.
func (e *env) sh(script string) string {
	e.t.Helper()
	o := e.try(script)
	if o.status != 0 {
		e.t.Fatalf("%s\nexit status %d\n%s%s", script, o.status, o.stdout, o.stderr)
	}
	return strings.TrimSuffix(o.stdout, "\n")
}

// want runs a script that must print the given lines.
func (e *env) want(script string, lines ...string) {
	e.t.Helper()
	if got, want := e.sh(script), strings.Join(lines, "\n"); got != want {
		e.t.Fatalf("%s\ngot:\n%s\nwant:\n%s", script, got, want)
	}
}

// wantFailure runs a script that must fail, with each of the phrases in its messages.
func (e *env) wantFailure(script string, phrases ...string) {
	e.t.Helper()
	o := e.try(script)
	if o.status == 0 {
		e.t.Fatalf("%s\nsucceeded:\n%s%s", script, o.stdout, o.stderr)
	}
	wantPhrases(e.t, o.stderr, phrases...)
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("no %q in:\n%s", phrase, text)
		}
	}
}

// write makes a file in the env's directory.
func (e *env) write(name, content string) {
	e.t.Helper()
	path := filepath.Join(e.dir, name)
	must(e.t, os.WriteFile(path, []byte(content), 0o644))
	if e.user != nil {
		must(e.t, os.Chown(path, nobody, nobody))
	}
}
