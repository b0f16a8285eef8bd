// Package local is the store on a POSIX file system.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
	"github.com/deltafs/deltafs/internal/storage"
)

// Options configures a store.
type Options struct {
	// AllowPaths are directories, besides the root, into which symbolic links may lead.
	AllowPaths []string
	// ExcludePaths are canonical directories that count as missing, with all below them.
	ExcludePaths []string
	// BeforeStep, if set, is told of each change to the disk, and can fail it.
	BeforeStep func(Step) error
}

// Store implements storage.Store.
type Store struct {
	*disk
	dir string
}

var _ storage.Store = (*Store)(nil)

// New returns the store at root, which need not exist yet.
func New(root string, opts Options) (*Store, error) {
	d := &disk{excluded: opts.ExcludePaths, beforeStep: opts.BeforeStep, durable: map[string]bool{}}
	for _, path := range append([]string{root}, opts.AllowPaths...) {
		resolved, err := Canonical(path)
		if err != nil {
			return nil, err
		}
		d.roots = append(d.roots, resolved)
	}
	return &Store{d, d.roots[0]}, nil
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// URL implements storage.Store.
func (s *Store) URL() string { return s.dir }

// Sub implements storage.Store.
func (s *Store) Sub(dir string) storage.Store { return &Store{s.disk, s.path(dir)} }

// Remote implements storage.Store.
func (s *Store) Remote() bool { return false }

// Stat implements storage.Store.
func (s *Store) Stat(ctx context.Context, name string) (storage.Info, error) {
	if err := ctx.Err(); err != nil {
		return storage.Info{}, err
	}
	return s.stat(s.path(name))
}

func (d *disk) stat(path string) (storage.Info, error) {
	fd, err := d.open(path, statFlags)
	if err != nil {
		return storage.Info{}, err
	}
	defer closeFD(fd)
	var st unix.Stat_t
	if err := statFD(fd, &st); err != nil {
		return storage.Info{}, pathError("stat", path, err)
	}
	return infoOf(filepath.Base(path), &st), nil
}

func infoOf(name string, st *unix.Stat_t) storage.Info {
	tag := strconv.AppendUint(make([]byte, 0, 40), st.Ino, 36)
	tag = strconv.AppendInt(append(tag, '-'), st.Size, 36)
	tag = strconv.AppendInt(append(tag, '-'), st.Mtim.Nano(), 36)
	return storage.Info{
		Name: name, Size: st.Size, ModTime: time.Unix(st.Mtim.Unix()),
		IsDir: st.Mode&unix.S_IFMT == unix.S_IFDIR, Tag: string(tag),
	}
}

// List implements storage.Store. A symbolic link that cannot be followed is
// listed as an object, so that opening it tells why.
func (s *Store) List(ctx context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		if err := s.list(ctx, s.path(dir), after, yield); err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(storage.Info{}, err)
		}
	}
}

func (d *disk) list(ctx context.Context, path, after string, yield func(storage.Info, error) bool) error {
	fd, err := d.openDir(path)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	slices.Sort(names)
	var own unix.Stat_t
	if err := statFD(fd, &own); err != nil {
		return pathError("stat", path, err)
	}
	prefix := strings.TrimSuffix(path, "/") + "/"
	for _, name := range names {
		if withinAny(d.excluded, prefix+name) {
			continue
		}
		var st unix.Stat_t
		err := statAt(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.ENOENT) && revalidate(fd, name) {
			err = statAt(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		}
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return pathError("stat", prefix+name, err)
		}
		info := infoOf(name, &st)
		isLink := st.Mode&unix.S_IFMT == unix.S_IFLNK
		if isLink {
			if target, err := d.stat(prefix + name); err == nil {
				info = target
			}
		}
		if info.IsDir && (isLink || st.Dev != own.Dev) {
			info.Tag = storage.LinkTag
		}
		if ctx.Err() != nil {
			break
		}
		if !yield(info, nil) {
			return nil
		}
	}
	return ctx.Err()
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, name string, _ int64) (storage.Reader, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	path := s.path(name)
	fd, err := s.open(path, unix.O_RDONLY|unix.O_NONBLOCK) // a FIFO must not block the open
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err = statFD(fd, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errors.New("not a regular file")
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	}
	if err != nil {
		closeFD(fd)
		return nil, pathError("open", path, err)
	}
	return storage.NewFileReader(os.NewFile(uintptr(fd), path), st.Size), nil
}

// Space returns the size of the file system, and the bytes free for this user.
func (s *Store) Space() (total, free uint64, err error) {
	var st unix.Statfs_t
	if err := eintr.Retry(func() error { return unix.Statfs(s.dir, &st) }); err != nil {
		return 0, 0, fmt.Errorf("statfs %s: %w", s.dir, err)
	}
	return st.Blocks * uint64(st.Bsize), st.Bavail * uint64(st.Bsize), nil
}
