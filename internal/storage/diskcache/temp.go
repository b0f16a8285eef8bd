package diskcache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/eintr"
)

// warnEvery is the least time between warnings about the directory.
const warnEvery = time.Minute

// createTemp makes a file that is locked while open, so that a sweep can tell
// it from what a dead process left.
func (c *Cache) createTemp() (*os.File, error) {
	if err := c.makeDir(); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(c.dir, tempPrefix)
	if err != nil {
		return nil, err
	}
	tryLock(f, syscall.LOCK_EX)
	return f, nil
}

// tryLock reports whether it got the lock. NFS gives an exclusive one only on a file that is open for writing.
func tryLock(f *os.File, how int) bool {
	return eintr.Retry(func() error { return syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB) }) == nil
}

// makeDir makes the directory, or sees that it is private: whoever could rename
// entries could choose the rows that readers get.
func (c *Cache) makeDir() error {
	info, err := os.Stat(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(c.dir, 0o700)
	}
	if err == nil {
		err = checkOwner(c.dir, info)
	}
	if err == nil && info.Mode()&0o077 != 0 {
		err = os.Chmod(c.dir, info.Mode()&^0o077)
	}
	return err
}

func checkOwner(path string, info fs.FileInfo) error {
	if st, ok := info.Sys().(*syscall.Stat_t); ok && int(st.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", path)
	}
	return nil
}

// fallbackFile returns a nameless file in the system's temporary directory, in
// place of one that the cache's directory refused for the given cause.
func (c *Cache) fallbackFile(cause error) (*os.File, error) {
	if isFull(cause) {
		c.shrink()
	}
	now, last := time.Now().Unix(), c.warned.Load()
	if now-last >= int64(warnEvery.Seconds()) && c.warned.CompareAndSwap(last, now) {
		c.Logger.Warn("cannot write to the cache, so work is repeated; see --cache-dir and --cache-size", "error", cause)
	}
	f, err := os.CreateTemp("", "deltafs-")
	if err != nil {
		// Neither error is wrapped: a missing directory must not pass for a missing data file.
		return nil, fmt.Errorf("no place for a scratch file (see --cache-dir): %s; %s", cause.Error(), err.Error())
	}
	_ = os.Remove(f.Name())
	return f, nil
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
