package fusefs

import (
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/spool"
)

// errno is an answer that needs no explanation in the log. It is a type of its
// own, so that the ENOENT of a missing data file is not taken for one.
type errno syscall.Errno

func (e errno) Error() string { return syscall.Errno(e).Error() }

const (
	errNotFound = errno(syscall.ENOENT)
	errReadOnly = errno(syscall.EROFS)
	// errStale makes the kernel look a name up again.
	errStale = errno(syscall.ESTALE)
)

// toErrno returns the errno for an error, and whether the log must say more.
func toErrno(err error) (code syscall.Errno, explain bool) {
	if plain, ok := errors.AsType[errno](err); ok {
		return syscall.Errno(plain), false
	}
	if refusal, ok := errors.AsType[*spool.Error](err); ok {
		return refusal.Errno, refusal.Reason != ""
	}
	switch {
	case errors.Is(err, engine.ErrNoVersion), errors.Is(err, live.ErrNoDir):
		return syscall.ENOENT, false
	case errors.Is(err, live.ErrReplaced):
		return syscall.ESTALE, false
	case errors.Is(err, engine.ErrBadSelection):
		return syscall.EINVAL, true
	case errors.Is(err, engine.ErrTooLarge):
		return syscall.EFBIG, true
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return syscall.ENOSPC, true
	}
	return syscall.EIO, true
}

// status answers a request about an inode, or a name in it, and logs the cause of a failure.
func (fs *filesystem) status(err error, id uint64, name string) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	code, explain := toErrno(err)
	if code == syscall.EROFS && !explain {
		if path := printable.Line(fs.inodes.path(id, name)); fs.recent.isNew("write " + path) {
			fs.logger.Warn("refused a write: files go into a table's incoming/; to change rows, mkdir edit/NAME there and edit its rows.csv, or use deltafs update", "path", path)
		}
	}
	if explain && fs.ctx.Err() == nil && fs.recent.isNew(err.Error()) {
		fs.logger.Error(printable.Line(err.Error()), "path", printable.Line(fs.inodes.path(id, name)), "errno", code)
	}
	return fuse.Status(code)
}

func (fs *filesystem) logPanic(cause any) fuse.Status {
	fs.source.LogPanic(cause)
	return fuse.EIO
}

// recentErrors keeps a failure that is asked for again and again from filling the log.
type recentErrors struct {
	mu    sync.Mutex
	seen  map[string]bool
	since time.Time
}

func (r *recentErrors) isNew(message string) bool {
	const window, most = 10 * time.Second, 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > window || len(r.seen) >= most {
		r.seen, r.since = make(map[string]bool), time.Now()
	}
	isNew := !r.seen[message]
	r.seen[message] = true
	return isNew
}

// logWriter passes on the messages of the FUSE library.
type logWriter struct{ fs *filesystem }

func (w logWriter) Write(line []byte) (int, error) {
	w.fs.logger.Debug("fuse", "message", printable.Line(string(line)))
	return len(line), nil
}
