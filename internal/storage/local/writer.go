package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
	"github.com/deltafs/deltafs/internal/storage"
)

const (
	writebackBytes = 4 << 20
	// createAttempts allows for a vacuum that removes the new, empty directory.
	createAttempts = 4
)

var errNoExclusiveRename = fmt.Errorf("the file system has neither hard links nor RENAME_NOREPLACE, so two writers could "+
	"overwrite each other's commits; it can only be read: %w", errors.ErrUnsupported)

// writer writes under a hidden name, then syncs the file, gives it its name,
// and syncs the directory.
type writer struct {
	disk             *disk
	file             *os.File
	path             string
	written, flushed int64
	err              error // sticky, so that an object with a hole never commits
	synced, done     bool
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, name string) (storage.Writer, error) {
	w, err := s.create(ctx, s.path(name))
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (d *disk) create(ctx context.Context, path string) (*writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w := &writer{disk: d, path: path}
	temp := filepath.Join(filepath.Dir(path), ".deltafs-"+rand.Text()+".tmp")
	for attempt := 1; ; attempt++ {
		err := d.inParent(temp, func(dir int, name string) error {
			return d.do(Step{Op: OpCreate, Path: temp}, func() error {
				fd, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
				w.file = os.NewFile(uintptr(fd), temp)
				return err
			})
		})
		if !errors.Is(err, fs.ErrNotExist) || attempt == createAttempts {
			return w, err
		}
		if err := d.mkdirAll(filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
}

func (w *writer) Write(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	w.synced = false
	w.err = w.disk.do(Step{Op: OpWrite, Path: w.file.Name()}, func() error {
		n, err = w.file.Write(p)
		return err
	})
	if w.written += int64(n); w.written-w.flushed >= writebackBytes {
		whole := w.written &^ (writebackBytes - 1) // a partial page would be written twice
		startWriteback(w.file, w.flushed, whole-w.flushed)
		w.flushed = whole
	}
	return n, w.err
}

// Sync makes the bytes so far durable, which spares Commit that step. The object stays invisible.
func (w *writer) Sync() error {
	if w.err == nil && !w.synced {
		w.err = w.disk.do(Step{Op: OpSync, Path: w.file.Name()}, w.file.Sync)
		w.synced = true
	}
	return w.err
}

func (w *writer) Commit() error {
	return w.publish(func(dir int, from, to string) error {
		err := renameNoReplace(dir, from, to)
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		switch err = unix.Linkat(dir, from, dir, to, 0); {
		case err == nil:
			_ = eintr.Retry(func() error { return unix.Unlinkat(dir, from, 0) }) // a leftover name is only clutter
		case errors.Is(err, unix.EPERM), errors.Is(err, errors.ErrUnsupported):
			return errNoExclusiveRename
		}
		return err
	})
}

func (w *writer) publish(rename func(dir int, from, to string) error) error {
	defer w.Abort()
	if err := w.Sync(); err != nil {
		return err
	}
	temp, parent := w.file.Name(), filepath.Dir(w.path)
	// An interrupted close has closed the file, and the sync has left it nothing to report.
	if err := w.file.Close(); err != nil && !errors.Is(err, unix.EINTR) {
		return err
	}
	if err := w.disk.syncParents(parent); err != nil {
		return err
	}
	return w.disk.inParent(w.path, func(dir int, name string) error {
		step := Step{Op: OpRename, Path: temp, To: w.path}
		if err := w.disk.do(step, func() error { return rename(dir, filepath.Base(temp), name) }); err != nil {
			return err
		}
		w.done = true
		removeHadoopChecksum(dir, name)
		return w.disk.syncDir(dir, parent)
	})
}

func (w *writer) Abort() {
	if !w.done {
		w.done = true
		_ = w.file.Close()
		_ = w.disk.remove(w.file.Name(), 0) // vacuum takes what is left
	}
}

// Replace implements storage.Store.
func (s *Store) Replace(ctx context.Context, name string, data []byte) error {
	w, err := s.create(ctx, s.path(name))
	if err != nil {
		return err
	}
	_, _ = w.Write(data) // publish reports the error
	return w.publish(func(dir int, from, to string) error {
		removeHadoopChecksum(dir, to) // first, so that no reader pairs it with the new bytes
		return unix.Renameat(dir, from, dir, to)
	})
}
