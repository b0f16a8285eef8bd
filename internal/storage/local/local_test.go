package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

func newStore(t *testing.T, root string, opts local.Options) *local.Store {
	t.Helper()
	store, err := local.New(root, opts)
	testkit.Must(t, err)
	return store
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return newStore(t, t.TempDir(), local.Options{}) })
}

func TestEverythingIsSyncedBeforeCommitReturns(t *testing.T) {
	parent, err := local.Canonical(t.TempDir())
	testkit.Must(t, err)
	temporary := regexp.MustCompile(`\.deltafs-\w+\.tmp`)
	var steps []string
	store := newStore(t, filepath.Join(parent, "root"), local.Options{BeforeStep: func(s local.Step) error {
		if path, inside := strings.CutPrefix(s.Path, parent); inside {
			steps = append(steps, string(s.Op)+" ."+temporary.ReplaceAllString(path, "TMP"))
		}
		return nil
	}})
	testkit.Must(t, storage.Put(t.Context(), store, "a/b/one", []byte("1")))
	testkit.Must(t, storage.Put(t.Context(), store, "a/b/two", []byte("2")))
	want := []string{
		"mkdir ./root", "mkdir ./root/a", "mkdir ./root/a/b",
		"create ./root/a/b/TMP", "write ./root/a/b/TMP", "sync ./root/a/b/TMP",
		"syncdir ./root/a", "syncdir ./root", "syncdir .", "rename ./root/a/b/TMP", "syncdir ./root/a/b",
		"create ./root/a/b/TMP", "write ./root/a/b/TMP", "sync ./root/a/b/TMP", "rename ./root/a/b/TMP", "syncdir ./root/a/b",
	}
	if !slices.Equal(steps, want) {
		t.Errorf("steps:\n%s\nwant:\n%s", strings.Join(steps, "\n"), strings.Join(want, "\n"))
	}
}

func TestFailedWriteNeverCommits(t *testing.T) {
	root, writes := t.TempDir(), 0
	store := newStore(t, root, local.Options{BeforeStep: func(s local.Step) error {
		if s.Op == local.OpWrite {
			if writes++; writes == 1 {
				return syscall.ENOSPC
			}
		}
		return nil
	}})
	w, err := store.Create(t.Context(), "f")
	testkit.Must(t, err)
	_, _ = w.Write([]byte("lost"))
	_, _ = w.Write([]byte("rest"))
	testkit.WantError(t, w.Commit(), syscall.ENOSPC)
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestSymlinksStayWithinTheRoots(t *testing.T) {
	ctx, root, outside := t.Context(), t.TempDir(), t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("s"), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(root, "own"), []byte("o"), 0o600))
	testkit.Must(t, os.Symlink(outside, filepath.Join(root, "dir")))
	testkit.Must(t, os.Symlink(filepath.Join(outside, "secret"), filepath.Join(root, "file")))
	testkit.Must(t, os.Symlink(filepath.Join(root, "own"), filepath.Join(root, "inner")))

	store := newStore(t, root, local.Options{})
	_, err := storagetest.ReadAll(ctx, store, "inner")
	testkit.Must(t, err)
	errs := []error{storage.Put(ctx, store, "dir/new/x", nil), store.Delete(ctx, "dir/secret"), store.Mkdir(ctx, "dir/d")}
	for _, name := range []string{"file", "dir/secret", "../" + filepath.Base(outside) + "/secret"} {
		_, err := store.Open(ctx, name, -1)
		errs = append(errs, err)
	}
	for i, err := range errs {
		if !errors.Is(err, storage.ErrOutside) {
			t.Errorf("attempt %d gave %v, want ErrOutside", i, err)
		}
	}

	store = newStore(t, root, local.Options{AllowPaths: []string{outside}})
	if data, err := storagetest.ReadAll(ctx, store, "dir/secret"); string(data) != "s" {
		t.Errorf("an allowed link gave %q, %v", data, err)
	}
	for info, err := range store.List(ctx, "", "") {
		if err != nil || (info.Name == "dir") != (info.IsDir && info.Tag == storage.LinkTag) {
			t.Errorf("listed %+v, %v", info, err)
		}
	}
}

func TestFIFOIsRefusedWithoutBlocking(t *testing.T) {
	root := t.TempDir()
	testkit.Must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	_, err := newStore(t, root, local.Options{}).Open(t.Context(), "pipe", -1)
	testkit.WantMessage(t, err, "not a regular file")
}

func TestHadoopsChecksumGoesWithTheBytesThatItDescribes(t *testing.T) {
	dir := t.TempDir()
	store, err := local.New(dir, local.Options{})
	testkit.Must(t, err)
	checksum := filepath.Join(dir, ".f.crc")
	for _, step := range []struct {
		name  string
		do    func() error
		stays bool
	}{
		{"create", func() error { return storage.Put(t.Context(), store, "f", nil) }, false},
		{"refused create", func() error { return storage.Put(t.Context(), store, "f", nil) }, true},
		{"replace", func() error { return store.Replace(t.Context(), "f", []byte("x")) }, false},
		{"delete", func() error { return store.Delete(t.Context(), "f") }, false},
	} {
		testkit.Must(t, os.WriteFile(checksum, nil, 0o666))
		err := step.do()
		if _, statErr := os.Stat(checksum); (statErr == nil) != step.stays || (err != nil) != step.stays {
			t.Errorf("%s: %v, and the checksum: %v", step.name, err, statErr)
		}
	}
}
