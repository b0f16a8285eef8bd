package fusefs

import (
	"cmp"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	// provisionalSize stands in for a size that is not known yet. It is huge,
	// because the kernel would not ask for bytes beyond it. No stat shows it.
	provisionalSize = 1 << 40
	// ioSize is the size of reads and writes that stat recommends.
	ioSize = 128 << 10
	// maxName is the longest name in a directory.
	maxName = 255
)

func (fs *filesystem) request(cancel <-chan struct{}, header *fuse.InHeader) request {
	return request{fs, header.Caller, cancel}
}

func (fs *filesystem) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	parent := fs.inodes.get(header.NodeId)
	dir, ok := parent.node.(directory)
	if !ok {
		return fuse.ENOTDIR
	}
	e, err := dir.lookup(fs.request(cancel, header), name)
	if source, refused := fs.refusedMoves.take(moveKey{parent.id, name, header.Pid}); refused && err != nil {
		e, err = source, nil
	}
	if err == nil {
		err = fs.answerEntry(parent, name, e, out)
	}
	return fs.status(err, parent.id, name)
}

// answerEntry hands an entry to the kernel, which then holds one more lookup of it.
func (fs *filesystem) answerEntry(parent *inode, name string, e entry, out *fuse.EntryOut) error {
	a, err := e.node.attr()
	if err != nil {
		return err
	}
	in := fs.inodes.add(parent, name, e)
	if _, grows := in.node.(*growingFile); grows || a.size == unknownSize {
		a, _ = in.node.attr() // an inode that is reused knows the size
	}
	out.NodeId = in.id
	out.SetEntryTimeout(max(e.ttl, 0))
	out.SetAttrTimeout(fs.fillAttr(in, a, &out.Attr))
	return nil
}

// fillAttr returns how long the kernel may keep the attributes.
func (fs *filesystem) fillAttr(in *inode, a attributes, out *fuse.Attr) time.Duration {
	user := cmp.Or(a.owner, &fs.user)
	// One link tells find that a directory's count of subdirectories is unknown.
	*out = fuse.Attr{Ino: in.number, Mode: a.mode, Nlink: 1, Blksize: ioSize, Owner: fuse.Owner{Uid: user.uid, Gid: user.gid}}
	out.SetTimes(&a.modTime, &a.modTime, &a.modTime)
	if a.size == unknownSize {
		out.Size = provisionalSize
		return 0
	}
	out.Size, out.Blocks = uint64(a.size), uint64(a.size+511)/512
	// cp sizes its writes by the stat of its new, empty file, so one in incoming/ counts as large.
	// A log does not, since its writer would hold back its lines in a larger buffer.
	if file, isIncoming := in.node.(incomingFile); a.size >= streamSize || isIncoming && !file.IsLog() {
		out.Blksize = maxRequest
	}
	return max(a.ttl, 0)
}

func (fs *filesystem) Forget(id, lookups uint64) {
	gone := fs.inodes.forget(id, lookups)
	fs.dropSmall(gone)
	if dir, ok := gone.(incomingDir); ok {
		dir.Forget()
	}
}

// measurer is a file whose true size takes work, which only a stat waits for.
type measurer interface{ measure(request) error }

func (fs *filesystem) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	target := fs.inodes.get(in.NodeId)
	if file, ok := target.node.(measurer); ok {
		if err := file.measure(fs.request(cancel, &in.InHeader)); err != nil {
			return fs.status(err, in.NodeId, "")
		}
	}
	return fs.answerAttr(target, out)
}

func (fs *filesystem) answerAttr(in *inode, out *fuse.AttrOut) fuse.Status {
	a, err := in.node.attr()
	if err == nil {
		out.SetTimeout(fs.fillAttr(in, a, &out.Attr))
	}
	return fs.status(err, in.id, "")
}

// Access is asked only where the kernel does not check permissions, and so only
// by the user who mounted.
func (fs *filesystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	n := fs.inodes.get(in.NodeId).node
	if in.Mask&fuse.X_OK != 0 && fileType(n) == syscall.S_IFREG {
		return fuse.EACCES
	}
	switch n.(type) {
	case remover, incomingFile, *rejectedFile:
	default:
		if in.Mask&fuse.W_OK != 0 {
			return fuse.EROFS
		}
	}
	return fuse.OK
}

func (fs *filesystem) Readlink(_ <-chan struct{}, header *fuse.InHeader) ([]byte, fuse.Status) {
	if link, ok := fs.inodes.get(header.NodeId).node.(symlink); ok {
		return []byte(link.target), fuse.OK
	}
	return nil, fuse.EINVAL
}

func (fs *filesystem) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	target := fs.inodes.get(in.NodeId)
	file, ok := target.node.(opener)
	if !ok {
		return fuse.EISDIR
	}
	if _, writable := file.(incomingFile); !writable && in.Flags&(syscall.O_ACCMODE|syscall.O_TRUNC) != syscall.O_RDONLY {
		return fs.status(errReadOnly, in.NodeId, "")
	}
	h, mode, err := file.open(fs.request(cancel, &in.InHeader), int(in.Flags))
	if err == nil {
		fs.answerOpen(target, h, mode, out)
	}
	return fs.status(err, in.NodeId, "")
}

func (fs *filesystem) answerOpen(in *inode, h handle, mode openMode, out *fuse.OpenOut) {
	in.opens.Add(1)
	*out = fuse.OpenOut{Fh: fs.files.add(h), OpenFlags: mode.flags, BackingID: mode.backing}
}

// readResult is bytes, or a range of a file that the kernel can splice.
type readResult = fuse.ReadResult

func (fs *filesystem) Read(cancel <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	h, r := fs.files.get(in.Fh), fs.request(cancel, &in.InHeader)
	result, err := h.read(r, buf[:in.Size], int64(in.Offset))
	// Only a read that fills the page cache has no lock owner.
	if content, ok := h.(*contentHandle); ok && err == nil && result.Size() == 0 && in.ReadFlags&fuse.READ_LOCKOWNER == 0 {
		if err = content.checkPageAtEnd(r, int64(in.Offset)); err != nil {
			result.Done()
			result = nil
		}
	}
	return result, fs.status(err, in.NodeId, "")
}

func (fs *filesystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	fs.inodes.closed(in.NodeId)
	if h := fs.files.take(in.Fh); h != nil {
		h.release()
	}
}

// StatFs shows the source's disk. An object store shows a petabyte, all free.
func (fs *filesystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const block, unlimited = 4096, 1 << 50
	total, free, ok := fs.source.Space()
	if !ok {
		total, free = unlimited, unlimited
	}
	*out = fuse.StatfsOut{
		Bsize: block, Frsize: block, NameLen: maxName,
		Blocks: total / block, Bfree: free / block, Bavail: free / block,
		Files: total / block, Ffree: free / block,
	}
	return fuse.OK
}
