//go:build spark

package spark

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// binary is the deltafs under test, in a scratch directory.
var binary string

func TestMain(m *testing.M) {
	testkit.WithBinary(func(path string) {
		binary = path
		m.Run()
		stopDriver()
	})
}

// tryDeltafs runs a command that may fail, and returns its output and its messages.
func tryDeltafs(args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"HOME=" + filepath.Dir(binary), "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	var out, messages bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &messages
	err = cmd.Run()
	return out.String(), messages.String(), err
}

// deltafs runs a command that must succeed, and returns its output.
func deltafs(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, err := tryDeltafs(args...)
	if err != nil {
		t.Fatalf("deltafs %q: %v\n%s%s", args, err, stdout, stderr)
	}
	return stdout
}

// ageFiles dates a table's files, but for its log, to before the default retention of a vacuum.
func ageFiles(t *testing.T, dir string) {
	t.Helper()
	old := time.Now().AddDate(0, 0, -8)
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || strings.Contains(path, "_delta_log") {
			return err
		}
		return os.Chtimes(path, old, old)
	}))
}
