package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestDaemonIsGivenAbsolutePathsOfCredentials(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "/etc/keys")
	t.Setenv("AWS_CONFIG_FILE", "")
	got := (&exec.Cmd{Env: daemonEnviron()}).Environ()
	for _, want := range []string{
		"GOOGLE_APPLICATION_CREDENTIALS=" + filepath.Join(dir, "key.json"), "AWS_SHARED_CREDENTIALS_FILE=/etc/keys", "AWS_CONFIG_FILE=",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("the daemon's environment lacks %s", want)
		}
	}
}
