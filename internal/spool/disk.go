package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/deltafs/deltafs/internal/eintr"
	"github.com/deltafs/deltafs/internal/storage/local"
)

// disk makes the changes to the state directory whose order matters in a power cut.
type disk struct {
	beforeStep func(local.Step) // for tests
}

func (d disk) step(op local.Op, path, to string) {
	if d.beforeStep != nil {
		d.beforeStep(local.Step{Op: op, Path: path, To: to})
	}
}

// write puts data in a file, which it opens with O_APPEND or O_TRUNC.
func (d disk) write(name string, flag int, data []byte) error {
	d.step(local.OpWrite, name, "")
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if closeErr := f.Close(); !errors.Is(closeErr, syscall.EINTR) { // which closes it all the same
		err = errors.Join(err, closeErr)
	}
	return err
}

// writeSynced makes data the durable content of a file. Its name is yet to be synced.
func (d disk) writeSynced(name string, data []byte) error {
	if err := d.write(name, os.O_TRUNC, data); err != nil {
		return err
	}
	return d.sync(name)
}

// sync makes files, or the entries of directories, durable.
func (d disk) sync(names ...string) error {
	for _, name := range names {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		err = d.syncFile(f)
		if f.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (d disk) syncFile(f *os.File) error {
	d.step(local.OpSync, f.Name(), "")
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) { // some file systems cannot sync a directory
		return err
	}
	return nil
}

// mkdirAll makes the missing directories of a path, durably.
func (d disk) mkdirAll(dir string) error {
	parent := filepath.Dir(dir)
	if exists(dir) || parent == dir {
		return nil
	}
	if err := d.mkdirAll(parent); err != nil {
		return err
	}
	d.step(local.OpMkdir, dir, "")
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.sync(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func (d disk) rename(from, to string) error {
	d.step(local.OpRename, from, to)
	return os.Rename(from, to)
}

func (d disk) remove(name string) error {
	d.step(local.OpRemove, name, "")
	return os.Remove(name)
}

// createEmpty makes a new file, without the cost of an os.File.
func createEmpty(name string) error {
	// O_EXCL would fail the repeat of a call that was interrupted after it made the file.
	fd, err := eintr.RetryValue(func() (int, error) { return syscall.Open(name, os.O_CREATE|syscall.O_CLOEXEC, 0o600) })
	if err == nil {
		_ = syscall.Close(fd) // nothing was written
	}
	return err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// missing reports whether a name is known not to exist.
func missing(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}
