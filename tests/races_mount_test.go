package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestTwoMountsTheCommandAndDeltaRsAppendAtOnce(t *testing.T) {
	t.Parallel()
	peer, e := startDeltaRS(t), newEnv(t)
	e.sh(`mkdir mnt2; deltafs create src/t --schema '` + modelColumns + `'`)
	e.mount()
	e.mountAt(e.src, filepath.Join(e.dir, "mnt2"), "--state-dir", "state2", "--cache-dir", "cache2")
	table := filepath.Join(e.src, "t")
	must(t, peer.load(table))

	// File n holds the one row (n). The command and delta-rs are slow to start or to commit, so they get fewer.
	files := testkit.Scale(300, 1000)
	slow := testkit.Scale(20, files/4)
	script := func(first, end int, write string) func() {
		return func() {
			for ; first < end; first += 20 { // in short runs, since each has a time limit
				o := e.try(fmt.Sprintf(`for n in $(seq %d %d); do echo "{\"id\":$n}" > $n.jsonl; %s; done`, first, min(first+20, end)-1, write))
				if o.status != 0 {
					t.Errorf("%s: %s", write, o.stderr)
					return
				}
			}
		}
	}
	together(
		script(0, files/2-slow, `cp $n.jsonl mnt/t/incoming/`),
		script(files/2-slow, files-2*slow, `cp $n.jsonl mnt2/t/incoming/.$n; mv mnt2/t/incoming/.$n mnt2/t/incoming/$n.jsonl`),
		script(files-2*slow, files-slow, `deltafs append src/t $n.jsonl`),
		func() {
			for n := files - slow; n < files; {
				// delta-rs gives up after some lost races. Then the file is not there, and goes again.
				if err := peer.operate(table, modelOp{Kind: "append", Rows: []modelRow{{ID: int64(n)}}}); err == nil {
					n++
				} else if !lostARace(err) {
					t.Errorf("delta-rs: %v", err)
					return
				}
			}
		},
	)

	want, got := make([]modelRow, files), []modelRow(nil)
	for n := range want {
		want[n].ID = int64(n)
	}
	must(t, peer.ask("rows", table, int64(files), nil, &got))
	must(t, compareRows(got, want))
	for _, mount := range []string{"mnt", "mnt2"} {
		eventually(t, mount+" shows the last commit", func() bool {
			target, _ := os.Readlink(filepath.Join(e.dir, mount, "t/at/now"))
			return filepath.Base(target) == fmt.Sprint(files)
		})
		e.want(fmt.Sprintf(`tail -n +2 %s/t/latest.csv | cut -d, -f1 | sort -n | diff - <(seq 0 %d); ls %[1]s/t/rejected`, mount, files-1))
	}
	e.sh(`deltafs verify --deep src/t`)
}
