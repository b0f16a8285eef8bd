package fusefs

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/internal/spool"
)

// incomingMode sends each write straight to the spool, with its writer's pid.
var incomingMode = openMode{flags: fuse.FOPEN_DIRECT_IO}

var (
	_ mover    = incomingDir{}
	_ dirMaker = incomingDir{}
	_ remover  = incomingDir{}
	_ opener   = incomingFile{}
	_ handle   = incomingHandle{}
)

// inboxNames returns the directories through which a table is written. If its
// catalog forbids writing, there is only rejected/, and only while that holds files.
func (d sourceDir) inboxNames() []string {
	if d.fs.spool == nil {
		return nil
	} else if d.MayWrite() {
		return []string{"incoming", "rejected"}
	}
	if kept, _ := os.ReadDir(d.inbox().RejectedPath("")); len(kept) > 0 { // usually there is no such directory
		return []string{"rejected"}
	}
	return nil
}

// hasInbox reports whether a name is one of inboxNames. Other names cost no request to a catalog.
func (d sourceDir) hasInbox(name string) bool {
	return (name == "incoming" || name == "rejected") && slices.Contains(d.inboxNames(), name)
}

func (d sourceDir) inboxEntry(name string, ttl time.Duration) entry {
	if name == "rejected" {
		return entry{node: rejectedDir{table: d}, ttl: ttl}
	}
	return entry{node: incomingDir{d.inbox().Root(), d}, ttl: ttl}
}

func (d sourceDir) inbox() *spool.Inbox {
	return d.fs.spool.Inbox(d.Location()+d.fs.stateSuffix, d.Dir)
}

func (d sourceDir) inboxEmpty() bool { return d.fs.spool == nil || d.inbox().Empty() }

// incomingEntry is for a name below incoming/. Such names come and go by
// themselves, so the kernel may cache only those that the inbox provides.
func (d sourceDir) incomingEntry(n *spool.Node) entry {
	switch {
	case !n.IsDir():
		return entry{node: incomingFile{n}}
	case n.Fixed():
		return entry{node: incomingDir{n, d}, ttl: forever}
	}
	return entry{node: incomingDir{n, d}}
}

// newAttr returns the attributes of something that the caller creates.
func (r request) newAttr(mode uint32) spool.Attr {
	return spool.Attr{Mode: mode & 0o7777, UID: r.caller.Uid, GID: r.caller.Gid}
}

func spoolAttributes(fileType uint32, a spool.Attr) attributes {
	return attributes{mode: fileType | a.Mode, size: a.Size, modTime: a.ModTime, owner: &owner{a.UID, a.GID}}
}

// incomingDir is incoming/ or a directory in it.
type incomingDir struct {
	*spool.Node
	table sourceDir
}

func (d incomingDir) attr() (attributes, error) {
	if d.Fixed() {
		return d.table.dropAccess().dirAttributes(d.Attr().ModTime, 0), nil
	}
	return spoolAttributes(syscall.S_IFDIR, d.Attr()), nil
}

// setAttr on incoming/ itself decides who may use it and its fixed directories.
func (d incomingDir) setAttr(change func(*spool.Attr)) {
	d.SetAttr(change)
	if d.Node == d.table.inbox().Root() {
		old := d.table.dropAccess()
		a := spool.Attr{Mode: old.perm, UID: old.owner.uid, GID: old.owner.gid}
		change(&a)
		if chosen := (access{a.Mode, owner{a.UID, a.GID}}); chosen != old {
			d.table.setDropAccess(old, chosen)
		}
	}
}

func (d incomingDir) lookup(_ request, name string) (entry, error) {
	child, err := d.Lookup(name)
	if err != nil {
		return entry{}, err
	}
	return d.table.incomingEntry(child), nil
}

func (d incomingDir) list() (listing, error) {
	entries := d.Entries()
	return listing{len: len(entries), at: func(i int) (string, entry) {
		return entries[i].Name, d.table.incomingEntry(entries[i].Node)
	}}, nil
}

func (d incomingDir) mkdir(r request, name string, mode uint32) (entry, error) {
	child, err := d.Mkdir(name, r.newAttr(mode))
	if err != nil {
		return entry{}, err
	}
	return d.table.incomingEntry(child), nil
}

func (d incomingDir) remove(name string) error { return d.Remove(name) }

func (d incomingDir) move(r request, name string, to incomingDir, newName string, noReplace bool) error {
	return d.Rename(name, to.Node, newName, noReplace, r.pid())
}

// incomingFile is a file on its way into a table.
type incomingFile struct{ *spool.Node }

func (f incomingFile) attr() (attributes, error) {
	return spoolAttributes(syscall.S_IFREG, f.Attr()), nil
}

func (f incomingFile) open(r request, flags int) (handle, openMode, error) {
	h, err := f.Open(r.pid(), flags)
	if err == nil && flags&syscall.O_ACCMODE != syscall.O_RDONLY {
		f.SetWriter(r.caller.Uid)
	}
	return incomingHandle{h}, incomingMode, err
}

type incomingHandle struct{ *spool.Handle }

func (h incomingHandle) read(_ request, buf []byte, off int64) (readResult, error) {
	return readFile(h, buf, off)
}

func (h incomingHandle) release() { h.Release() }
