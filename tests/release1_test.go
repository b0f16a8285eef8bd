package tests

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func newRelease1Env(t *testing.T) *env {
	t.Helper()
	e := newEnv(t)
	must(t, os.CopyFS(e.dir, os.DirFS("testdata/release1")))
	e.sh("mv tables/* src/")
	return e
}

func TestTablesOfRelease1ReadAndTakeWrites(t *testing.T) {
	t.Parallel()
	e := newRelease1Env(t)
	e.mount()
	e.want(`for want in expected/*; do
			IFS=./ read _ table version _ <<< $want
			diff $want mnt/$table/versions/$version.jsonl
			cat $(find mnt/$table/versions/$version -type f) > /dev/null
			deltafs verify src/$table --deep
			echo $table
		done | xargs`, "features features plain plain types")
	e.want("tail -n +2 mnt/features/changes/2-3.csv | cut -d, -f1-6",
		"2,none,2,4,delete,2", "3,none,3,6,update_preimage,3", "3,three,3,6,update_postimage,3")

	// The record of once, the identity's watermark and the rules still hold.
	e.write("once.csv", "id,city\n1,Oslo\n2,a/b\n3,\n")
	e.sh("cp once.csv mnt/plain/incoming/once/; diff expected/plain.3.jsonl mnt/plain/latest.jsonl")
	e.want(`printf 'n\n20\n' > 20.csv; cp 20.csv mnt/features/incoming/; tail -n 1 mnt/features/latest.csv`, "13,none,20,40")
	e.wantFailure(`printf 'n\n0\n' | deltafs append src/features`, "positive")
}

func TestStateDirectoryOfRelease1IsRecovered(t *testing.T) {
	t.Parallel()
	e := newRelease1Env(t)
	const written = "/srv/tables/drops"
	now, err := filepath.EvalSymlinks(e.src + "/drops")
	must(t, err)
	shelf := func(location string) string {
		sum := sha256.Sum256([]byte(location))
		return fmt.Sprintf("state/tables/%x", sum[:16])
	}
	e.sh(fmt.Sprintf("mv %s %s; sed -i 's|%s|%s|' state/tables/*/location state/mounts/*/*.record", shelf(written), shelf(now), written, now))

	e.mount("--state-dir", "state")
	e.want("cd mnt/drops; ls rejected | xargs; cat latest.csv",
		"landed.csv landed.csv.error lost.csv lost.csv.error refused.csv refused.csv.error waiting.tmp waiting.tmp.error", "id,name", "1,landed")
	for name, phrase := range map[string]string{
		"refused.csv": `value "x"`, "landed.csv": "commit id: ", "lost.csv": "commit id: ", "waiting.tmp": "history.csv",
	} {
		wantPhrases(t, e.sh("cat mnt/drops/rejected/"+name+".error"), phrase)
	}
	e.want(`cd mnt/drops; mv rejected/{landed,lost}.csv incoming/; mv rejected/waiting.tmp incoming/waiting.csv; cat latest.csv rejected/refused.csv`,
		"id,name", "1,landed", "2,lost", "3,waiting", "id,name", "x,refused")
}
