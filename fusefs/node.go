package fusefs

import (
	"syscall"
	"time"
)

// forever is how long the kernel may keep what never changes.
const forever = 24 * time.Hour

// Snapshots have the permissions of ordinary files, as on a read-only disk, so
// that their copies are writable. Writes to them fail with EROFS.
const (
	modeFile = syscall.S_IFREG | 0o644
	modeDir  = syscall.S_IFDIR | 0o755
	modeLink = syscall.S_IFLNK | 0o777
)

// node is a file, directory or symlink of the tree. Nodes are cheap descriptions
// and hold no snapshot, since the kernel may keep them for long.
type node interface {
	// attr reads no table data.
	attr() (attributes, error)
}

// attributes are what stat shows.
type attributes struct {
	mode    uint32
	size    int64 // unknownSize until a contentFile has been measured
	modTime time.Time
	owner   *owner // nil for the user who mounted
	ttl     time.Duration
}

const unknownSize = -1

type owner struct{ uid, gid uint32 }

// entry is what a name in a directory leads to.
type entry struct {
	node node
	// stamp tells apart the things that one name means over time. Each gets an
	// inode of its own.
	stamp string
	// ttl is how long the kernel may take the name to mean this.
	ttl time.Duration
}

type directory interface {
	node
	lookup(r request, name string) (entry, error)
	list() (listing, error)
}

// listing is the content of a directory at one moment.
type listing struct {
	len int
	at  func(i int) (name string, e entry)
	// stamp, if not 0, is equal for equal listings, and lets the kernel cache them.
	stamp uint64
}

type namedEntry struct {
	name string
	entry
}

func listingOf(entries []namedEntry) listing {
	return listing{len: len(entries), at: func(i int) (string, entry) { return entries[i].name, entries[i].entry }}
}

// dirMaker is a directory that allows mkdir.
type dirMaker interface {
	mkdir(r request, name string, mode uint32) (entry, error)
}

// remover is a directory that allows unlink and rmdir.
type remover interface {
	remove(name string) error
}

// mover is a directory whose names can be renamed into incoming/.
type mover interface {
	directory
	move(r request, name string, to incomingDir, newName string, noReplace bool) error
}

// opener is a regular file.
type opener interface {
	open(r request, flags int) (handle, openMode, error)
}

// handle is an open file.
type handle interface {
	read(r request, buf []byte, off int64) (readResult, error)
	release()
}

// openMode tells the kernel how to read an open file.
type openMode struct {
	flags   uint32
	backing int32 // for passthrough
}

// fileType returns the type bits of a node's mode.
func fileType(n node) uint32 {
	switch n.(type) {
	case directory:
		return syscall.S_IFDIR
	case symlink:
		return syscall.S_IFLNK
	}
	return syscall.S_IFREG
}
