package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/storage"
)

// maxLinks bounds the symbolic links in one path, as the kernel does.
const maxLinks = 40

// Canonical makes path absolute and resolves the symbolic links in as much of it as
// exists. If that leads into an excluded directory, it fails without looking there.
func Canonical(path string, excluded ...string) (string, error) {
	rest, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved := "/"
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		if withinAny(excluded, next) {
			return "", pathError("open", path, unix.ENOENT)
		}
		switch target, err := os.Readlink(next); {
		case errors.Is(err, unix.EINVAL), errors.Is(err, fs.ErrNotExist): // not a link
			resolved = next
		case err != nil:
			return "", err
		case links == maxLinks:
			return "", pathError("open", path, unix.ELOOP)
		default:
			if links++; filepath.IsAbs(target) {
				resolved = "/"
			}
			rest = target + "/" + rest
		}
	}
	return resolved, nil
}

// Within reports whether the clean path is root or lies below it.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

func withinAny(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return Within(root, path) })
}

// open opens a clean absolute path, provided that it leads into one of the roots.
func (d *disk) open(path string, flags int) (int, error) {
	fd, err := d.openOnce(path, flags)
	if errors.Is(err, fs.ErrNotExist) && path != "/" && !withinAny(d.excluded, path) {
		// A network file system may only remember that the name was missing.
		if dir, dirErr := d.openDir(filepath.Dir(path)); dirErr == nil {
			defer closeFD(dir)
			if revalidate(dir, filepath.Base(path)) {
				return d.openOnce(path, flags)
			}
		}
	}
	return fd, err
}

func (d *disk) openOnce(path string, flags int) (int, error) {
	if withinAny(d.roots, path) && !withinAny(d.excluded, path) {
		fd, err := openWithoutLinks(path, flags)
		if !errors.Is(err, unix.ELOOP) && !errors.Is(err, errors.ErrUnsupported) {
			return fd, pathError("open", path, err)
		}
	}
	resolved, err := Canonical(path, d.excluded...)
	if err != nil {
		return -1, err
	}
	if !withinAny(d.roots, resolved) {
		return -1, pathError("open", path, storage.ErrOutside)
	}
	fd, err := openWithoutLinks(resolved, flags)
	if errors.Is(err, errors.ErrUnsupported) {
		fd, err = openAt(unix.AT_FDCWD, resolved, flags|unix.O_NOFOLLOW)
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

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = unix.ENOENT // a store has no object below an object
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
