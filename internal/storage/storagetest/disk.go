package storagetest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Disk follows a directory tree, and tells what a power cut would leave of it.
// It assumes no more than POSIX promises: a file's bytes are safe once the file
// is synced, and a name once its directory is. A rename that it is told of is
// atomic. Nothing else is ordered.
// It is safe for concurrent use.
type Disk struct {
	t     testing.TB
	mu    sync.Mutex
	root  *inode
	known map[uint64]*inode
	moves []move // that no sync has made safe yet
}

// move is a rename from one directory to another.
type move struct {
	moved, from, to  *inode
	oldName, newName string
}

// inode is a file or a directory, whatever its names.
type inode struct {
	file  *os.File // held open, so that it can be read after removal and its number is not reused
	isDir bool
	// As of the last sync:
	content []byte
	entries map[string]*inode
}

// NewDisk follows the tree at root until the test ends. What is there now counts as synced.
func NewDisk(t testing.TB, root string) *Disk {
	d := &Disk{t: t, known: make(map[uint64]*inode)}
	t.Cleanup(func() {
		for _, n := range d.known {
			_ = n.file.Close()
		}
	})
	d.root = d.find(root)
	d.check(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		d.Sync(path)
		return err
	}))
	return d
}

func (d *Disk) check(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // other goroutines rename and remove
		d.t.Errorf("disk model: %v", err)
	}
}

// find returns the inode that path names now, or nil.
func (d *Disk) find(path string) *inode {
	return d.findAt(unix.AT_FDCWD, path)
}

func (d *Disk) findAt(dir int, path string) *inode {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if d.check(err); err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	info, err := file.Stat()
	if d.check(err); err != nil {
		return nil
	}
	number := info.Sys().(*syscall.Stat_t).Ino
	if d.known[number] == nil {
		d.known[number] = &inode{file: file, isDir: info.IsDir(), entries: make(map[string]*inode)}
	} else {
		_ = file.Close()
	}
	return d.known[number]
}

func (d *Disk) list(dir *inode) map[string]*inode {
	_, err := dir.file.Seek(0, io.SeekStart)
	d.check(err)
	names, err := dir.file.Readdirnames(0)
	d.check(err)
	entries := make(map[string]*inode)
	for _, name := range names {
		if n := d.findAt(int(dir.file.Fd()), name); n != nil {
			entries[name] = n
		}
	}
	return entries
}

// Sync notes that the file or directory at path is being synced.
func (d *Disk) Sync(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch n := d.find(path); {
	case n == nil:
	case n.isDir:
		d.settleMoves(n)
		n.entries = d.list(n)
	default:
		n.content, _ = d.read(n)
	}
}

// Rename notes that a file or directory is about to move to another directory.
func (d *Disk) Rename(from, to string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := move{d.find(from), d.find(filepath.Dir(from)), d.find(filepath.Dir(to)), filepath.Base(from), filepath.Base(to)}
	if m.moved != nil && m.to != nil && m.from != m.to {
		d.moves = append(d.moves, m)
	}
}

// settleMoves makes safe both halves of each move into or out of dir.
func (d *Disk) settleMoves(dir *inode) {
	d.moves = slices.DeleteFunc(d.moves, func(m move) bool {
		if m.from != dir && m.to != dir {
			return false
		}
		delete(m.from.entries, m.oldName)
		m.to.entries[m.newName] = m.moved
		return true
	})
}

func (d *Disk) read(n *inode) (content []byte, modTime time.Time) {
	info, err := n.file.Stat()
	if d.check(err); err != nil {
		return nil, modTime
	}
	content, err = io.ReadAll(io.NewSectionReader(n.file, 0, info.Size()))
	d.check(err)
	return content, info.ModTime()
}

// Cut returns what a power cut would leave now. Each name that was added,
// replaced or removed since its directory's sync keeps that change with the
// given chance, as does each file its unsynced bytes. So 0 loses all that may
// be lost, and 1 is the death of a process. The tree itself is left alone.
func (d *Disk) Cut(chance float64, random *rand.Rand) Image {
	d.mu.Lock()
	defer d.mu.Unlock()
	image := make(Image)
	made := make(map[*inode]bool) // whether the move of an inode has reached the disk
	for _, m := range d.moves {
		made[m.moved] = random.Float64() < chance
	}
	var visit func(path string, n *inode)
	visit = func(path string, n *inode) {
		if !n.isDir {
			content, modTime := d.read(n)
			unsynced, appended := bytes.CutPrefix(content, n.content)
			torn := (len(unsynced) > 0 || !appended) && random.Float64() >= chance
			if torn && appended {
				content = content[:len(n.content)+tear(unsynced, chance, random)]
			} else if torn {
				content = n.content
			}
			image[path] = ImageFile{Content: content, ModTime: modTime, Torn: torn}
			return
		}
		image[path] = ImageFile{IsDir: true}
		now := d.list(n)
		either := maps.Clone(now)
		maps.Copy(either, n.entries)
		for _, name := range slices.Sorted(maps.Keys(either)) {
			child := n.entries[name]
			changed, moved := made[cmp.Or(now[name], child)]
			if changed || !moved && child != now[name] && random.Float64() < chance {
				child = now[name]
			}
			if child != nil {
				visit(filepath.Join(path, name), child)
			}
		}
	}
	visit(".", d.root)
	return image
}

// tear spoils bytes that did not all reach the disk, and returns how many the file has.
func tear(unsynced []byte, chance float64, random *rand.Rand) int {
	if chance == 0 {
		return 0
	}
	written := random.IntN(len(unsynced))
	if random.IntN(2) == 0 {
		return written
	}
	clear(unsynced[written:]) // the size reached the disk, and the data did not
	return len(unsynced)
}

// Image is a tree in memory, by relative path.
type Image map[string]ImageFile

// ImageFile is a file or a directory of an Image.
type ImageFile struct {
	IsDir   bool
	Content []byte
	ModTime time.Time
	// Torn means that Content is not all that was written.
	Torn bool
}

// Write puts the image in dir.
func (image Image) Write(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(image)) {
		path, file := filepath.Join(dir, name), image[name]
		var err error
		if file.IsDir {
			err = os.MkdirAll(path, 0o777)
		} else {
			err = errors.Join(os.WriteFile(path, file.Content, 0o666), os.Chtimes(path, file.ModTime, file.ModTime))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
