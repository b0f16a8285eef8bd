package fusefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

var (
	_ mover   = rejectedDir{}
	_ remover = rejectedDir{}
	_ opener  = (*rejectedFile)(nil)
	_ handle  = rejectedHandle{}
)

// rejectedDir is rejected/, or a refused directory in it. It shows what is in the
// state directory, which other mounts change too, so the kernel caches no name in it.
type rejectedDir struct {
	table sourceDir
	path  string
}

func (d rejectedDir) onDisk(name string) string {
	return d.table.inbox().RejectedPath(path.Join(d.path, name))
}

// attr admits only those who may write to incoming/.
func (d rejectedDir) attr() (attributes, error) {
	a := d.table.dropAccess()
	writers := a.perm & 0o222
	a.perm = writers<<1 | writers | writers>>1 | 0o700
	modTime := d.table.fs.born
	if info, err := os.Lstat(d.onDisk("")); err == nil {
		modTime = info.ModTime()
	}
	return a.dirAttributes(modTime, 0), nil
}

func (d rejectedDir) lookup(_ request, name string) (entry, error) {
	if len(name) > maxName {
		return entry{}, errNotFound
	}
	file := d.onDisk(name)
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, errNotFound
	} else if err != nil {
		return entry{}, err
	}
	if info.IsDir() {
		return entry{node: rejectedDir{d.table, path.Join(d.path, name)}}, nil
	}
	stamp := fmt.Sprint(file, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	return entry{node: &rejectedFile{file, info}, stamp: stamp}, nil
}

func (d rejectedDir) list() (listing, error) {
	d.table.fs.spool.Recover()
	found, err := os.ReadDir(d.onDisk(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return listing{}, err
	}
	var entries []namedEntry
	for _, f := range found {
		if e, err := d.lookup(request{}, f.Name()); err == nil { // or it has just left
			entries = append(entries, namedEntry{f.Name(), e})
		}
	}
	return listingOf(entries), nil
}

func (d rejectedDir) remove(name string) error {
	return d.table.inbox().Discard(path.Join(d.path, name))
}

func (d rejectedDir) move(r request, name string, to incomingDir, newName string, noReplace bool) error {
	if to.table != d.table {
		return errno(syscall.EXDEV) // mv then copies
	}
	return to.Retry(path.Join(d.path, name), newName, noReplace, r.newAttr(modeFile), r.pid())
}

// rejectedFile is a refused file, or its reason.
type rejectedFile struct {
	onDisk string
	info   fs.FileInfo
}

func (f *rejectedFile) attr() (attributes, error) {
	return attributes{mode: modeFile, size: f.info.Size(), modTime: f.info.ModTime(), ttl: forever}, nil
}

func (f *rejectedFile) open(request, int) (handle, openMode, error) {
	file, err := os.Open(f.onDisk)
	if errors.Is(err, fs.ErrNotExist) {
		err = errStale
	}
	return rejectedHandle{file}, cachedMode, err
}

type rejectedHandle struct{ file *os.File }

func (h rejectedHandle) read(_ request, buf []byte, off int64) (readResult, error) {
	return readFile(h.file, buf, off)
}

func (h rejectedHandle) release() { h.file.Close() }

// readFile answers a read, which is short at the file's end.
func readFile(file io.ReaderAt, buf []byte, off int64) (readResult, error) {
	n, err := file.ReadAt(buf, off)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return copied(buf[:n]), err
}
