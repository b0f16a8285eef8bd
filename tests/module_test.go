package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestAnotherModuleOpensScansAndAppendsThroughEngine(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	dir := filepath.Join(e.dir, "client")
	must(t, os.CopyFS(dir, os.DirFS("testdata/client")))
	// In a workspace, the build needs no network, and finds our packages already compiled.
	for _, args := range [][]string{
		{"mod", "init", "example.com/client"},
		{"work", "init", ".", testkit.Root()},
		{"build", "-buildvcs=false", "-o", "client"},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	e.write("good.csv", goodRows)
	e.want("deltafs append src/t good.csv; client/client src/t", "2 two", "3 three")
	e.want("deltafs cat src/t", "id,name", "1,one", "2,two", "3,three")
}
