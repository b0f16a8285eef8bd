package tests

import (
	"context"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// whileWriting calls end once a script has written to a file in $in, which it still holds open.
func (e dropEnv) whileWriting(name, script string, end func()) {
	e.t.Helper()
	ctx, stopWriter := context.WithCancel(e.t.Context())
	writer := e.command(ctx, "bash", "-c", script)
	must(e.t, writer.Start())
	e.await("test -s $in/" + name)
	end()
	stopWriter()
	_ = writer.Wait()
}

func TestKilledMountKeepsAllThatWasWritten(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--settle", "1h")
	e.sh(`cp good.csv $in/settling.csv; cp good.csv $in/waiting.tmp; touch $in/empty.csv`)
	e.await(`test $(ls .local/state/deltafs/mounts/*/*.record | wc -l) = 2`)
	e.whileWriting("open.tmp", `exec > $in/open.tmp; echo "$(cat good.csv)"; exec sleep 600`, e.daemon.kill)

	e.mount()
	e.want(`cmp good.csv $rej/open.tmp; grep -l 'cut short' $rej/*`, "mnt/t/rejected/open.tmp.error")
	e.want(`ls $rej`, "open.tmp", "open.tmp.error", "settling.csv", "settling.csv.error", "waiting.tmp", "waiting.tmp.error")
	e.wantTable("0")
	e.sh(`mv $rej/settling.csv $in/`)
	e.wantTable("1", "1,one", "2,two")
	e.want(`ls .local/state/deltafs/mounts | wc -l`, "1")
}

func TestUnmountKeepsWaitingAndOpenFiles(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/f.part`)
	e.whileWriting("open.csv", `cd $in; exec > open.csv; printf 'id\n1\n'; exec sleep 600`, e.daemon.stop)

	e.mount()
	e.want(`cmp good.csv $rej/f.part; ls $rej`, "f.part", "f.part.error", "open.csv", "open.csv.error")
	e.want(`grep -q 'cut short' $rej/open.csv.error; cat $rej/open.csv`, "id", "1")
	e.wantTable("0")
}

func TestTwoMountsShareAStateDirectory(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/.waiting; mkdir other`)
	e.mountAt(e.src+"/t", e.dir+"/other")
	e.wantFailure(`cp bad.csv other/incoming/`)
	e.want(`ls -A $rej; mv $in/.waiting $in/f.csv`, "bad.csv", "bad.csv.error")
	e.wantTable("1", "1,one", "2,two")
	e.want(`stat -c %a .local/state/deltafs/{.,mounts,tables}; cat .local/state/deltafs/format`, "700", "700", "700", "deltafs state 1")
}

// Like NFS, bindfs keeps a deleted file under a hidden name for as long as it is open.
func TestStateDirectoryThatHidesOpenFilesStopsCleanly(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "bindfs")
	needFUSE(t)
	plain := newEnv(t)
	plain.sh(`mkdir disk state; bindfs --no-allow-other disk state > /dev/null 2>&1`)
	t.Cleanup(func() { plain.sh(`fusermount3 -uz state`) })
	e := dropEnvIn(plain, "--state-dir", "state")
	e.sh(`cp good.csv $in/; cp good.csv $in/f.part`)
	e.whileWriting("open.csv", `exec > $in/open.csv; echo id; exec sleep 600`, e.daemon.stop)

	next := e.mount("--state-dir", "state")
	e.want(`ls $rej`, "f.part", "f.part.error", "open.csv", "open.csv.error")
	next.stop()
}
