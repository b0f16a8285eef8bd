package fusefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/eintr"
)

// mountInfo is a line of the system's list of mounts.
type mountInfo struct {
	point  string
	source string
	root   string // the directory of the file system that is mounted there
	device uint64
	ours   bool
	// trusted says that this user, or root, made the mount.
	trusted bool
}

// Unmount ends the mount at mountpoint, which another process may be serving or
// may have left dead. If it is busy, it leaves the tree at once, and its server
// ends when the last open file is closed.
func Unmount(mountpoint string) error {
	m, ok := findMount(resolve(mountpoint))
	if !ok || !m.ours {
		return fmt.Errorf("%s is not a deltafs mount point", mountpoint)
	}
	flushLines(m.point)
	return detach(m.point)
}

// flushLines lets a mount commit the lines that wait, which otherwise it would
// do only after the unmount has returned. It gives up on one that does not answer.
func flushLines(point string) {
	const patience = 10 * time.Second
	done := make(chan struct{})
	go func() {
		defer close(done)
		if fd, err := eintr.RetryValue(func() (int, error) { return syscall.Open(point, os.O_RDONLY|syscall.O_CLOEXEC, 0) }); err == nil {
			_ = syscall.Fsync(fd) // the mount logs a failure, and keeps the lines
			_ = syscall.Close(fd)
		}
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// findMount returns the topmost mount at a resolved path.
func findMount(point string) (found mountInfo, ok bool) {
	for _, m := range mounts() {
		if m.point == point {
			found, ok = m, true
		}
	}
	return found, ok
}

// prepareMountpoint resolves a mount point, and clears dead mounts from it.
func prepareMountpoint(mountpoint string) (string, error) {
	point := resolve(mountpoint)
	for {
		m, ok := findMount(point)
		if !ok || !m.ours {
			break
		}
		// Unlike stat, statfs is never answered from the kernel's cache.
		var st syscall.Statfs_t
		if err := eintr.Retry(func() error { return syscall.Statfs(point, &st) }); !isDead(err) {
			return "", fmt.Errorf("%s is already a mount of %s", mountpoint, m.source)
		}
		if err := detach(point); err != nil {
			return "", fmt.Errorf("clear the dead mount: %w", err)
		}
	}
	if info, err := os.Stat(point); err != nil {
		return "", fmt.Errorf("mount point: %w", err)
	} else if !info.IsDir() {
		return "", fmt.Errorf("mount point %s is not a directory", mountpoint)
	}
	return point, nil
}

func isDead(err error) bool {
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED) || errors.Is(err, syscall.ENXIO)
}

// resolve returns the absolute path without symlinks, as far as it can be followed.
func resolve(name string) string {
	if abs, err := filepath.Abs(name); err == nil {
		name = abs
	}
	const maxLinks = 40
	for range maxLinks {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			return resolved
		}
		parent := filepath.Dir(name)
		if parent == name {
			break
		}
		// The last name is missing, is a dead mount, or is a link to one.
		parent = resolve(parent)
		name = filepath.Join(parent, filepath.Base(name))
		target, err := os.Readlink(name)
		if err != nil {
			break
		}
		if name = target; !filepath.IsAbs(target) {
			name = filepath.Join(parent, target)
		}
	}
	return name
}

// below returns the rest of name, if it is dir or lies in it.
func below(dir, name string) (rest string, ok bool) {
	if name == dir {
		return "", true
	}
	if rest, ok = strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/"); !ok {
		return "", false
	}
	return rest, true
}
