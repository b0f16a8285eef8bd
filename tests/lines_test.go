package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

func newLogEnv(t *testing.T) *env {
	e := newEnv(t)
	e.sh(`deltafs create --schema 'id long not null, note string' src/t`)
	return e
}

// wantIDs checks, with delta-rs, that a table has the rows from 0 to n-1 with a note.
func wantIDs(t *testing.T, table string, n int, note string) {
	t.Helper()
	var want []string
	for id := range n {
		want = append(want, fmt.Sprintf(`[%d,%q]`, id, note))
	}
	if slices.Sort(want); !slices.Equal(testkit.DeltaRows(t, table, -1)[0], want) {
		t.Errorf("%s has other rows than those written", table)
	}
}

func TestLinesTakesPythonsRotatingLogHandler(t *testing.T) {
	e := newLogEnv(t)
	d := e.mount("--flush", "100ms")
	e.write("log.py", `import json, logging, logging.handlers
logging.raiseExceptions = True
for name, first in ("csv.log", 0), ("json.log", 300):
    log = logging.getLogger(name)
    log.addHandler(logging.handlers.RotatingFileHandler("mnt/t/incoming/lines/" + name, maxBytes=1500, backupCount=2))
    for i in range(first, first + 300):
        log.warning(json.dumps({"id": i, "note": "a,\nb"}) if first else f'{i},"a,\nb"')
`)
	e.want(testkit.PythonPath(t)+` log.py 2>&1; cd mnt/t/incoming/lines; echo *.log*`, "csv.log csv.log.1 csv.log.2 json.log json.log.1 json.log.2")
	eventually(t, "the lines commit", func() bool { return e.sh(`wc -l < mnt/t/latest.jsonl`) == "600" })
	d.stop()
	wantIDs(t, e.src+"/t", 600, "a,\nb")
	e.want(`find .local/state/deltafs/lines -type f`)
}

func TestLinesFromAShell(t *testing.T) {
	e := newLogEnv(t)
	d := e.mount("--flush", "1h")
	const in = `log=mnt/t/incoming/lines/app.csv; `
	e.want(in+`echo note,id >> $log; echo a,1 >> $log; echo b,lots >> $log; printf c, >> $log; sync mnt; cat mnt/t/latest.csv
		echo 3 >> $log; echo d, >> $log; stat -c %s $log; sync mnt; cat mnt/t/rejected/app.csv`,
		"id,note", "1,a", "26", "note,id", "b,lots", "d,")
	wantPhrases(t, e.sh(`cat mnt/t/rejected/app.csv.error`), `"b,lots": column "id"`, `"d,": column "id"`)
	e.wantFailure(in+`cat $log`, "not permitted")
	e.wantFailure(in+`echo x | dd of=$log conv=notrunc`, "not permitted")
	e.wantFailure(in+`mv $log mnt/t/incoming/`, "not permitted")
	// The header outlives the file and the mount, and a killed writer's half line joins no other.
	e.sh(in + `echo e,5 > $log; rm $log; deltafs unmount mnt`)
	e.want(`deltafs cat src/t | sort`, "1,a", "3,c", "5,e", "id,note")
	eventually(t, "the mount ends", d.hasExited)
	d = e.mount("--flush", "1h")
	e.try(in + `exec 3>> $log; printf half >&3; kill -9 $$`)
	e.sh(`until grep -q half mnt/t/rejected/app.csv; do sync mnt; done`)
	e.sh(in + `echo f,6 >> $log; printf g,7 >> $log
		echo '{"id": 8, "size": 2}' > mnt/t/incoming/lines/merge-schema/new; sync mnt/t/incoming/lines/merge-schema/new`)
	d.stop()
	e.want(`deltafs cat src/t | sort`, "1,a,", "3,c,", "5,e,", "6,f,", "8,,2", "id,note,size")
	e.want(`tail -n 1 .local/state/deltafs/tables/*/rejected/app.csv`, "g,7")
}

func TestLinesCreateATableAndOutnumberTheFaultsOfARefusal(t *testing.T) {
	e := newEnv(t)
	e.sh(`mkdir src/t`)
	e.mount("--flush", "1h")
	e.want(`exec 3> mnt/t/incoming/lines/log; printf 'id,note\n0,x\n' >&3; sync mnt
		seq 5000 | sed 's/.*/&,x\nlots,y/' >&3; sync mnt; wc -l < mnt/t/rejected/log`, "5001")
	wantIDs(t, e.src+"/t", 5001, "x")
	e.want(`cd mnt/t/incoming/lines; printf '%s\n' '{"id": "a"}' '{"id": -1}' '{"size": 1}' '{"id": -' >> j
		mkdir note=y; echo '{"id": -2}' > note=y/j; cd ~; sync mnt
		sort mnt/t/rejected/j; grep -e - mnt/t/latest.csv | sort`, `{"id": "a"}`, `{"id": -`, `{"size": 1}`, "-1,", "-2,y")
}

func TestKilledMountLosesNoSyncedLineAndDoublesNone(t *testing.T) {
	const seed = 1
	kills := testkit.Scale(6, 100)
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	e := newLogEnv(t)
	name := e.mnt + "/t/incoming/lines/app.log"
	var next int
	var synced []int
	var syncs atomic.Int64
	// Every 50th line is bad, and a line may be split between two writes.
	logUntilFailure := func(random *rand.Rand) error {
		for {
			file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
			for n := random.IntN(100); n >= 0 && err == nil; n-- {
				var ids []int
				var text []byte
				for range 1 + random.IntN(5) {
					ids, next = append(ids, next), next+1
					if text = fmt.Appendf(text, "%d,row", next-1); next%50 == 0 {
						text = append(text, ",bad"...)
					}
					text = append(text, '\n')
				}
				cut := random.IntN(len(text))
				for _, part := range [][]byte{text[:cut], text[cut:]} {
					if err == nil {
						_, err = file.Write(part)
					}
					if err == nil {
						err = file.Sync()
					}
				}
				if err == nil {
					synced = append(synced, ids...)
					syncs.Add(1)
				}
			}
			if file.Close(); err == nil && random.IntN(2) == 0 {
				err = os.Rename(name, name+".1")
			}
			if err != nil {
				return err
			}
		}
	}
	for round := range kills {
		d := e.mount("--flush", "10ms")
		var killed atomic.Bool
		var logger sync.WaitGroup
		before, own := syncs.Load(), rand.New(rand.NewPCG(seed, random.Uint64()))
		logger.Go(func() {
			if err := logUntilFailure(own); !killed.Load() {
				t.Errorf("before the kill: %v", err)
			}
		})
		if round%2 == 0 { // the others may be killed in their recovery
			eventually(t, "a line is synced", func() bool { return syncs.Load() > before || t.Failed() })
		}
		time.Sleep(time.Duration(random.IntN([]int{20, 100, 400}[random.IntN(3)])) * time.Millisecond)
		killed.Store(true)
		d.kill()
		logger.Wait()
	}
	e.mount().stop()

	seen := map[int]int{}
	count := func(id string) {
		n, err := strconv.Atoi(id)
		must(t, err)
		if seen[n]++; seen[n] > 1 {
			t.Errorf("line %d is doubled", n)
		}
	}
	rows := testkit.DeltaRows(t, e.src+"/t", -1)[0]
	for _, row := range rows {
		id, whole := strings.CutSuffix(row[1:], `,"row"]`)
		if count(id); !whole {
			t.Errorf("a cut line committed: %s", row)
		}
	}
	for line := range strings.Lines(e.sh(`cat .local/state/deltafs/tables/*/rejected/app.log 2> /dev/null || true; echo`)) {
		if id, bad := strings.CutSuffix(line, ",row,bad\n"); bad {
			count(id)
		}
	}
	for _, id := range synced {
		if seen[id] == 0 {
			t.Errorf("line %d is lost", id)
		}
	}
	e.want(`find .local/state/deltafs/lines -type f`)
	t.Logf("figure: %d kills of a logger's mount: %d lines begun, %d synced, %d in the table", kills, next, len(synced), len(rows))
}
