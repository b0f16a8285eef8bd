package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/eintr"
)

// formatLine is the content of the state directory's format file.
const formatLine = "deltafs state 1\n"

// StateDir returns the absolute path of the chosen state directory or, for "", of the default one.
func StateDir(chosen string) (string, error) {
	if chosen != "" {
		return filepath.Abs(chosen)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "deltafs"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil { // mount(8) and systemd set no HOME
		u, err := user.Current()
		if err != nil {
			return "", fmt.Errorf("no place for the state directory: %w: give --state-dir", err)
		}
		home = u.HomeDir
	}
	return filepath.Abs(filepath.Join(home, ".local", "state", "deltafs"))
}

// stateDir is a state directory.
type stateDir struct {
	disk
	root string
}

func (s stateDir) path(names ...string) string {
	return filepath.Join(append([]string{s.root}, names...)...)
}

// join makes a directory for a new mount, and returns the lock that shows it alive.
func (s stateDir) join() (dir string, alive *os.File, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("state directory %s: %w", s.root, err)
		}
	}()
	if err := s.mkdirAll(s.root); err != nil {
		return "", nil, err
	}
	guard, err := s.lock()
	if err != nil {
		return "", nil, err
	}
	defer guard.Close()
	isNew, err := s.checkFormat()
	if err != nil {
		return "", nil, err
	}
	for _, name := range []string{"mounts", "tables"} {
		if err := makePrivate(s.path(name)); err != nil {
			return "", nil, err
		}
	}
	if isNew {
		if err := s.writeFormat(); err != nil {
			return "", nil, err
		}
	}
	if dir, err = os.MkdirTemp(s.path("mounts"), ""); err != nil {
		return "", nil, err
	}
	alive, err = lockFile(filepath.Join(dir, "lock"), syscall.LOCK_NB)
	return dir, alive, err
}

// leave unlocks and deletes the directory of a mount that has nothing left to keep.
// NFS and FUSE turn a deleted file into a hidden one until its last close has
// reached them, so the lock is closed first. What stays goes at the next recovery.
func (s stateDir) leave(dir string, alive *os.File) {
	const tries, pause = 3, 10 * time.Millisecond
	if guard, err := s.lock(); err == nil { // or a recovery might make the lock anew
		defer guard.Close()
	}
	alive.Close()
	for range tries {
		if os.RemoveAll(dir) == nil {
			return
		}
		time.Sleep(pause)
	}
}

func (s stateDir) checkFormat() (isNew bool, err error) {
	line, err := os.ReadFile(s.path("format"))
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(line) == 0:
		return true, nil
	case err == nil && string(line) != formatLine:
		return false, fmt.Errorf("its format is %q and this release reads %q: upgrade deltafs, or give another --state-dir",
			strings.TrimSpace(string(line)), strings.TrimSpace(formatLine))
	}
	return false, err
}

// writeFormat completes a new state directory. A torn format would keep every mount out.
func (s stateDir) writeFormat() error {
	temp := s.path("format.tmp")
	if err := errors.Join(s.writeSynced(temp, []byte(formatLine)), s.sync(s.root)); err != nil {
		return err
	}
	return s.rename(temp, s.path("format"))
}

// makePrivate makes a directory that only we can enter, or checks the one that is there.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a directory of this user's: give another --state-dir", dir)
	}
	return os.Chmod(dir, 0o700)
}

// lock excludes all others, in any process, who change rejected/ or join.
func (s stateDir) lock() (*os.File, error) { return lockFile(s.path("lock"), 0) }

// rejectedBytes measures the rejected files of all tables.
func (s stateDir) rejectedBytes() (total int64) {
	_ = filepath.WalkDir(s.path("tables"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil // what cannot be read is not counted
	})
	return total
}

// lockFile returns a locked file. Closing it releases the lock.
func lockFile(name string, flags int) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := eintr.Retry(func() error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|flags) }); err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return f, nil
}

// bootID differs after the machine restarts. Where that cannot be told, it differs each time.
func bootID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return uuid.NewString()
	}
	return strings.TrimSpace(string(id))
}
