package write

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
)

func TestCreateNamesWhatOccupiesTheDirectory(t *testing.T) {
	for file, want := range map[string]string{
		"day=1/0.parquet":       `such as "day=1/0.parquet"`,
		"a/b/_delta_log/0.json": `holds the table "a/b"`,
	} {
		dir := t.TempDir()
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o777))
		testkit.Must(t, os.WriteFile(filepath.Join(dir, file), nil, 0o666))
		err := definition.Create(t.Context(), tabletest.Open(t, dir), definition.Table{Schema: testkit.Schema(t, "id long")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", file, err)
		}
	}
}
