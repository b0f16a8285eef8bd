package local

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/storage"
)

// Canonical makes path absolute and resolves the symbolic links in as much of it as exists.
func Canonical(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) && path != "/" {
		parent, err := Canonical(filepath.Dir(path))
		return filepath.Join(parent, filepath.Base(path)), err
	}
	return resolved, err
}

// Within reports whether the clean path is root or lies below it.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

func (d *disk) allows(path string) bool {
	return slices.ContainsFunc(d.roots, func(root string) bool { return Within(root, path) })
}

// open opens a clean absolute path, provided that it leads into one of the roots.
func (d *disk) open(path string, flags int) (int, error) {
	if d.allows(path) {
		fd, err := openWithoutLinks(path, flags)
		if !errors.Is(err, unix.ELOOP) && !errors.Is(err, errors.ErrUnsupported) {
			return fd, pathError("open", path, err)
		}
	}
	resolved, err := Canonical(path)
	if err != nil {
		return -1, err
	}
	if !d.allows(resolved) {
		return -1, pathError("open", path, storage.ErrOutside)
	}
	fd, err := openWithoutLinks(resolved, flags)
	if errors.Is(err, errors.ErrUnsupported) {
		fd, err = unix.Open(resolved, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	return fd, pathError("open", path, err)
}

func (d *disk) openDir(path string) (int, error) {
	return d.open(path, unix.O_RDONLY|unix.O_DIRECTORY)
}

// inParent calls change with path's directory, open, and its last element.
func (d *disk) inParent(path string, change func(dir int, name string) error) error {
	dir, err := d.openDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return change(dir, filepath.Base(path))
}

// closeFD closes a descriptor that was not written to, which has nothing to report.
func closeFD(fd int) { _ = unix.Close(fd) }

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = unix.ENOENT // a store has no object below an object
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
