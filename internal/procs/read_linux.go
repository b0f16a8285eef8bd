package procs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

// ownProc reports whether /proc is that of our pid namespace. In another's, the
// pids of requests would name other processes.
var ownProc = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// path returns the name of a file about pid, which does not exist if pid cannot be named.
func path(pid int, name string) string {
	if !ownProc() {
		pid = 0
	}
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}

// gone reports whether an error says that a process or a descriptor does not exist.
func gone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

// outOfSight reports whether an error says that a process is gone, or not ours to inspect.
func outOfSight(err error) bool { return gone(err) || errors.Is(err, fs.ErrPermission) }

// readAll returns all that read gives of a file, or nothing. It spares the cost of an os.File.
func readAll(name string, read func(fd int, buf []byte) (int, error)) ([]byte, error) {
	fd, err := eintr.RetryValue(func() (int, error) { return unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	content := make([]byte, 0, 4096)
	for {
		content = slices.Grow(content, 1024)
		n, err := eintr.RetryValue(func() (int, error) { return read(fd, content[len(content):cap(content)]) })
		if err != nil {
			return nil, err
		} else if n == 0 {
			return content, nil
		}
		content = content[:len(content)+n]
	}
}

func read(name string) ([]byte, error) { return readAll(name, unix.Read) }

// list returns the names in a directory.
func list(dir string) ([]string, error) {
	entries, err := readAll(dir, unix.ReadDirent)
	_, _, names := unix.ParseDirent(entries, -1, nil)
	return names, err
}

// statusField returns the value of a "Name:\tvalue" line, other than the first.
func statusField(status []byte, name string) string {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.TrimSpace(value))
}
