package spool

import (
	"iter"
	"maps"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/ways"
)

// Attr is what stat shows of a node. Only Size means anything to a table.
type Attr struct {
	Mode     uint32 // permission bits
	UID, GID uint32
	ModTime  time.Time
	Size     int64
}

// Node is a file or directory in incoming/.
type Node struct {
	inbox    *Inbox
	inode    uint64
	children map[string]*Node      // nil for a file
	fixed    bool                  // a directory that the inbox provides
	opts     *engine.AppendOptions // of a fixed directory
	ways     []ways.Way            // of a fixed directory: those that its path chooses
	needsArg *ways.Way             // of a directory like upsert/, whose names are a way's argument

	parent  *Node
	name    string
	attr    Attr
	writer  uint32 // the user who made it, or last opened it for writing; chown does not change that
	drop    *drop  // a file's current content
	lingers bool   // a directory that was committed as a whole, and lingers

	jobOutput bool // a directory that a Spark job has written to

	copyFiles map[string]*copyFile // of a directory that is a working copy
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	Node *Node
}

func (in *Inbox) newNode(isDir bool, attr Attr) *Node {
	attr.ModTime = time.Now()
	n := &Node{inbox: in, inode: in.spool.serial.Add(1) + 1, attr: attr, writer: attr.UID} // 1 is the mount's root
	if isDir {
		n.children = make(map[string]*Node)
		n.attr.Mode |= (attr.Mode & 0o444) >> 2
	}
	return n
}

func (in *Inbox) newFixedDir(opts engine.AppendOptions) *Node {
	n := in.newNode(true, Attr{})
	n.fixed, n.opts = true, &opts
	return n
}

// SetWriter names the user whom the commit of a file is to record.
func (n *Node) SetWriter(uid uint32) {
	n.inbox.mu.Lock()
	defer n.inbox.mu.Unlock()
	n.writer = uid
}

// Inode returns the number that stat must report, which is small and never reused.
func (n *Node) Inode() uint64 { return n.inode }

// IsDir reports whether n is a directory.
func (n *Node) IsDir() bool { return n.children != nil }

// Fixed reports whether n is a directory that the inbox provides. It has no
// permissions or owner of its own.
func (n *Node) Fixed() bool { return n.fixed }

// IsLog reports whether n is a file in lines/.
func (n *Node) IsLog() bool { return n.logDrop() != nil }

// Attr returns n's attributes.
func (n *Node) Attr() Attr {
	n.inbox.mu.Lock()
	defer n.inbox.mu.Unlock()
	attr := n.attr
	if n.drop != nil {
		attr.Size = n.drop.size
	}
	return attr
}

// SetAttr lets change edit n's attributes, other than its size.
func (n *Node) SetAttr(change func(*Attr)) {
	n.inbox.mu.Lock()
	defer n.inbox.mu.Unlock()
	change(&n.attr)
}

// Lookup returns the node called name in dir. In upsert/, any list of keys is
// there, and in the directory of a way, so are the ways that combine with it.
func (dir *Node) Lookup(name string) (*Node, error) {
	dir.inbox.mu.Lock()
	defer dir.inbox.mu.Unlock()
	if child := dir.children[name]; child != nil {
		return child, nil
	}
	if child := dir.provideOnDemand(name); child != nil {
		return child, nil
	}
	return nil, errno(syscall.ENOENT)
}

// Entries lists dir in the order of names.
func (dir *Node) Entries() []Entry {
	dir.inbox.mu.Lock()
	defer dir.inbox.mu.Unlock()
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(dir.children)) {
		if child := dir.children[name]; !child.unused() {
			entries = append(entries, Entry{name, child})
		}
	}
	return entries
}

// Forget says that nobody refers to n any more, so that a directory
// which a mere lookup made can go.
func (n *Node) Forget() {
	if !n.fixed {
		return
	}
	n.inbox.mu.Lock()
	defer n.inbox.mu.Unlock()
	if n.onDemand() && len(n.children) == 0 && n.parent.children[n.name] == n {
		delete(n.parent.children, n.name) // n keeps its parent, for checkWritable
	}
}

// Mkdir makes a directory in dir.
func (dir *Node) Mkdir(name string, attr Attr) (*Node, error) {
	dir.inbox.mu.Lock()
	defer dir.inbox.mu.Unlock()
	if err := dir.checkTarget(name, true, true); err != nil {
		return nil, err
	}
	child := dir.inbox.newNode(true, attr)
	child.attr.Mode = attr.Mode
	dir.jobOutput = dir.jobOutput || name == jobWorkDir
	dir.attach(name, child)
	return child, nil
}

// Remove deletes a file, which then never commits, or a directory that holds
// nothing but committed names.
func (dir *Node) Remove(name string) error {
	in := dir.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.awaitCommits(func() []*Node { return []*Node{dir.children[name]} })
	switch child := dir.children[name]; {
	case child == nil:
		return errno(syscall.ENOENT)
	case child.fixed:
		return errno(syscall.EPERM)
	case child.IsDir() && !child.vacant():
		return errno(syscall.ENOTEMPTY)
	default:
		if in.lastOverwrite.node == child {
			in.lastOverwrite = overwrite{}
		}
		child.remove()
		return nil
	}
}

// checkWritable returns why nothing can be put in dir, if so.
func (dir *Node) checkWritable() error {
	switch {
	case dir.inbox.closed:
		return errUnmounting
	case dir.needsArg != nil:
		return refusal(syscall.EPERM, "%s/ needs %s: write to %[1]s/%[3]s/", dir.shownPath(), dir.needsArg.ArgIs, dir.needsArg.Arg)
	case dir.parent == nil && !dir.fixed:
		return errno(syscall.ENOENT)
	}
	for n := dir; n.onDemand(); n = n.parent {
		if n.parent.children[n.name] == nil {
			n.parent.attach(n.name, n) // it was forgotten just as it was looked up again
		}
	}
	return nil
}

// attach puts child in dir, in place of whatever had the name.
func (dir *Node) attach(name string, child *Node) {
	if old := dir.children[name]; old != nil {
		old.remove()
	}
	child.detach()
	child.parent, child.name = dir, name
	dir.children[name] = child
	dir.attr.ModTime = time.Now()
}

func (n *Node) detach() {
	if n.parent != nil {
		delete(n.parent.children, n.name)
		n.parent.attr.ModTime = time.Now()
		n.parent = nil
	}
}

// remove takes n out of the tree, and deletes the content at and below it.
func (n *Node) remove() {
	for _, child := range n.children {
		child.remove()
	}
	if n.drop != nil {
		n.drop.discard()
	}
	n.endCopy()
	n.detach()
}

// prune removes the directories at and below n that hold no file.
func (n *Node) prune() {
	for _, child := range n.children {
		child.prune()
	}
	if n.IsDir() && len(n.children) == 0 {
		n.detach()
	}
}

// vacant reports whether dir holds nothing but what is about to go by itself.
func (dir *Node) vacant() bool {
	for _, child := range dir.children {
		going := child.drop != nil && (child.drop.state == committed || child.drop.unchanged)
		if child.IsDir() {
			going = (dir.lingers || child.lingers) && child.vacant()
		}
		if !going {
			return false
		}
	}
	return true
}

// drops yields the content of the files at and below n, which may be nil.
func (n *Node) drops() iter.Seq[*drop] {
	return func(yield func(*drop) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*drop) bool) bool {
	if n == nil {
		return true
	}
	for _, child := range n.children {
		if !child.walk(yield) {
			return false
		}
	}
	return n.drop == nil || yield(n.drop)
}

// hidden reports whether n, or a directory above it, has a temporary name.
func (n *Node) hidden() bool {
	if n.inbox.edit != nil { // any other name is an editor's scratch file
		return n.copyFiles == nil && (n.IsDir() || n.copyFile() == nil)
	}
	for ; n != nil && !n.fixed; n = n.parent {
		if temporary(n.name) {
			return true
		}
	}
	return false
}

// options returns how the files at n are written to the table.
func (n *Node) options() engine.AppendOptions {
	for !n.fixed {
		n = n.parent
	}
	return *n.opts
}

// pathFrom returns n's path below top.
func (n *Node) pathFrom(top *Node) string {
	if n == top || n.parent == nil {
		return ""
	}
	return path.Join(n.parent.pathFrom(top), n.name)
}

func (n *Node) path() string { return n.pathFrom(n.inbox.root) }

// shownPath is n's path for messages.
func (n *Node) shownPath() string { return shownPath(n.path()) }
