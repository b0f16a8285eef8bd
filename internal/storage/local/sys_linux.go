package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const statFlags = unix.O_PATH

// openWithoutLinks fails with ELOOP if any element of path is a symbolic link.
func openWithoutLinks(path string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
		if errors.Is(err, unix.EPERM) { // how some sandboxes refuse a newer system call
			err = errors.ErrUnsupported
		}
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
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
