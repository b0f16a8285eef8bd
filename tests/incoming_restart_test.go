package tests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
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

// Each file holds its id twice, so that half a file would show.
func TestKillsUnderDropsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const rounds, seed = 6, 1
	random := rand.New(rand.NewPCG(seed, 0))
	e := newDropEnv(t)
	e.write("drop.sh", `for ((id = $1; ; id++)); do
			printf 'id,name\n%s,a\n%s,b\n' $id $id > $1.csv
			if ((id % 2)); then dd status=none bs=9 if=$1.csv of=$in/$id.csv; else cp $1.csv $in/$id.tmp && mv $in/$id.tmp $in/$id.csv; fi || exit 0
			echo $id >> acknowledged
		done`)
	e.write("acknowledged", "")
	for round := range rounds {
		before := e.sh(`wc -l < acknowledged`)
		writers := e.command(context.Background(), "bash", "-c", fmt.Sprintf(`for w in 1 2 3; do bash drop.sh ${w}%d0000 & done; wait`, round))
		must(t, writers.Start())
		e.await(`test $(wc -l < acknowledged) -gt ` + before)
		time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
		e.daemon.kill()
		must(t, writers.Wait())
		e.daemon = e.mount()
	}
	kept := strings.Fields(e.sh(`cd $rej; for f in *.error; do test -e $f || continue; echo ${f%%.*}; mv ${f%.error} ../incoming/${f%%.*}.csv; done`))
	rows := strings.Fields(e.sh(`tail -n +2 $in/../latest.csv`))
	slices.Sort(rows)
	if len(slices.Compact(slices.Clone(rows))) != len(rows) {
		t.Errorf("rows are doubled: %v", rows)
	}
	ids := slices.Concat(kept, strings.Fields(e.sh(`cat acknowledged`)))
	for _, row := range rows {
		id, _, _ := strings.Cut(row, ",")
		ids = append(ids, id)
	}
	for _, id := range ids {
		if !slices.Contains(rows, id+",a") || !slices.Contains(rows, id+",b") {
			t.Errorf("file %s is missing or partial (seed %d)", id, seed)
		}
	}
}
