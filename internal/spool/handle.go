package spool

import (
	"errors"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/procs"
)

// Kernel is the pid of a write that the kernel makes for a memory mapping.
const Kernel = -1

var errUndetermined = refusal(syscall.EIO, "/proc did not tell whether a writer was dying; the mount may be out of descriptors or memory")

// Handle is an open file in incoming/. Its descriptor may be duplicated and
// inherited, so Flush comes once for each close, and Release after the last.
type Handle struct {
	drop     *drop
	file     *os.File
	writable bool
	appends  bool
	// knownAuthor wrote the bytes that were there at the open.
	knownAuthor *Handle
	closing     bool // the last request was a Flush
	killed      bool // in lines/, the last close was a process's death
}

// ReadAt reads what has been written.
func (h *Handle) ReadAt(p []byte, off int64) (int, error) {
	if log := h.drop.log; log != nil {
		return 0, log.refuseRead()
	}
	return h.file.ReadAt(p, off)
}

// WriteAt writes for the thread pid. After a failure the file never commits.
func (h *Handle) WriteAt(pid int, p []byte, off int64) error {
	if d := h.drop; d.log != nil {
		return d.logChanged(d.log.write(h, p, off))
	}
	end := off + min(int64(len(p)), math.MaxInt64-off)
	return h.change(pid, end, false, func() error {
		_, err := h.file.WriteAt(p, off)
		return err
	})
}

// Truncate sets the size for the thread pid.
func (h *Handle) Truncate(pid int, size int64) error {
	if d := h.drop; d.log != nil {
		return d.logChanged(d.log.truncate(size))
	}
	return h.change(pid, size, true, func() error { return h.file.Truncate(size) })
}

func (h *Handle) change(pid int, end int64, resize bool, apply func() error) error {
	d, in := h.drop, h.drop.node.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	var writer caller
	isNew := pid != Kernel && !d.watch.threads[pid]
	if isNew {
		in.unlocked(func() { writer = identify(pid) })
	}
	if d.unchanged = false; writer.undetermined {
		d.abort(errUndetermined)
	}
	if err := d.checkOpen(); err != nil {
		return err
	}
	if d.direct() && h.wouldMix() {
		return d.busy()
	}
	if isNew {
		d.watch.addWriter(writer)
	}
	if d.direct() && d.watch.uninspectable {
		return d.refuseUninspectable()
	}
	d.stopTimer()
	d.author, d.writers[h], h.closing = h, true, false
	d.watch.resized = d.watch.resized || resize && end > d.size
	return d.change(end, resize, apply)
}

// wouldMix reports whether a write would land among the bytes of another handle,
// which is still open, or wrote them after this one was opened.
func (h *Handle) wouldMix() bool {
	d := h.drop
	return d.author != h && (d.writers[d.author] || d.author != h.knownAuthor && !h.appends)
}

// checkOpen waits for a commit under way, and returns why d cannot be changed, if so.
func (d *drop) checkOpen() error {
	in := d.node.inbox
	for d.state == committing {
		in.changed.Wait()
	}
	switch {
	case d.failure != nil:
		return d.failure
	case in.closed:
		return errUnmounting
	case d.state != pending:
		return refusal(syscall.EIO, "a write came after %s was committed or removed", printable.Line(d.node.name))
	}
	return nil
}

// change runs apply, with the inbox unlocked, which makes the data reach end; or
// with resize, stop there.
func (d *drop) change(end int64, resize bool, apply func() error) error {
	in := d.node.inbox
	var err error
	if d.recorded != stageOpen {
		err = d.record(stageOpen)
	}
	d.durable, d.unchanged = false, false
	reserved := max(end-d.size, 0)
	if err == nil {
		d.writing++
		in.unlocked(func() {
			if err = in.spool.reserve(reserved); err == nil {
				err = apply()
			} else {
				reserved = 0
			}
		})
		d.writing--
		in.changed.Broadcast()
		in.spool.space.move(-reserved, 0)
	}
	if err != nil {
		d.abort(err)
		return errno(failureErrno(err))
	}
	if d.state != gone && (resize || end > d.size) {
		in.spool.space.move(end-d.size, 0)
		d.size = end
	}
	d.node.attr.ModTime = time.Now()
	return nil
}

// Sync makes the data outlast a power cut, after which it is in rejected/. It commits nothing.
func (h *Handle) Sync() error {
	d, in := h.drop, h.drop.node.inbox
	if d.log != nil {
		return d.log.sync()
	}
	err := in.spool.state.syncFile(h.file)
	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil && d.state == pending && d.recorded != "" && !d.acknowledged {
		in.unlocked(func() { err = in.spool.syncRecord(d.id) })
		d.acknowledged = err == nil
	}
	if err != nil {
		d.abort(err)
	}
	return d.failure
}

// Flush is a close by the thread pid. If that was the last close of a file
// under its final name, it commits the file and returns the outcome.
func (h *Handle) Flush(pid int) error {
	if !h.writable {
		return nil
	}
	if log := h.drop.log; log != nil {
		log.closed(h, pid)
		return nil
	}
	process, fate := procs.Inspect(pid)
	d, in := h.drop, h.drop.node.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	h.closing = true
	d.watch.closes++
	switch { // any branch may unlock the inbox for a while
	case fate == procs.Killed:
		d.abort(errors.New("a signal ended a process that had it open"))
	case fate == procs.Undetermined:
		d.abort(errUndetermined)
	case fate == procs.Failed && d.watch.wrote[process]:
		d.abort(errors.New("its writer exited with a failure while it had it open"))
	case d.state == pending && in.closed:
		return errUnmounting
	case d.state != pending || d.size == 0 || d.unfinished != nil || d.unchanged:
	case !d.node.hidden() && !d.direct():
		h.makeDurable()
	default:
		hidden := d.node.hidden()
		// The search unlocks the inbox, so the drop may have been renamed or ended by its return.
		lastClose := d.search(pid) == procs.Free && d.state == pending
		if lastClose && hidden {
			d.recordWaiting() // RELEASE does so too, but only after this close has returned
		} else if lastClose && d.direct() {
			return d.node.commit(nil)
		}
	}
	for d.state == committing {
		in.changed.Wait()
	}
	return d.failure
}

// makeDurable makes a file that is yet to settle durable, since its close succeeds now.
// It unlocks the inbox meanwhile.
func (h *Handle) makeDurable() {
	d := h.drop
	if d.recorded == stageWaiting && d.durable {
		return
	}
	var err error
	d.node.inbox.unlocked(func() { err = d.node.inbox.spool.state.syncFile(h.file) })
	if err == nil && d.state == pending && d.unfinished == nil {
		d.durable, d.acknowledged = true, true
		err = d.record(stageWaiting)
	}
	if err != nil {
		d.abort(err)
	}
}

// Release ends the handle. A finished file that no Flush committed commits now.
func (h *Handle) Release() {
	d, in := h.drop, h.drop.node.inbox
	if d.log != nil {
		d.log.release(h)
		return
	}
	in.mu.Lock()
	if d.writers[h] {
		if delete(d.writers, h); len(d.writers) == 0 {
			d.writersGone()
		}
	}
	in.mu.Unlock()
	h.file.Close()
}
