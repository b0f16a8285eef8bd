package tests

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// withOneRow puts a table with the row "1" in src/t.
func withOneRow(e *env) *env {
	e.sh(`printf 'n\n1\n' | deltafs append src/t`)
	return e
}

// expectBackgroundMount ends, after the test, a mount whose daemon is not the test's child.
func (e *env) expectBackgroundMount() {
	needFUSE(e.t)
	e.t.Cleanup(func() { _ = exec.Command("fusermount3", "-u", "-z", "-q", e.mnt).Run() })
}

func TestSignalsUnmountEvenWhileBusy(t *testing.T) {
	e := withOneRow(newUserEnv(t))
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		d := e.mount()
		holder := e.command(t.Context(), "bash", "-c", "cd mnt/t/latest; exec 3<../latest.csv; touch ~/holding; exec sleep 100")
		must(t, holder.Start())
		eventually(t, "a process holds the mount", func() bool { return os.Remove(filepath.Join(e.dir, "holding")) == nil })
		if status := d.signal(sig); status != 0 || isMounted(e.mnt) {
			t.Errorf("%v: exit status %d, still mounted %v", sig, status, isMounted(e.mnt))
		}
		must(t, holder.Process.Kill())
		_ = holder.Wait()
	}
}

func TestMountClearsADeadMount(t *testing.T) {
	for _, e := range []*env{newEnv(t), newUserEnv(t)} {
		withOneRow(e).mount().kill()
		e.wantFailure("ls mnt/t", "not connected")
		d := e.mount()
		e.want("cat mnt/t/latest.csv", "n", "1")
		d.stop()
	}
}

// A daemon that is killed with a request to its own mount under way can never exit.
func TestKillJustAfterMountingEndsTheDaemon(t *testing.T) {
	e := newEnv(t)
	e.expectBackgroundMount()
	e.sh(`for n in $(seq 40); do
		deltafs mount --read-only src mnt &
		until [[ $(< /proc/self/mountinfo) = *" $PWD/mnt "* ]]; do kill -0 $!; done
		kill -KILL $!; wait $! || true
		deltafs unmount mnt
	done`)
}

func TestDaemonReturnsWhenReady(t *testing.T) {
	e := withOneRow(newUserEnv(t))
	e.expectBackgroundMount()
	e.wantFailure("deltafs mount --daemon missing mnt", "missing")
	e.want("echo $(deltafs mount --daemon src mnt 2>&1); cat mnt/t/latest.csv; deltafs cat mnt/t", "", "n", "1", "n", "1")
	e.want("df --output=fstype,size mnt | awk 'NR == 2 { print $1, ($2 > 0) }'", "fuse.deltafs 1")
	e.want("deltafs unmount mnt; ls mnt")
	e.wantFailure("deltafs unmount mnt", "mnt")
}

func TestFstab(t *testing.T) {
	needRoot(t, "for mount(8)")
	e := withOneRow(newEnv(t))
	e.expectBackgroundMount()
	e.write("fstab", e.src+" "+e.mnt+" fuse.deltafs ro,nofail,x-systemd.automount,cache_size=1M,state_dir="+e.dir+"/state 0 0\n")
	// mount(8) clears the environment, so the helper must be where it looks, in a private namespace.
	script := `mount --bind $(dirname $(command -v deltafs)) /usr/local/bin
		mount --fstab fstab mnt; cat mnt/t/latest.csv; test ! -e mnt/t/incoming; umount mnt
		mount -t fuse.deltafs -o readonly src mnt 2>&1 | grep -o 'did you mean.*'`
	e.write("script", script)
	e.want("unshare --mount bash -e script", "n", "1", "did you mean read-only?")
}

func TestSystemdIsToldOfReadiness(t *testing.T) {
	e := withOneRow(newEnv(t))
	socket := filepath.Join(e.dir, "notify")
	conn, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer conn.Close()
	e.vars = append(e.vars, "NOTIFY_SOCKET="+socket)
	e.mount()
	must(t, conn.SetReadDeadline(time.Now().Add(patience)))
	message := make([]byte, 100)
	n, _, err := conn.ReadFrom(message)
	if err != nil || !strings.Contains(string(message[:n]), "READY=1") {
		t.Errorf("got %q, %v", message[:n], err)
	}
}
