package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// WithBinary, for a TestMain, builds deltafs in a scratch directory that lasts
// while run does. The binary has the race detector if the tests do.
func WithBinary(run func(path string)) {
	if err := buildAndRun(run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(run func(path string)) error {
	dir, err := os.MkdirTemp("", "deltafs-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dir, "deltafs")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, filepath.Join(Root(), "cmd", "deltafs"))
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build deltafs: %w\n%s", err, out)
	}
	run(path)
	return nil
}
