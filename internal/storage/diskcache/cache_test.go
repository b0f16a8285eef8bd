package diskcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

func newCache(t *testing.T, dir string, limit int64) *Cache {
	c := New(dir, limit)
	t.Cleanup(c.Close)
	return c
}

func writing(content string) func(context.Context, *os.File) error {
	return func(_ context.Context, f *os.File) error {
		_, err := f.WriteString(content)
		return err
	}
}

func read(f *os.File, err error) string {
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
	return string(data)
}

func (c *Cache) has(key string) bool {
	f, ok := c.Get(key)
	if ok {
		_ = f.Close()
	}
	return ok
}

func TestCallersShareABuildThatOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, release := newCache(t, t.TempDir(), 1<<20), make(chan struct{})
		var builds atomic.Int32
		build := func(ctx context.Context, f *os.File) error {
			builds.Add(1)
			<-release
			return errors.Join(ctx.Err(), writing("shared")(ctx, f))
		}
		first, cancel := context.WithCancel(t.Context())
		got := make([]string, 3)
		var wg sync.WaitGroup
		for i, ctx := range []context.Context{first, t.Context(), t.Context()} {
			wg.Go(func() { got[i] = read(c.Fill(ctx, "k", build)) })
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		close(release)
		wg.Wait()
		if fmt.Sprint(got) != "[context canceled shared shared]" || builds.Load() != 1 {
			t.Errorf("got %q from %d builds", got, builds.Load())
		}
	})
}

func TestAbandonedAndFailedBuildsLeaveNothing(t *testing.T) {
	c := newCache(t, t.TempDir(), 1<<20)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := c.Fill(ctx, "k", func(ctx context.Context, _ *os.File) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	})
	panicked := read(c.Fill(t.Context(), "k", func(context.Context, *os.File) error { panic("boom") }))
	c.fills.Wait()
	if !errors.Is(err, context.Canceled) || !strings.Contains(panicked, "boom") || len(c.list()) != 0 {
		t.Errorf("got %v and %q, and %d files", err, panicked, len(c.list()))
	}
}

func TestLimitHoldsAcrossProcessesAndSparesMetadata(t *testing.T) {
	const limit = 256 << 10
	dir, content := t.TempDir(), strings.Repeat("x", 40<<10)
	caches := []*Cache{newCache(t, dir, limit), newCache(t, dir, limit)}
	caches[0].SetMetadata("0", []byte("size"))
	for i := range 30 {
		if read(caches[i%2].Fill(t.Context(), fmt.Sprint(i), writing(content))) != content {
			t.Fatalf("entry %d is wrong", i)
		}
		var used int64
		for _, info := range caches[0].list() {
			used += info.Size()
		}
		if used > limit {
			t.Fatalf("%d bytes after entry %d", used, i)
		}
	}
	if note, _ := caches[1].Metadata("0"); string(note) != "size" || caches[0].has("0") || !caches[0].has("29") {
		t.Errorf("note %q, oldest kept %v, newest kept %v", note, caches[0].has("0"), caches[0].has("29"))
	}
	huge := strings.Repeat(content, 8)
	if read(caches[0].Fill(t.Context(), "huge", writing(huge))) != huge || caches[0].has("huge") || !caches[0].has("29") {
		t.Error("an entry past the limit must be served, and neither kept nor given space")
	}
}

func TestAnotherBootTrustsOnlyWhatWasSynced(t *testing.T) {
	dir := t.TempDir()
	before, after := newCache(t, dir, 1<<20), newCache(t, dir, 1<<20)
	before.unsynced, after.unsynced = ".one", ".two"
	read(before.Fill(t.Context(), "old", writing("a")))
	read(before.Fill(t.Context(), "young", writing("b")))
	before.SetMetadata("torn", []byte("12345678"))
	crashed, long := filepath.Join(before.dir, tempPrefix+"1"), time.Now().Add(-time.Hour)
	testkit.Must(t, errors.Join(
		os.WriteFile(before.path("torn")+metadataSuffix, make([]byte, 12), 0o600),
		os.WriteFile(crashed, nil, 0o600),
		os.Chtimes(crashed, long, long),
		os.Chtimes(before.path("old")+".one", long, long),
	))
	before.syncOld()

	if _, ok := after.Metadata("torn"); ok || !after.has("old") || after.has("young") {
		t.Errorf("torn note %v, synced entry %v, unsynced entry %v", ok, after.has("old"), after.has("young"))
	}
	after.sweep(after.limit)
	if left := after.list(); len(left) != 2 {
		t.Errorf("%d files stay, want the synced entry and the note", len(left))
	}
}

func TestFullDiskShrinksTheCacheAndStillServes(t *testing.T) {
	c := newCache(t, t.TempDir(), 1<<20)
	for i := range 10 {
		read(c.Fill(t.Context(), fmt.Sprint(i), writing("old")))
	}
	got := read(c.Fill(t.Context(), "new", func(ctx context.Context, f *os.File) error {
		if strings.HasPrefix(f.Name(), c.dir) {
			return errors.Join(writing("half")(ctx, f), syscall.ENOSPC)
		}
		return writing("whole")(ctx, f)
	}))
	if left := len(c.list()); got != "whole" || left == 0 || left > 5 {
		t.Errorf("got %q, and %d files are left", got, left)
	}
}
