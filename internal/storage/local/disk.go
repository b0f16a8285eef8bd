package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

// Op is a kind of change to the disk.
type Op string

// The changes that a store makes.
const (
	OpMkdir   Op = "mkdir"
	OpCreate  Op = "create"
	OpWrite   Op = "write"
	OpSync    Op = "sync"
	OpRename  Op = "rename"
	OpSyncDir Op = "syncdir"
	OpRemove  Op = "remove"
)

// Step is one change to the disk. To is set for OpRename.
type Step struct {
	Op       Op
	Path, To string
}

const (
	// maxDurable bounds the set of directories that are known to be durable.
	maxDurable = 4096
	// writtenBack is an age by which the kernel has long put a change on the disk.
	writtenBack = 10 * time.Minute
)

// disk is what a store shares with its substores.
type disk struct {
	roots      []string // the store's own, then the allowed ones
	excluded   []string
	beforeStep func(Step) error

	mu      sync.Mutex
	durable map[string]bool // directories whose entry in their parent is synced
}

// do makes one change, which it repeats if a signal interrupts it.
func (d *disk) do(step Step, change func() error) error {
	var err error
	if d.beforeStep != nil {
		err = d.beforeStep(step)
	}
	if err == nil {
		err = eintr.Retry(change)
	}
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	return &fs.PathError{Op: string(step.Op), Path: step.Path, Err: err}
}

// mkdirAll makes the missing directories of path. Only syncParents makes them durable.
func (d *disk) mkdirAll(path string) error {
	err := d.mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && path != "/" {
		if err = d.mkdirAll(filepath.Dir(path)); err == nil {
			err = d.mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (d *disk) mkdir(path string) error {
	d.setDurable(path, false)
	step := Step{Op: OpMkdir, Path: path}
	if !Within(path, d.roots[0]) {
		return d.inParent(path, func(dir int, name string) error {
			return d.do(step, func() error { return unix.Mkdirat(dir, name, 0o777) })
		})
	}
	// The root and its parents lie outside what inParent may open.
	return d.do(step, func() error { return os.Mkdir(path, 0o777) })
}

// syncParents makes sure that the directory at path can be reached after a power
// cut, whoever made it.
func (d *disk) syncParents(path string) error {
	d.mu.Lock()
	known := d.durable[path]
	d.mu.Unlock()
	parent := filepath.Dir(path)
	if known || parent == path {
		return nil
	}
	var err error
	if !withinAny(d.roots, parent) {
		err = d.syncAboveRoot(path)
	} else if err = d.inParent(path, func(dir int, _ string) error { return d.syncDir(dir, parent) }); err == nil {
		err = d.syncParents(parent)
	}
	if err == nil {
		d.setDurable(path, true)
	}
	return err
}

// syncAboveRoot syncs the directories above a root, as far as its file system
// goes. A process that made them may have died, or failed, before it could.
func (d *disk) syncAboveRoot(root string) error {
	var own, above unix.Stat_t
	if err := statAt(unix.AT_FDCWD, root, &own, 0); err != nil {
		return pathError("stat", root, err)
	}
	for path := root; path != "/"; {
		path = filepath.Dir(path)
		if statAt(unix.AT_FDCWD, path, &above, 0) != nil || above.Dev != own.Dev {
			break
		}
		if time.Since(time.Unix(above.Ctim.Unix())) > writtenBack {
			continue
		}
		dir, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
		if errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return pathError("open", path, err)
		}
		err = d.syncDir(dir, path)
		if closeFD(dir); err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) setDurable(path string, durable bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.durable) >= maxDurable {
		clear(d.durable)
	}
	d.durable[path] = durable
}

func (d *disk) syncDir(dir int, path string) error {
	return d.do(Step{Op: OpSyncDir, Path: path}, func() error {
		if err := unix.Fsync(dir); !errors.Is(err, unix.EINVAL) { // some file systems have no such thing
			return err
		}
		return nil
	})
}

func (d *disk) remove(path string, flags int) error {
	return d.inParent(path, func(dir int, name string) error {
		removeHadoopChecksum(dir, name)
		return d.do(Step{Op: OpRemove, Path: path}, func() error { return unix.Unlinkat(dir, name, flags) })
	})
}

// Mkdir implements storage.Store.
func (s *Store) Mkdir(_ context.Context, dir string) error {
	if err := s.mkdir(s.path(dir)); err != nil {
		return err
	}
	return s.syncParents(s.path(dir))
}

// Sync makes the names in a directory durable, whoever put them there.
func (s *Store) Sync(dir string) error {
	path := s.path(dir)
	fd, err := s.openDir(path)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	return s.syncDir(fd, path)
}

// Rmdir implements storage.Store.
func (s *Store) Rmdir(_ context.Context, dir string) error {
	return s.remove(s.path(dir), unix.AT_REMOVEDIR)
}

// Delete implements storage.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.remove(s.path(name), 0); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeHadoopChecksum removes the .NAME.crc that Spark puts beside each file on a
// local disk. Spark would check the next file of that name against it, and fail.
func removeHadoopChecksum(dir int, name string) {
	_ = eintr.Retry(func() error { return unix.Unlinkat(dir, "."+name+".crc", 0) }) // seldom there
}
