//go:build spark

package spark

import (
	"path/filepath"
	"testing"
)

func TestConvertedOutputOfSparkSurvivesItsVacuum(t *testing.T) {
	s, dir := newSession(t), filepath.Join(t.TempDir(), "rows")
	s.sql("CREATE TABLE to_convert USING parquet PARTITIONED BY (city) LOCATION " + stringLiteral(dir) +
		" AS SELECT id, timestamp'2020-01-01 10:00:00.123456Z' AS at, city" +
		" FROM VALUES (1, 'Zürich'), (2, NULL), (4, 'a b'), (8, '東京:*'), (16, 'Zürich') AS t(id, city)")
	s.sql("DROP TABLE to_convert")
	deltafs(t, "convert", dir)
	ageFiles(t, dir)
	s.sql("VACUUM " + tableName(dir))
	deltafs(t, "verify", dir, "--deep")
	s.wantValue("SELECT sum(id) FROM "+tableName(dir)+" WHERE at = timestamp'2020-01-01 10:00:00.123456Z'", "31")
	s.sql("DELETE FROM " + tableName(dir) + " WHERE id = 1")
	deltafs(t, "delete", dir, "--where", "id = 8")
	s.wantValue("SELECT sum(id) FROM "+tableName(dir)+" WHERE city IS NOT NULL", "20")
}
