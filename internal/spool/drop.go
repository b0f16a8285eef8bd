package spool

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/printable"
)

var errUnmounting = refusal(syscall.EIO, "the mount is ending")

type dropState int

const (
	pending    dropState = iota // being written, or waiting
	committing                  // in the hands of a job
	committed                   // lingering
	gone                        // rejected, aborted, removed or expired
	logging                     // a file in lines/, whose log does all the work
)

// drop is one content of a file, from its creation or truncation to its commit.
type drop struct {
	node  *Node
	id    string // names its data and its record in the mount's directory
	state dropState
	log   *logFile
	size  int64
	// failure is what writes and closes report once the drop has gone wrong.
	failure error
	// unfinished, if set, is why the content may not be whole. Then it never commits.
	unfinished error
	created    time.Time
	noRows     bool // its last try at a commit found none
	unchanged  bool // it is what a working copy last saved, and so needs no record or commit
	truncated  bool // it replaced earlier content in place
	unseen     bool // it was restored after such content was refused, and not opened since

	writers map[*Handle]bool // the handles that may still write
	author  *Handle          // the last of them that wrote
	watch   watch
	writing int // writes in progress

	recorded     stage    // the stage in its record, if it has one
	durable      bool     // the data and the record are synced, and so the record's updates must be
	acknowledged bool     // some of the data was reported durable, so only its user may delete it
	planned      *attempt // its first commit, for as long as each line of its record names that
	attempts     []attempt
	timer        *time.Timer // to settle, or to end the linger
}

// newDrop gives n fresh content, whose data file the caller must provide.
func (n *Node) newDrop() *drop {
	if n.drop != nil {
		n.drop.discard()
	}
	n.drop = &drop{node: n, id: n.inbox.spool.newID(), writers: make(map[*Handle]bool), created: time.Now(), planned: n.inbox.plan()}
	return n.drop
}

func (d *drop) path() string { return d.node.inbox.spool.path(d.id) }

// direct reports whether the drop commits at its last close.
func (d *drop) direct() bool { return d.node.inbox.spool.opts.Settle <= 0 && !d.node.hidden() }

func (d *drop) stored(path string) storedFile {
	return storedFile{Path: rawText(path), Data: d.id, Attempts: d.attempts}
}

func (d *drop) asRecord(stage stage) record {
	in := d.node.inbox
	r := record{Stage: stage, Table: rawText(in.location), Path: rawText(d.node.path()), Files: []storedFile{d.stored("")}}
	if !d.durable {
		r.Boot, r.Planned = in.spool.boot, d.planned
	}
	return r
}

func (d *drop) record(stage stage) error {
	if d.durable {
		d.planned = nil
	}
	err := d.node.inbox.spool.writeRecord(d.id, d.asRecord(stage), d.durable)
	d.recorded = stage
	return err
}

// recordWaiting records a closed file that is not committed now, so that it outlives the mount.
func (d *drop) recordWaiting() {
	if d.size == 0 || d.unfinished != nil || d.unchanged {
		return
	}
	if err := d.record(stageWaiting); err != nil {
		d.node.inbox.logger.Error("cannot record a waiting file", "file", d.node.shownPath(), "error", printable.Line(err.Error()))
	}
}

func (d *drop) removeRecord() {
	if d.recorded != "" {
		_ = d.node.inbox.spool.state.remove(d.path() + recordSuffix) // a record without data is ignored
		d.recorded = ""
	}
}

// writersGone acts on a drop that nobody can write to any more.
func (d *drop) writersGone() {
	in := d.node.inbox
	clear(d.writers)
	in.changed.Broadcast()
	if !in.closed {
		d.node.endSparkJob()
	}
	if d.size == 0 && d.node.copyFile() != nil {
		d.refuseIfLeftEmpty()
	}
	if d.state != pending || d.size == 0 || d.unfinished != nil || d.unchanged || in.closed {
		return
	}
	if d.recordWaiting(); d.node.hidden() {
		return
	}
	d.schedule(in.spool.opts.Settle, func() {
		if d.state == pending && len(d.writers) == 0 {
			_ = d.node.commit(nil) // nobody is left to tell; the job logs it
		}
	})
}

// schedule runs f with the inbox locked, in place of what was scheduled before.
func (d *drop) schedule(delay time.Duration, f func()) {
	d.stopTimer()
	var timer *time.Timer
	timer = d.node.inbox.after(delay, func() {
		if d.timer == timer {
			f()
		}
	})
	d.timer = timer
}

func (d *drop) stopTimer() {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}

// linger keeps a finished name for a while. In a working copy, it stays.
func (d *drop) linger() {
	if d.node.copyFile() != nil {
		d.state, d.unchanged, d.acknowledged = pending, true, false
		d.attempts, d.author = nil, nil
		return
	}
	d.state = committed
	d.schedule(d.node.inbox.spool.opts.Linger, d.node.remove)
}

// abort ends a drop whose content may not be whole, and moves it to rejected/,
// unlocking the inbox meanwhile.
func (d *drop) abort(cause error) {
	if d.state != pending || d.unfinished != nil || d.unchanged {
		return
	}
	in, code := d.node.inbox, failureErrno(cause)
	d.failure = errno(code)
	// To keep what filled the disk would only make the next file fail.
	if d.size == 0 || code == syscall.ENOSPC && !d.acknowledged {
		in.logger.Warn("discarded an unfinished file", "file", d.node.shownPath(), "cause", printable.Line(cause.Error()))
		d.node.removeRefused()
		return
	}
	d.unfinished = refusal(code, "%s", cutShort(d.node.shownPath(), printable.Line(cause.Error())))
	if d.recorded != stageOpen {
		_ = d.record(stageOpen) // it matters only if the move fails too
	}
	if in.spool.enter() { // or else the end of the mount moves it
		defer in.spool.commits.Done()
		_ = d.node.newJob().refuse(d.unfinished)
	}
}

func cutShort(file, cause string) string {
	return fmt.Sprintf("%s may be cut short: %s.\nCheck how it ends, and move it back to commit it.\n", file, cause)
}

// discard deletes the drop's data. Open handles can still read it.
func (d *drop) discard() {
	if d.log != nil {
		d.log.removed.Store(true)
	}
	if d.state == gone || d.log != nil {
		return
	}
	in := d.node.inbox
	withdrawn := d.state == pending && d.acknowledged
	d.state = gone
	d.stopTimer()
	clear(d.writers)
	in.changed.Broadcast()
	in.spool.space.move(-d.size, 0)
	d.removeRecord()
	_ = in.spool.state.remove(d.path()) // a rejected file has moved; anything else goes with the mount's directory
	if withdrawn {
		_ = in.spool.state.sync(in.spool.dir) // or a power cut could offer it again, beside what replaced it
	}
}

// failureErrno returns the errno for a failure of the disk or the store.
func failureErrno(err error) syscall.Errno {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Errno
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return syscall.ENOSPC
	}
	return syscall.EIO
}
