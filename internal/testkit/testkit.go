// Package testkit gives tests what they share: the conformance corpus, the
// Python peers, and ways to make schemas and rows.
package testkit

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Skip skips a test for want of something. Under CI=true that is a failure.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("skipping is a failure in CI: "+format, args...)
	}
	t.Skipf(format, args...)
}

// startDir is the directory of the package under test.
var startDir, _ = os.Getwd()

// Root returns the repository's directory.
func Root() string {
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}

// Shared returns a path under ../shared, and skips the test if it is absent.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	path := filepath.Join(append([]string{Root(), "..", "shared"}, elements...)...)
	if _, err := os.Stat(path); err != nil {
		Skip(t, "needs the conformance data beside the checkout: %v", err)
	}
	return path
}

// Tool returns the path of a program, and skips the test if there is none.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "needs %s on PATH", name)
	}
	return path
}

// CorpusVersion is what the corpus's manifest says of one version of a table.
type CorpusVersion struct {
	Files, Rows *int
	Opaque      []string `json:"opaque_columns"`
	Error       string
	FailsBy     string `json:"fails_by"`
}

// CorpusEntry is what the manifest says of a table.
type CorpusEntry struct {
	Latest   int64 `json:"latest_version"`
	Versions map[int64]CorpusVersion
}

// CorpusManifest returns the entry of each table, by name.
func CorpusManifest(t testing.TB) map[string]CorpusEntry {
	t.Helper()
	data, err := os.ReadFile(Shared(t, "corpus", "manifest.json"))
	Must(t, err)
	var manifest struct{ Tables map[string]CorpusEntry }
	Must(t, json.Unmarshal(data, &manifest))
	return manifest.Tables
}

// CorpusTables returns the names of the corpus's tables.
func CorpusTables(t testing.TB) []string {
	t.Helper()
	entries, err := os.ReadDir(Shared(t, "corpus", "tables"))
	Must(t, err)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = strings.TrimSuffix(e.Name(), ".tar.gz")
	}
	return names
}

// CorpusTable unpacks a private copy of a corpus table, and returns its directory.
func CorpusTable(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	UnpackCorpusTable(t, name, dir)
	return dir
}

// UnpackCorpusTable unpacks a corpus table into dir.
func UnpackCorpusTable(t testing.TB, name, dir string) {
	t.Helper()
	archive := Shared(t, "corpus", "tables", name+".tar.gz")
	Must(t, os.MkdirAll(dir, 0o755))
	if out, err := exec.Command(Tool(t, "tar"), "--no-same-owner", "-xzf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("unpack %s: %v\n%s", name, err, out)
	}
}

// Scale returns how much a test should do: long under DELTAFS_TEST_LONG=1, and otherwise quick.
func Scale(quick, long int) int {
	if os.Getenv("DELTAFS_TEST_LONG") == "1" {
		return long
	}
	return quick
}

// Must fails the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// WantError fails the test unless err is, or wraps, want.
func WantError(t T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// WantMessage fails the test unless err is an error whose text holds each phrase.
func WantMessage(t T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one with %q", err, phrase)
		}
	}
}

// ErrOf returns the error of a call that has two results.
func ErrOf[V any](_ V, err error) error { return err }

// Patience bounds every wait, so that a hang is a failure. It measures nothing.
const Patience = 90 * time.Second

// Eventually waits for a condition.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Meanwhile returns a progress callback that runs an action once: after the
// operation has read the log, and before it commits.
func Meanwhile(action func()) func(done, total int64) {
	once := sync.OnceFunc(action)
	return func(int64, int64) { once() }
}
