package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

const statFlags = unix.O_PATH

// openWithoutLinks fails with ELOOP if any element of path is a symbolic link.
func openWithoutLinks(path string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := eintr.RetryValue(func() (int, error) { return unix.Openat2(unix.AT_FDCWD, path, &how) })
	if errors.Is(err, unix.EPERM) { // how some sandboxes refuse a newer system call
		err = errors.ErrUnsupported
	}
	return fd, err
}

// revalidate makes the kernel forget that a name was missing from dir, which
// was just opened. It reports whether the name is worth looking up again.
func revalidate(dir int, name string) bool {
	var st unix.Statfs_t
	if eintr.Retry(func() error { return unix.Fstatfs(dir, &st) }) != nil {
		return false
	}
	switch uint32(st.Type) {
	case unix.NFS_SUPER_MAGIC:
		return true // opening the directory has asked the server whether it changed
	case unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		// A name that is about to be made is always looked up afresh. Linux
		// refuses every hard link to a directory, so this makes nothing.
		return errors.Is(eintr.Retry(func() error { return unix.Linkat(dir, ".", dir, name, 0) }), unix.EEXIST)
	}
	return false
}

func renameNoReplace(dir int, from, to string) error {
	err := unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

// startWriteback lets the disk work while the writer does, which shortens the final sync.
func startWriteback(f *os.File, from, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), from, length, unix.SYNC_FILE_RANGE_WRITE)
}
