package tests

import (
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

// daemon is a deltafs process that serves a mount.
type daemon struct {
	t          *testing.T
	cmd        *exec.Cmd
	mountpoint string
	logPath    string
	exited     chan struct{}
}

func needFUSE(t *testing.T) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		testkit.Skip(t, "needs FUSE: %v", err)
	}
	_ = device.Close()
	testkit.Tool(t, "fusermount3")
}

// mount serves src/ at mnt/ until the test ends.
func (e *env) mount(flags ...string) *daemon {
	e.t.Helper()
	return e.mountAt(e.src, e.mnt, flags...)
}

func (e *env) mountAt(source, mountpoint string, flags ...string) *daemon {
	e.t.Helper()
	return e.serve(mountpoint, slices.Concat([]string{"mount"}, flags, []string{source, mountpoint})...)
}

// serve starts deltafs, and waits until it answers at mountpoint.
func (e *env) serve(mountpoint string, args ...string) *daemon {
	e.t.Helper()
	needFUSE(e.t)
	log, err := os.CreateTemp(e.dir, ".log-")
	must(e.t, err)
	defer log.Close()
	d := &daemon{e.t, e.command(context.Background(), binary, args...), mountpoint, log.Name(), make(chan struct{})}
	d.cmd.Stdout, d.cmd.Stderr = log, log
	must(e.t, d.cmd.Start())
	go func() {
		_ = d.cmd.Wait()
		close(d.exited)
	}()
	e.t.Cleanup(d.cleanUp)
	eventually(e.t, "the mount is ready", func() bool {
		if d.hasExited() {
			e.t.Fatalf("deltafs %s ended", strings.Join(args, " "))
		}
		// A dead mount is listed too, but does not answer. Once it is cleared, the bare directory does.
		return isMounted(mountpoint) && e.try("stat -f "+mountpoint).status == 0 && isMounted(mountpoint)
	})
	return d
}

func isMounted(mountpoint string) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return strings.Contains(string(mounts), " "+filepath.Clean(mountpoint)+" ")
}

func (d *daemon) hasExited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// log returns what the daemon has printed.
func (d *daemon) log() string {
	text, _ := os.ReadFile(d.logPath)
	return string(text)
}

// signal sends a signal, and returns the daemon's exit status once it has ended.
func (d *daemon) signal(sig syscall.Signal) int {
	d.t.Helper()
	_ = d.cmd.Process.Signal(sig)
	select {
	case <-d.exited:
	case <-time.After(patience):
		d.t.Errorf("the daemon outlived %v", sig)
		_ = d.cmd.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-d.exited
	}
	return d.cmd.ProcessState.ExitCode()
}

// stop unmounts cleanly.
func (d *daemon) stop() {
	d.t.Helper()
	if status := d.signal(syscall.SIGTERM); status != 0 || isMounted(d.mountpoint) {
		d.t.Errorf("after SIGTERM: exit status %d, still mounted %v", status, isMounted(d.mountpoint))
	}
}

// kill leaves a dead mount behind.
func (d *daemon) kill() { d.signal(syscall.SIGKILL) }

func (d *daemon) cleanUp() {
	if !d.hasExited() {
		d.stop()
	}
	if isMounted(d.mountpoint) {
		_ = exec.Command("fusermount3", "-u", "-z", d.mountpoint).Run()
	}
	log := d.log()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		d.t.Error("the daemon had a fault of its own")
	}
	if d.t.Failed() {
		d.t.Logf("the daemon's log ends:\n%s", log[max(0, len(log)-8000):])
	}
}
