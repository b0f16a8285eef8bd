package fusefs

import (
	"time"

	"github.com/deltafs/deltafs/engine"
)

// Defaults for the zero values of Options.
const (
	defaultRefresh   = time.Second
	defaultSpoolSize = 64 << 30
)

// Options configure a mount. The zero value is ready to use.
type Options struct {
	// Engine configures the cache, the store, the logger and the budget of memory, which is
	// 1 GiB by default and has no limit if negative. A program that wants its resident size
	// to follow that budget closely also sets the runtime's limit, with debug.SetMemoryLimit.
	Engine engine.Options

	// StateDir holds files on their way in, and rejected ones. Mounts may
	// share it. The default is deltafs under $XDG_STATE_HOME.
	StateDir string

	// ReadOnly leaves out incoming/ and rejected/, and needs no StateDir.
	ReadOnly bool

	// AllowOther opens the mount to other users. The kernel then checks
	// permissions, which follow those of the source's directories.
	AllowOther bool

	// IncomingAccess, if set, pins the permissions of every incoming/: chmod and
	// chown there succeed and change nothing. It is "source", for those of the
	// table's directory, or MODE[:USER[:GROUP]], such as "0770:root:senders".
	IncomingAccess string

	// KernelOptions are further mount options for the kernel, such as "noexec".
	KernelOptions []string

	// PartitionsAsColumns serves snapshots as flat directories, with the
	// partition values inside the files.
	PartitionsAsColumns bool

	// Views, if set, is the path of a TOML file of named views, for views/ and
	// incoming/as/. Changes to it show at once, unless they have a mistake.
	Views string

	// KeepInt96 serves INT96 timestamps as they are stored.
	KeepInt96 bool

	// ListViews lists latest.EXT, versions/N.EXT and changes/N.EXT in these formats,
	// whatever their sizes cost. Changes are listed only as CSV and JSONL.
	ListViews []engine.Format

	// NoPassthrough keeps the kernel from reading data files directly.
	NoPassthrough bool

	// NoSelfAccess promises that this process opens no file in the mount. That
	// saves a probe of the mount at its start, during which a SIGKILL would
	// leave the process waiting for its own answer, until "umount -f".
	NoSelfAccess bool

	// Refresh is the longest that another writer's commit stays unseen. Zero
	// means one second, and a negative value checks on every access.
	Refresh time.Duration

	// Settle, if positive, commits a file written under its final name once it
	// has stayed closed that long, and not at its last close.
	Settle time.Duration

	// Flush is how long a line in incoming/lines/ waits for its commit. Zero means five seconds.
	Flush time.Duration

	// SpoolSize limits the bytes of waiting and rejected files. Zero means 64 GiB.
	SpoolSize int64
}
