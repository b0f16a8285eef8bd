//go:build spark

package spark

import "testing"

func TestSparkReadsACreatedTable(t *testing.T) {
	s, dir := newSession(t), t.TempDir()
	deltafs(t, "create", dir, "--schema", "id long")
	s.sql("INSERT INTO " + tableName(dir) + " VALUES (7)")
	ageFiles(t, dir)
	if got := deltafs(t, "cat", dir); got != "id\n7\n" {
		t.Fatalf("got %q", got)
	}
}
