package fusefs

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// These tests serve and use a mount in one process. So they neither map its
// files nor start programs, either of which could stall the server's runtime.

var must = testkit.Must

func testOptions(dir string) Options {
	return Options{StateDir: dir + "/state", Engine: engine.Options{CacheDir: dir + "/cache"}, Refresh: -1}
}

// writer is another writer of a table (id long, day string).
type writer struct {
	t testing.TB
	*engine.Table
}

func newTable(t testing.TB, dir string, partitionBy ...string) writer {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	definition := engine.Definition{Schema: testkit.Schema(t, "id long, day string"), PartitionBy: partitionBy}
	table, err := engine.Create(context.Background(), dir, definition, engine.Options{CacheDir: t.TempDir()})
	must(t, err)
	return writer{t, table}
}

func (w writer) append(csv string) { w.write(csv, engine.AppendOptions{}) }

func (w writer) write(csv string, opts engine.AppendOptions) {
	w.t.Helper()
	_, err := w.Append(context.Background(), []engine.Input{{Name: "rows.csv", Data: strings.NewReader(csv), Size: int64(len(csv))}}, opts)
	must(w.t, err)
}

// mounted is a mount of src at mnt.
type mounted struct {
	*testing.T
	*Server
	src, mnt string
	log      *syncBuffer
}

func mount(t *testing.T, configure ...func(*Options)) mounted {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		testkit.Skip(t, "needs FUSE: %v", err)
	}
	device.Close()
	dir := t.TempDir()
	m := mounted{T: t, src: dir + "/my source,1", mnt: dir + "/my mount", log: new(syncBuffer)}
	must(t, errors.Join(os.Mkdir(m.src, 0o755), os.Mkdir(m.mnt, 0o755)))
	opts := testOptions(dir)
	opts.Engine.Logger = slog.New(slog.NewTextHandler(m.log, nil))
	for _, change := range configure {
		change(&opts)
	}
	m.Server, err = Mount(context.Background(), m.src, m.mnt, opts)
	must(t, err)
	t.Cleanup(func() { must(t, m.Unmount()) })
	return m
}

func (m mounted) table(name string, partitionBy ...string) writer {
	return newTable(m.T, filepath.Join(m.src, name), partitionBy...)
}

func (m mounted) path(name string) string { return filepath.Join(m.mnt, name) }

func (m mounted) read(name string) string {
	m.Helper()
	content, err := os.ReadFile(m.path(name))
	must(m.T, err)
	return string(content)
}

func (m mounted) list(name string) []string {
	m.Helper()
	entries, err := os.ReadDir(m.path(name))
	must(m.T, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (m mounted) wantContent(name, want string) {
	m.Helper()
	if got := m.read(name); got != want {
		m.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (m mounted) wantNames(name, want string) {
	m.Helper()
	if got := m.list(name); !slices.Equal(got, strings.Fields(want)) {
		m.Fatalf("%s lists %q, want %s", name, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
