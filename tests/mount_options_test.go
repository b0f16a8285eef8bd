package tests

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestMountAllTwice(t *testing.T) {
	needRoot(t, "for mount(8)")
	server := testkit.FakeS3(t)
	e := newS3Env(t, server)
	e.expectBackgroundMount()
	e.sh(`printf 'n\n1\n' | deltafs append $s3/t; mkdir bin
		{ echo '#!/bin/sh'; export -p | sed 's/^declare -x/export/'; echo "exec $(command -v deltafs) \"\$@\""; } > bin/deltafs
		chmod +x bin/deltafs`)
	e.write("fstab", server.URL("tables")+"/ "+e.mnt+" fuse.deltafs lazytime,default_permissions,noexec,s3_endpoint="+server.Endpoint+" 0 0\n")
	// mount(8) clears the environment, so the wrapper brings it back, in a private namespace.
	e.write("script", `mount --bind bin /usr/local/bin
		trap 'umount mnt' EXIT
		mount --fstab fstab -a; mount --fstab fstab -a 2>&1 | grep -o 'already mounted'; mount --fstab fstab -a
		findmnt -no options mnt | tr , '\n' | grep -e default_permissions -e noexec
		cat mnt/t/latest.csv`)
	e.want("unshare --mount bash -e script", "already mounted", "noexec", "default_permissions", "n", "1")
}

func TestMountHelperFollowsMount8(t *testing.T) {
	e := withOneRow(newEnv(t))
	e.expectBackgroundMount()
	e.sh("ln -s $(command -v deltafs) mount.deltafs; mkdir other")
	for line, status := range map[string]string{
		"src mnt -f -o rw": "0", "src mnt -o colour": "1", "src mnt -o remount,ro": "1", "src mnt -N /proc/1/ns/mnt": "1", "missing mnt -n": "32",
	} {
		e.want("./mount.deltafs "+line+" && echo 0 || echo $?; ls mnt", status)
	}
	e.want(`./mount.deltafs src mnt -sn -o 'ro,colour,context="a:b:c:s0:c1,c2"' -t fuse.deltafs; cat mnt/t/latest.csv; test ! -e mnt/t/incoming`, "n", "1")
	e.want("./mount.deltafs src/ mnt; ./mount.deltafs other mnt || echo $?", "32")
}

func TestRsyncAndTheAccessToIncoming(t *testing.T) {
	needRoot(t, "to change owners")
	testkit.Tool(t, "rsync")
	for _, c := range []struct{ pin, flags, access, log string }{
		{"", "-rt", "777:0:0", ""},
		{"", "-a", "700:7:8", "from=0777:0:0"},
		{"source", "-a", "777:0:0", "keeps its pinned access"},
		{"1770::root", "-a", "1770:0:0", "keeps its pinned access"},
		{"770:5:6", "-a", "770:5:6", "keeps its pinned access"},
	} {
		e := withOneRow(newEnv(t))
		e.sh(`chmod 777 src/t; mkdir -m 700 dir; printf 'n\n2\n' > dir/a.csv; chown 7:8 dir`)
		d := e.mount("--allow-other", "--incoming-access="+c.pin)
		e.want("rsync "+c.flags+" dir/ mnt/t/incoming/; stat --cached=never -c %a:%u:%g mnt/t/incoming; tail -n 1 mnt/t/latest.csv", c.access, "2")
		wantPhrases(t, d.log(), c.log)
	}
	e := newEnv(t)
	e.wantFailure("deltafs mount --incoming-access rwx src mnt", "MODE[:USER[:GROUP]]")
	e.wantFailure("deltafs mount --incoming-access 770:no-such-user src mnt", `unknown user, "no-such-user"`)
}

func TestCommandOnAMountPathShowsAtOnce(t *testing.T) {
	e := withOneRow(newUserEnv(t))
	e.mount("--refresh", "1h")
	const look = "; tail -n +2 mnt/t/latest.csv | xargs; readlink mnt/t/at/now; ls mnt/t/versions | wc -l; ls mnt/t/latest | wc -l"
	e.want("true"+look, "1", "../versions/0", "1", "1")
	e.want("deltafs update mnt/t --set n=2 --where true"+look, "2", "../versions/1", "2", "1")
	e.want(`(cd mnt/t; printf 'n\n3\n' | deltafs append .)`+look, "2 3", "../versions/2", "3", "2")
	e.want("deltafs delete src/t --where n=2; sync mnt/t"+look, "3", "../versions/3", "4", "1")
	e.want("mkdir mnt/a mnt/b; ls mnt/a mnt/b > /dev/null; deltafs create mnt/a --schema 'm int'; cat mnt/a/latest.csv", "m")
	e.want("deltafs create mnt/b/c --schema 'k int'; ls mnt/b; cat mnt/b/c/latest.csv", "c", "k")
}

func TestRefusedWriteLogsWhereToWrite(t *testing.T) {
	e := withOneRow(newEnv(t))
	d := e.mount()
	for _, script := range []string{"echo > mnt/t/a.csv", "echo >> mnt/t/latest.csv", "rm mnt/t/schema.json", "mkdir mnt/t/latest/b"} {
		e.wantFailure(script, "Read-only file system")
		wantPhrases(t, d.log(), script[strings.Index(script, "mnt/")+len("mnt/"):])
	}
	wantPhrases(t, d.log(), "files go into a table's incoming/")
}

// stalledDrop starts a drop whose commit the store never answers, so that an unmount has to wait.
func stalledDrop(t *testing.T) (*env, *daemon) {
	proxy := testkit.FakeS3(t).Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh("deltafs create $s3/t --schema 'n long'")
	d := e.mountAt(proxy.URL("tables"), e.mnt)
	e.sh("cat mnt/t/latest.csv")
	proxy.Take()
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if r.Operation == "PUT" {
			return testkit.Stall
		}
		return testkit.NoFault
	})
	drop := e.command(t.Context(), "bash", "-c", `printf 'n\n1\n' | cat > mnt/t/incoming/a.csv`)
	must(t, drop.Start())
	go func() { _ = drop.Wait() }()
	eventually(t, "the commit is under way", func() bool {
		return slices.ContainsFunc(proxy.Take(), func(r testkit.Request) bool { return r.Operation == "PUT" })
	})
	return e, d
}

func TestSecondSignalLeavesNoDeadMount(t *testing.T) {
	e, d := stalledDrop(t)
	eventually(t, "the daemon has ended", func() bool {
		_ = d.cmd.Process.Signal(syscall.SIGINT)
		time.Sleep(50 * time.Millisecond)
		return d.hasExited()
	})
	if d.cmd.ProcessState.Exited() || isMounted(e.mnt) {
		t.Errorf("the daemon ended with %v, still mounted %v", d.cmd.ProcessState, isMounted(e.mnt))
	}
}

// The manual warns of these two, so it must change if they do.
func TestDuckDBAndPyarrowIgnoreARefusal(t *testing.T) {
	python := testkit.PythonPath(t)
	e := withOneRow(newEnv(t))
	e.mount()
	e.write("drop.py", `
import duckdb, pyarrow, pyarrow.csv
duckdb.sql("copy (select 'x' as n) to 'mnt/t/incoming/a.csv'")
pyarrow.csv.write_csv(pyarrow.table({"n": ["x"]}), "mnt/t/incoming/b.csv")`)
	e.want(python+" drop.py; ls mnt/t/rejected | xargs", "a.csv a.csv.error b.csv b.csv.error")
}
