package fusefs

import (
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// dirHandle is an open directory. It keeps the listing that it opened, so one
// listing shows one version.
type dirHandle struct {
	inode  *inode
	cached bool // the kernel caches this listing

	mu      sync.Mutex
	listing listing
	started bool
}

// dirCache tracks which listing of a directory the kernel's cache holds.
type dirCache struct {
	mu    sync.Mutex
	stamp uint64
	users int
}

// join reports whether a listing may use the cache. It may not while an older
// one is still filling it, or the two would mix.
func (c *dirCache) join(stamp uint64, invalidate func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stamp == 0 || stamp != c.stamp && (c.users > 0 || c.stamp != 0 && !invalidate()) {
		return false
	}
	c.stamp = stamp
	c.users++
	return true
}

func (c *dirCache) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users--
}

func (fs *filesystem) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	target := fs.inodes.get(in.NodeId)
	dir, ok := target.node.(directory)
	if !ok {
		return fuse.ENOTDIR
	}
	l, err := dir.list()
	if err != nil {
		return fs.status(err, in.NodeId, "")
	}
	h := &dirHandle{inode: target, listing: l}
	h.cached = target.cache.join(l.stamp, func() bool { return fs.server.InodeNotify(in.NodeId, 0, 0).Ok() })
	out.Fh, out.OpenFlags = fs.dirs.add(h), fuse.FOPEN_KEEP_CACHE
	if h.cached {
		out.OpenFlags |= fuse.FOPEN_CACHE_DIR
	}
	return fuse.OK
}

func (fs *filesystem) ReleaseDir(in *fuse.ReleaseIn) {
	if h := fs.dirs.take(in.Fh); h.cached {
		h.inode.cache.leave()
	}
}

// FsyncDir on a table's directory makes the mount show all that has been committed.
// On the mount's root it also commits the lines that wait.
func (fs *filesystem) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	if dir, ok := fs.inodes.get(in.NodeId).node.(sourceDir); ok {
		dir.Expire()
	}
	if in.NodeId == fuse.FUSE_ROOT_ID && fs.spool != nil {
		return fs.status(fs.spool.FlushLines(), in.NodeId, "")
	}
	return fuse.OK
}

func (fs *filesystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return fs.readDir(in, func(_ *inode, d fuse.DirEntry, _ entry) bool { return out.AddDirEntry(d) })
}

// ReadDirPlus gives attributes only where they are known.
func (fs *filesystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return fs.readDir(in, func(parent *inode, d fuse.DirEntry, e entry) bool {
		answer := out.AddDirLookupEntry(d)
		file, isContent := e.node.(*contentFile)
		// An entry that expires at once would be looked up anyway, and the
		// listing may be older than what its name means by now.
		if answer != nil && e.ttl > 0 && (!isContent || file.measured()) {
			_ = fs.answerEntry(parent, d.Name, e, answer) // if it fails, so will the lookup
		}
		return answer != nil
	})
}

// readDir passes entries to add, from the request's offset until add is full.
func (fs *filesystem) readDir(in *fuse.ReadIn, add func(*inode, fuse.DirEntry, entry) bool) fuse.Status {
	h := fs.dirs.get(in.Fh)
	l, err := h.at(in.Offset)
	if err != nil {
		return fs.status(err, in.NodeId, "")
	}
	dots := [...]string{".", ".."}
	for i := in.Offset; i < uint64(len(dots)+l.len); i++ {
		d, e := fuse.DirEntry{Mode: syscall.S_IFDIR, Ino: h.inode.number}, entry{}
		if i < uint64(len(dots)) {
			d.Name = dots[i]
		} else {
			d.Name, e = l.at(int(i) - len(dots))
			d.Mode, d.Ino = fileType(e.node), inodeNumber(h.inode, d.Name, e)
		}
		if !add(h.inode, d, e) {
			break
		}
	}
	return fuse.OK
}

// at returns the listing to read from an offset: a new one after rewinddir.
func (h *dirHandle) at(offset uint64) (listing, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if offset == 0 && h.started && !h.cached {
		l, err := h.inode.node.(directory).list()
		if err != nil {
			return listing{}, err
		}
		h.listing = l
	}
	h.started = true
	return h.listing, nil
}
