package spool

import (
	"slices"
	"syscall"
)

// Rename moves a file or directory within the inbox, for the thread pid. Unless the new name
// is hidden, it commits the finished files there as one version, and returns the outcome.
func (dir *Node) Rename(name string, to *Node, newName string, noReplace bool, pid int) error {
	in := dir.inbox
	if to.inbox != in {
		if in.edit != nil && to.inbox.edit == nil && to.inbox.location == in.location && dir.holdsCopyFile(name) {
			return refusal(syscall.EPERM, "a working copy commits when it is saved: in incoming/, all its rows would be appended again")
		}
		return errno(syscall.EXDEV) // mv then copies
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	both := func() []*Node { return []*Node{dir.children[name], to.children[newName]} }
	for _, n := range both() {
		for _, d := range slices.Collect(n.drops()) {
			d.catchUp()
		}
	}
	in.awaitCommits(both)
	n := dir.children[name]
	switch {
	case n == nil:
		return errno(syscall.ENOENT)
	case n.fixed || dir == in.edit:
		return errno(syscall.EPERM)
	case n == to.children[newName]:
		return nil
	}
	if err := to.checkTarget(newName, n.IsDir(), noReplace); err != nil {
		return err
	}
	if err := checkLogMove(dir, to); err != nil {
		return err
	}
	if !to.hidden() && !temporary(newName) {
		if err := n.checkFinished(to); err != nil {
			return err
		}
	}
	to.attach(newName, n)
	return n.arrive(renamer(pid))
}

// holdsCopyFile reports whether dir is a working copy, and name is one of its files of rows.
func (dir *Node) holdsCopyFile(name string) bool {
	dir.inbox.mu.Lock()
	defer dir.inbox.mu.Unlock()
	return dir.copyFiles[name] != nil
}

// checkTarget returns why a file or directory cannot take a name in dir, if so.
func (dir *Node) checkTarget(name string, isDir, noReplace bool) error {
	if err := dir.checkWritable(); err != nil {
		return err
	}
	switch old := dir.children[name]; {
	case len(name) > maxName:
		return errno(syscall.ENAMETOOLONG)
	case isDir && dir.lingers && temporary(name):
		// This is what a repeated "mv .d d" comes to, and it would wait for ever.
		return refusal(syscall.EPERM, "%s has just been committed, and is about to go: use mv -T, or a new name", dir.shownPath())
	case old == nil && namesWay(name, isDir, dir.fixed):
		return dir.refuseName(name)
	case old == nil && isDir:
		return dir.checkNearMiss(name)
	case old == nil:
		return nil
	case noReplace:
		return errno(syscall.EEXIST)
	case old.fixed:
		return errno(syscall.EPERM)
	case old.IsDir() && !isDir:
		return errno(syscall.EISDIR)
	case !old.IsDir() && isDir:
		return errno(syscall.ENOTDIR)
	case old.IsDir() && !old.vacant():
		return errno(syscall.ENOTEMPTY)
	case !old.IsDir() && len(old.drop.writers) > 0 && !old.drop.unchanged:
		return old.drop.busy()
	case !old.IsDir() && old.drop.state == pending && old.drop.timer != nil:
		return refusal(syscall.EBUSY, "%s is about to be committed", old.shownPath())
	}
	return nil
}

// checkFinished returns why n cannot take a final name in dir yet, if so. A file
// that is still open can, where its last close is able to commit it.
func (n *Node) checkFinished(dir *Node) error {
	for d := range n.drops() {
		unwatched := d.watch.uninspectable && n.inbox.spool.opts.Settle <= 0
		if len(d.writers) > 0 && (n.IsDir() || unwatched || replacesRows(dir.options())) {
			return d.busy()
		}
	}
	return nil
}

// arrive acts on a node that a rename has just put in its place.
func (n *Node) arrive(by renamer) error {
	if !n.IsDir() && n.copyFile() != nil {
		if n.drop.unchanged = false; n.drop.size == 0 && len(n.drop.writers) == 0 {
			return n.drop.refuseEmpty()
		}
	}
	if !n.hidden() && (n.IsDir() || len(n.drop.writers) == 0) {
		return n.commit(&by)
	}
	for d := range n.drops() {
		if d.state == pending && len(d.writers) == 0 {
			d.stopTimer()
			d.recordWaiting()
		}
	}
	return nil
}
