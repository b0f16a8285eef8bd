package spool

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/printable"
)

// RejectedPath returns where a name below rejected/ is on disk, for reading. For
// "" that is the directory itself, which exists only after a first rejection.
func (in *Inbox) RejectedPath(name string) string {
	kept := in.files.rejected(name)
	if isReason(name) && !exists(kept) {
		return in.discardedReason(name)
	}
	return kept
}

func isReason(name string) bool {
	return strings.HasSuffix(name, reasonSuffix) && !strings.Contains(name, "/")
}

// discardedReason is where the reason of a discarded file lingers, unlisted, so that
// "rm NAME NAME.error" succeeds.
func (in *Inbox) discardedReason(name string) string {
	return in.spool.path(tableKey(in.location+"\x00"+name) + reasonSuffix)
}

// Discard removes a file or an empty directory below rejected/, with its reason.
func (in *Inbox) Discard(name string) error {
	guard, err := in.spool.state.lock()
	if err != nil {
		return err
	}
	defer guard.Close()
	if err := in.files.remove(in.RejectedPath(name)); err != nil {
		return plainErrno(err)
	}
	if !isReason(name) && !strings.Contains(name, "/") {
		// A power cut must not bring the file back without the commits that were tried for it.
		if err := in.files.sync(in.files.rejected("")); err != nil {
			return err
		}
		reason := in.discardedReason(name + reasonSuffix)
		if in.files.rename(in.files.rejected(name+reasonSuffix), reason) == nil {
			time.AfterFunc(in.spool.opts.Linger, func() { _ = os.Remove(reason) })
		}
		in.files.removeNotes(name)
	}
	return nil
}

// plainErrno passes on the errnos that mean the same in the mount as on disk.
func plainErrno(err error) error {
	for _, code := range []syscall.Errno{syscall.ENOENT, syscall.ENOTEMPTY} {
		if errors.Is(err, code) {
			return errno(code)
		}
	}
	return err
}

// Retry moves a file or directory from rejected/ to name in dir, and commits it
// as a rename within incoming/ by the thread pid would. owner gives its new attributes.
func (dir *Node) Retry(rejected, name string, noReplace bool, owner Attr, pid int) error {
	in := dir.inbox
	if isReason(rejected) {
		return refusal(syscall.EPERM, "rejected/%s is a reason, not data", printable.Line(rejected))
	}
	info, err := os.Lstat(in.files.rejected(rejected))
	if err != nil {
		return plainErrno(err)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if dir.inLines() {
		return refusal(syscall.EPERM, "rejected/%s is a whole file, and not a log: move it to incoming/", printable.Line(rejected))
	}
	in.awaitCommits(func() []*Node { return []*Node{dir.children[name]} })
	if err := dir.checkTarget(name, info.IsDir(), noReplace); err != nil {
		return err
	}
	node, err := dir.takeBack(rejected, name, owner)
	if err != nil {
		return err
	}
	return node.arrive(renamer(pid))
}

// takeBack moves rejected files into the spool. Each is on record, with the
// commits that were tried for it, before it leaves rejected/.
func (dir *Node) takeBack(rejected, name string, owner Attr) (*Node, error) {
	in := dir.inbox
	guard, err := in.spool.state.lock()
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	top, inside, _ := strings.Cut(rejected, "/")
	attempts, err := in.files.readAttempts(top)
	if err != nil {
		return nil, err
	}
	root := in.files.rejected(rejected)
	nodes := map[string]*Node{filepath.Dir(root): dir}
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		node := in.newNode(entry.IsDir(), owner)
		nodes[file] = node
		if file == root {
			dir.attach(name, node)
		} else {
			nodes[filepath.Dir(file)].attach(entry.Name(), node)
		}
		if entry.IsDir() {
			return nil
		}
		return node.adopt(file, attempts[strings.TrimPrefix(path.Join(inside, file[len(root):]), "/")])
	})
	if err != nil {
		return nil, plainErrno(err)
	}
	// The files must be safe in their new place before their directories go.
	if err := in.files.sync(in.spool.dir); err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(root), in.files.sync(filepath.Dir(root))); err != nil {
		return nil, err
	}
	if inside == "" {
		in.files.removeNotes(top)
	}
	return nodes[root], nil
}

// adopt makes a rejected file the content of n.
func (n *Node) adopt(file string, attempts []attempt) error {
	spool := n.inbox.spool
	d := n.newDrop()
	d.attempts, d.durable, d.acknowledged = attempts, true, true
	info, err := os.Lstat(file)
	if err == nil {
		err = d.record(stageWaiting)
	}
	if err == nil {
		err = spool.state.rename(file, d.path())
	}
	if err != nil {
		n.remove()
		return err
	}
	d.size = info.Size()
	spool.space.move(d.size, -d.size)
	return nil
}
