//go:build spark

package spark

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// wantValue runs a query for one value.
func (s *session) wantValue(query, want string) {
	s.t.Helper()
	if got := s.sql(query)[0][0]; got == nil {
		s.t.Fatalf("%s: got null, want %s", query, want)
	} else if *got != want {
		s.t.Fatalf("%s: got %s, want %s", query, *got, want)
	}
}

func TestRepairedTablesOfRelease1SurviveVacuum(t *testing.T) {
	for _, name := range []string{"plain", "tracked"} {
		t.Run(name, func(t *testing.T) {
			s, dir := newSession(t), t.TempDir()
			testkit.Must(t, os.CopyFS(dir, os.DirFS("../testdata/release1/exposed/"+name)))
			table, before := tableName(dir), deltafs(t, "cat", dir)
			deltafs(t, "verify", dir, "--repair")
			ageFiles(t, dir)
			s.sql("VACUUM " + table)
			deltafs(t, "verify", dir, "--deep")
			s.wantValue("SELECT sum(id * v) FROM "+table, "380")
			s.wantValue("SELECT sum(id * v) FROM "+table+" VERSION AS OF 3", "380")
			s.wantValue("SELECT count(*) FROM table_changes('"+table+"', 4)", "0")
			if name == "tracked" {
				s.wantValue("SELECT string(sort_array(collect_list(_metadata.row_id))) FROM "+table, "[1, 2, 4]")
			}

			s.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false")
			s.sql("VACUUM " + table + " LITE RETAIN 0 HOURS")
			s.sql("VACUUM " + table + " RETAIN 0 HOURS")
			if after := deltafs(t, "cat", dir); after != before {
				t.Fatalf("got %q, want %q", after, before)
			}
		})
	}
}

func TestVacuumMatchesThePathOfEveryCharacter(t *testing.T) {
	s, dir := newSession(t), t.TempDir()
	var rows strings.Builder
	rows.WriteString("größe,n\n")
	characters := "\x01\t\n\x1f !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f\u0085\u00a0üe\u0301\u2000\u2028\u3000東\ufffd😀"
	for _, r := range characters {
		value := `"a` + strings.ReplaceAll(string(r), `"`, `""`) + `b"`
		rows.WriteString(value + ",1\n" + value + ",2\n")
	}
	input := filepath.Join(t.TempDir(), "rows.csv")
	testkit.Must(t, os.WriteFile(input, []byte(rows.String()), 0o666))
	deltafs(t, "create", dir, "--schema", "`größe` string, n int", "--partition-by", "größe", "--property", "delta.enableDeletionVectors=true")
	deltafs(t, "append", dir, input)
	deltafs(t, "delete", dir, "--where", "n = 1")
	ageFiles(t, dir)
	if doomed := s.sql("VACUUM " + tableName(dir) + " DRY RUN"); len(doomed) > 0 {
		t.Fatalf("VACUUM would delete %d files, such as %s", len(doomed), *doomed[0][0])
	}
}

func TestSparkReadsOurCheckpointAfterItsOwn(t *testing.T) {
	s, dir := newSession(t), t.TempDir()
	table := tableName(dir)
	s.sql("CREATE TABLE " + table + " (d date, x double) USING delta TBLPROPERTIES (delta.checkpointInterval = 1, delta.checkpoint.writeStatsAsStruct = true)")
	s.sql("INSERT INTO " + table + " VALUES (date'2020-01-01', 1)")
	input := filepath.Join(t.TempDir(), "rows.csv")
	testkit.Must(t, os.WriteFile(input, []byte("d,x\n0001-01-01,0.0\n"), 0o666))
	deltafs(t, "append", dir, input)
	s.sql("SET spark.sql.parquet.datetimeRebaseModeInRead = EXCEPTION")
	s.wantValue("SELECT min(add.stats_parsed.minValues.d) FROM parquet."+quoteName(dir+"/_delta_log/00000000000000000002.checkpoint.parquet"), "0001-01-01")
	s.wantValue("SELECT min(x) FROM "+table, "0.0")
	if _, err := os.Stat(dir + "/_delta_log/._last_checkpoint.crc"); err == nil {
		t.Error("Hadoop's checksum of the old _last_checkpoint remains")
	}
}
