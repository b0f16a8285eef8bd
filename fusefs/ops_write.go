package fusefs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/internal/spool"
)

// Flags of the FUSE protocol, which are Linux's everywhere.
const (
	renameNoReplace = 1
	allocKeepSize   = 1
)

func (fs *filesystem) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	parent := fs.inodes.get(in.NodeId)
	dir, ok := parent.node.(incomingDir)
	if !ok {
		return fs.status(errReadOnly, in.NodeId, name)
	}
	r := fs.request(cancel, &in.InHeader)
	file, h, err := dir.Create(name, r.newAttr(in.Mode), r.pid(), int(in.Flags))
	if err == nil {
		err = fs.answerEntry(parent, name, dir.table.incomingEntry(file), &out.EntryOut)
	}
	if err == nil {
		fs.answerOpen(fs.inodes.get(out.NodeId), incomingHandle{h}, incomingMode, &out.OpenOut)
	}
	return fs.status(err, in.NodeId, name)
}

func (fs *filesystem) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	parent := fs.inodes.get(in.NodeId)
	dir, ok := parent.node.(dirMaker)
	if !ok {
		return fs.status(errReadOnly, in.NodeId, name)
	}
	e, err := dir.mkdir(fs.request(cancel, &in.InHeader), name, in.Mode)
	if err == nil {
		err = fs.answerEntry(parent, name, e, out)
	}
	return fs.status(err, in.NodeId, name)
}

func (fs *filesystem) Unlink(_ <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	dir, ok := fs.inodes.get(header.NodeId).node.(remover)
	if !ok {
		return fs.status(errReadOnly, header.NodeId, name)
	}
	return fs.status(dir.remove(name), header.NodeId, name)
}

// Rmdir is Unlink, since the kernel has checked the type.
func (fs *filesystem) Rmdir(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.Unlink(cancel, header, name)
}

func (fs *filesystem) Rename(cancel <-chan struct{}, in *fuse.RenameIn, name, newName string) fuse.Status {
	to, ok := fs.inodes.get(in.Newdir).node.(incomingDir)
	if !ok {
		return fs.status(errReadOnly, in.Newdir, newName)
	}
	if in.Flags&^renameNoReplace != 0 {
		return fuse.EINVAL
	}
	from, ok := fs.inodes.get(in.NodeId).node.(mover)
	if !ok {
		return fs.status(errReadOnly, in.NodeId, name)
	}
	r, noReplace := fs.request(cancel, &in.InHeader), in.Flags != 0
	source, err := from.lookup(r, name)
	if err == nil {
		if err = from.move(r, name, to, newName, noReplace); err != nil && noReplace {
			fs.refusedMoves.add(moveKey{in.NodeId, name, in.Pid}, source)
		}
	}
	return fs.status(err, in.Newdir, newName)
}

func (fs *filesystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	target := fs.inodes.get(in.NodeId)
	var err error = errReadOnly
	switch n := target.node.(type) {
	case incomingFile:
		if err = fs.truncate(n, in); err == nil {
			n.SetAttr(func(a *spool.Attr) { applyAttr(in, a) })
		}
	case incomingDir:
		err = nil
		n.setAttr(func(a *spool.Attr) { applyAttr(in, a) })
	}
	if err != nil {
		return fs.status(err, in.NodeId, "")
	}
	return fs.answerAttr(target, out)
}

func (fs *filesystem) truncate(file incomingFile, in *fuse.SetAttrIn) error {
	size, ok := in.GetSize()
	if !ok {
		return nil
	}
	if fh, ok := in.GetFh(); ok {
		return fs.files.get(fh).(incomingHandle).Truncate(int(in.Pid), int64(size))
	}
	return file.Truncate(int64(size))
}

func applyAttr(in *fuse.SetAttrIn, a *spool.Attr) {
	if mode, ok := in.GetMode(); ok {
		a.Mode = mode
	}
	if uid, ok := in.GetUID(); ok {
		a.UID = uid
	}
	if gid, ok := in.GetGID(); ok {
		a.GID = gid
	}
	if modTime, ok := in.GetMTime(); ok {
		a.ModTime = modTime
	}
}

// onIncoming runs op if a handle is of a file in incoming/. Others have nothing to flush or sync.
func (fs *filesystem) onIncoming(header *fuse.InHeader, fh uint64, op func(*spool.Handle) error) fuse.Status {
	if h, ok := fs.files.get(fh).(incomingHandle); ok {
		return fs.status(op(h.Handle), header.NodeId, "")
	}
	return fuse.OK
}

func (fs *filesystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	pid := int(in.Pid)
	if in.WriteFlags&fuse.WRITE_CACHE != 0 {
		pid = spool.Kernel
	}
	return uint32(len(data)), fs.onIncoming(&in.InHeader, in.Fh, func(h *spool.Handle) error {
		return h.WriteAt(pid, data, int64(in.Offset))
	})
}

func (fs *filesystem) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	return fs.onIncoming(&in.InHeader, in.Fh, func(h *spool.Handle) error { return h.Flush(int(in.Pid)) })
}

func (fs *filesystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return fs.onIncoming(&in.InHeader, in.Fh, (*spool.Handle).Sync)
}

// Fallocate extends a file, and reserves no blocks.
func (fs *filesystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	if in.Mode&^allocKeepSize != 0 {
		return fuse.ENOTSUP
	}
	file, ok := fs.inodes.get(in.NodeId).node.(incomingFile)
	end := int64(in.Offset + in.Length)
	if !ok || in.Mode != 0 || end <= file.Attr().Size {
		return fuse.OK
	}
	return fs.onIncoming(&in.InHeader, in.Fh, func(h *spool.Handle) error { return h.Truncate(int(in.Pid), end) })
}

// unsupported answers a request to make anything but a file or a directory.
// ENOTSUP makes SFTP servers, which rename by linking, use rename.
func (fs *filesystem) unsupported(parent uint64) fuse.Status {
	if _, ok := fs.inodes.get(parent).node.(incomingDir); ok {
		return fuse.Status(syscall.ENOTSUP)
	}
	return fs.status(errReadOnly, parent, "")
}

func (fs *filesystem) Link(_ <-chan struct{}, in *fuse.LinkIn, _ string, _ *fuse.EntryOut) fuse.Status {
	return fs.unsupported(in.NodeId)
}

func (fs *filesystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, _ string, _ *fuse.EntryOut) fuse.Status {
	return fs.unsupported(in.NodeId)
}

func (fs *filesystem) Symlink(_ <-chan struct{}, header *fuse.InHeader, _, _ string, _ *fuse.EntryOut) fuse.Status {
	return fs.unsupported(header.NodeId)
}
