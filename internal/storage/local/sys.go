package local

import (
	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

func openAt(dir int, name string, flags int) (int, error) {
	return eintr.RetryValue(func() (int, error) { return unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0o666) })
}

func statAt(dir int, name string, st *unix.Stat_t, flags int) error {
	return eintr.Retry(func() error { return unix.Fstatat(dir, name, st, flags) })
}

func statFD(fd int, st *unix.Stat_t) error {
	return eintr.Retry(func() error { return unix.Fstat(fd, st) })
}

// closeFD closes a descriptor that was not written to, which has nothing to report.
func closeFD(fd int) { _ = unix.Close(fd) }
