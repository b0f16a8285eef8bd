package tests

import (
	"context"
	"testing"
)

func TestKilledMountKeepsFinishedFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--settle", "1h")
	e.sh(`cp good.csv $in/settling.csv; cp good.csv $in/waiting.tmp; touch $in/empty.csv`)
	e.await(`test $(ls .local/state/deltafs/mounts/*/*.record | wc -l) = 2`)
	ctx, stopWriter := context.WithCancel(context.Background())
	writer := e.command(ctx, "bash", "-c", `exec > $in/open.tmp; echo "$(cat good.csv)"; exec sleep 600`)
	must(t, writer.Start())
	e.await(`test -s $in/open.tmp`)
	e.daemon.kill()
	stopWriter()
	_ = writer.Wait()

	e.mount()
	e.want(`ls $rej`, "settling.csv", "settling.csv.error", "waiting.tmp", "waiting.tmp.error")
	e.wantTable("0")
	e.sh(`mv $rej/settling.csv $in/`)
	e.wantTable("1", "1,one", "2,two")
	e.want(`ls .local/state/deltafs/mounts | wc -l`, "1")
}

func TestUnmountKeepsWaitingFiles(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/f.part`)
	ctx, stopWriter := context.WithCancel(context.Background())
	writer := e.command(ctx, "bash", "-c", `cd $in; exec > open.csv; printf 'id\n1\n'; exec sleep 600`)
	must(t, writer.Start())
	e.await(`test -s $in/open.csv`)
	e.daemon.stop()
	stopWriter()
	_ = writer.Wait()

	e.mount()
	e.want(`cmp good.csv $rej/f.part; ls $rej`, "f.part", "f.part.error")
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
