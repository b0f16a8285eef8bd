package tests

import (
	"fmt"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// Release 1 escaped in the log what Spark's VACUUM leaves as it is.
func newExposedEnv(t *testing.T) *env {
	t.Helper()
	e := newRelease1Env(t)
	e.sh("rm -r src/*; mv exposed/* src/")
	return e
}

func rowsOf(table string) string { return "deltafs cat " + table + " | tail -n +2 | xargs -d '\n'" }

func TestRepairMovesExposedFilesAndChangesNoRow(t *testing.T) {
	t.Parallel()
	e := newExposedEnv(t)
	e.mount()
	for _, c := range [][2]string{{"plain", "2"}, {"tracked", "3"}} {
		table, count := c[0], c[1]
		e.sh("ln -sfn src/" + table + " t; ln -sfn mnt/" + table + " m; deltafs cat t > before")
		e.wantFailure("deltafs verify t >&2", "=Zürich/part-", "VACUUM", "--repair", "found "+count+" faults")
		e.want("deltafs verify t --repair 2>&1 | head -n 1", "committed version 4; repaired "+count+" files")
		e.want("deltafs verify t --repair --deep; deltafs cat t | diff - before; ls t/_delta_log | tail -n 1", fmt.Sprintf("%020d.json", 4))
		e.want(`grep -c '"dataChange":true' t/_delta_log/*4.json || true`, "0")
		eventually(t, "the repair shows", func() bool { return e.try("test -e m/versions/4").status == 0 })
		e.want("tail -n +2 m/changes/4.csv | wc -l", "0")

		// The files of earlier versions have tombstones in Spark's spelling.
		e.want(`grep -o '"remove":{"path":"[^/]*=\(Zürich\|東京\)' t/_delta_log/*4.json | cut -d= -f2 | LC_ALL=C sort -u`, "Zürich", "東京")
		e.want("deltafs vacuum t; deltafs cat t --version 1 | wc -l", "6")
		e.sh("deltafs checkpoint t; deltafs vacuum t --retain 0 --force; deltafs verify t --deep; deltafs cat t | diff - before")
		e.want("find t/ -name 'part-*' | LC_ALL=C grep -c '[^ -~]' || true", "0")
	}
	// The three live files keep their row ids, and no new one is given out.
	e.want(`grep '"add"' t/_delta_log/*4.json | grep -o '"baseRowId":.,"defaultRowCommitVersion":1,' | cut -c13 | xargs`, "0 2 4")
	e.want("grep -c rowIdHighWaterMark t/_delta_log/*4.json || true", "0")
}

func TestRepairMendsWhatIsLeftOfADamagedTable(t *testing.T) {
	t.Parallel()
	e := newExposedEnv(t)
	e.wantFailure("rm src/plain/part=S*/*; deltafs verify src/plain --repair >&2", "repaired 1 file", "missing")
	e.want(rowsOf(`src/plain --where "part = 'Zürich'"`), "2,Zürich,20")
}

func TestNoOperationAddsAnExposedFileAgain(t *testing.T) {
	t.Parallel()
	e := newExposedEnv(t)
	e.want("cp -r src/tracked t; deltafs verify t --repair; deltafs restore t --version 2; deltafs verify t; "+rowsOf("t"),
		"2,Zürich,20 3,Oslo,30 4,東京,40 5,São Paulo,50")
	e.want("deltafs alter src/plain --set delta.enableRowTracking=true; deltafs verify src/plain; "+rowsOf("src/plain")+" | wc -w", "4")
	// A deletion vector would keep the file.
	e.want(`rm src/tracked/_delta_log/*[23].json; deltafs delete src/tracked --where 'id = 1'
		grep -o '"add":{"path":"[^/]*' src/tracked/_delta_log/*2.json | cut -d= -f2`, "Z~C3~BCrich")
}

func TestDeltaRSChangesAndVacuumsARepairedTable(t *testing.T) {
	t.Parallel()
	e := newExposedEnv(t)
	e.sh("deltafs verify src/plain --repair")
	got := testkit.Python(t, `
import sys, pyarrow as pa
from deltalake import DeltaTable
table = DeltaTable(sys.argv[1])
print(pa.table(table.load_cdf(starting_version=4).read_all()).num_rows)
table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
table.merge(pa.table({"id": [2], "v": [21]}), "s.id = t.id", source_alias="s", target_alias="t").when_matched_update({"v": "s.v"}).execute()
table.delete("id = 5")
print(sorted(DeltaTable(sys.argv[1]).to_pyarrow_table()["v"].to_pylist()))
`, e.src+"/plain")
	wantPhrases(t, got, "0\n[21, 30]")
	e.want("deltafs verify src/plain; deltafs cat src/plain --columns v | sort", "21", "30", "v")
}

func TestRepairOnS3(t *testing.T) {
	onEachServer(t, func(e *env, server testkit.S3) {
		server.Upload(e.t, "testdata/release1/exposed", "tables")
		e.want("deltafs verify $s3/tracked --repair; deltafs vacuum $s3/tracked --retain 0 --force | wc -l; deltafs verify $s3/tracked --deep", "6")
		e.want(rowsOf("$s3/tracked"), "2,Zürich,20 3,Oslo,30 5,São Paulo,50")
	})
}
