package spool

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/procs"
)

// Create makes a file in dir, and opens it for the thread pid with open(2)'s flags.
func (dir *Node) Create(name string, attr Attr, pid, flags int) (*Node, *Handle, error) {
	in, opener, now := dir.inbox, identify(pid), procs.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := dir.checkTarget(name, false, true); err != nil {
		return nil, nil, err
	}
	if dir.inLines() {
		return dir.createLog(name, attr, flags)
	}
	n := in.newNode(false, attr)
	dir.attach(name, n)
	if err := n.restart(); err != nil {
		return nil, nil, err
	}
	h, err := n.drop.open(opener, now, flags)
	if err != nil {
		n.remove()
	}
	return n, h, err
}

// Open opens a file for the thread pid, with open(2)'s flags.
func (n *Node) Open(pid, flags int) (*Handle, error) {
	if d := n.logDrop(); d != nil {
		return d.openLog(flags)
	}
	in, opener, now := n.inbox, identify(pid), procs.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	if writable(flags) {
		if err := n.prepareRewrite(flags&os.O_TRUNC != 0, opener); err != nil {
			return nil, err
		}
	} else if n.parent == nil {
		return nil, errno(syscall.ESTALE)
	}
	return n.drop.open(opener, now, flags)
}

// Truncate sets the size of a file by its name, which alone commits nothing.
func (n *Node) Truncate(size int64) error {
	if d := n.logDrop(); d != nil {
		return d.logChanged(d.log.truncate(size))
	}
	in := n.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := n.prepareRewrite(size == 0, caller{}); err != nil {
		return err
	}
	d := n.drop
	return d.change(size, true, func() error { return os.Truncate(d.path(), size) })
}

func writable(flags int) bool { return flags&syscall.O_ACCMODE != os.O_RDONLY }

// prepareRewrite readies an existing name to be written again.
func (n *Node) prepareRewrite(truncate bool, opener caller) error {
	n.drop.catchUp()
	if d := n.drop; d.direct() && opener.inspectable && d.heldByOther(opener) {
		return d.busy()
	}
	if d := n.drop; d.state == pending && len(d.writers) == 0 && d.timer != nil && d.direct() {
		_ = n.commit(nil) // its turn had come; the job logs the outcome
	}
	n.inbox.awaitCommits(func() []*Node { return []*Node{n} })
	switch d := n.drop; {
	case n.inbox.closed:
		return errUnmounting
	case n.parent == nil:
		return errno(syscall.ESTALE) // the kernel looks the name up again
	case d.unfinished != nil && !truncate:
		return d.unfinished
	case d.state == committed && !truncate:
		return refusal(syscall.EPERM, "%s is committed, and cannot be added to: write the new rows to a new name, "+
			"or build the file under a temporary name and rename it", n.shownPath())
	case d.state == pending && d.writers[d.author] && (truncate || d.direct()):
		return d.busy()
	case d.state == committed, truncate && d.size > 0:
		err := n.restart()
		n.drop.truncated = true
		return err
	}
	return nil
}

func (d *drop) busy() error {
	return refusal(syscall.EBUSY, "%s is still open for writing", d.node.shownPath())
}

// restart gives n new, empty content.
func (n *Node) restart() error {
	n.attr.ModTime = time.Now()
	if err := createEmpty(n.newDrop().path()); err != nil {
		n.remove()
		return fmt.Errorf("make a file in the state directory: %w", err)
	}
	return nil
}

func (d *drop) open(opener caller, now procs.Epoch, flags int) (*Handle, error) {
	if err := d.checkUnseen(flags); err != nil {
		return nil, err
	}
	if writable(flags) && opener.undetermined {
		return nil, errUndetermined
	}
	if writable(flags) && !opener.inspectable && d.direct() {
		return nil, d.refuseUninspectable()
	}
	file, err := os.OpenFile(d.path(), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	h := &Handle{drop: d, file: file, writable: writable(flags), appends: flags&os.O_APPEND != 0, knownAuthor: d.author}
	if h.writable {
		if len(d.writers) == 0 {
			d.watch = watch{since: now}
		}
		d.stopTimer()
		d.writers[h] = true
		d.watch.add(opener)
	}
	return h, nil
}

// refuseUninspectable rejects a direct write by a process whose death would look like a close.
func (d *drop) refuseUninspectable() error {
	reason := refusal(syscall.EPERM, "%s was refused: its writer cannot be inspected (it is outside this pid namespace, "+
		"or its /proc entry is unreadable), so a cut file would look finished.\n"+
		"Write to a temporary name, such as NAME.tmp, and rename it; or mount with --settle 5s.\n"+
		"The copy kept here ends where the writing was refused.", d.node.shownPath())
	return d.node.newJob().refuse(reason)
}
