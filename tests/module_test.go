package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestAnotherModuleOpensScansAndAppendsThroughEngine(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	dir, ours := filepath.Join(e.dir, "client"), strings.TrimSuffix(module, "/")
	must(t, os.CopyFS(dir, os.DirFS("testdata/client")))
	// With the same versions of all libraries, the build needs no network.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(testkit.Root(), name))
		must(t, err)
		e.write("client/"+name, string(content))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/client", "-require=" + ours + "@v0.0.0", "-replace=" + ours + "=" + testkit.Root()},
		{"build", "-buildvcs=false", "-o", "client"},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	e.write("good.csv", goodRows)
	e.want("deltafs append src/t good.csv; client/client src/t", "2 two", "3 three")
	e.want("deltafs cat src/t", "id,name", "1,one", "2,two", "3,three")
}
