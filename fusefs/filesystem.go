package fusefs

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/spool"
)

const (
	// sweepInterval is how often unused state is looked for. A sweep reads no table.
	sweepInterval = 10 * time.Second
	// idleSweeps is how many sweeps a table or an inode may stay unused.
	idleSweeps = 6
)

var _ fuse.RawFileSystem = (*filesystem)(nil)

// filesystem answers the kernel's requests. It speaks the protocol directly,
// because a listing must be able to name a file without giving its size.
type filesystem struct {
	fuse.RawFileSystem // answers ENOSYS, after which the kernel stops asking

	opts   Options
	source *engine.Source
	remote bool
	spool  *spool.Spool // nil if read-only
	logger *slog.Logger
	server *fuse.Server
	user   owner
	pinned pinnedAccess
	born   time.Time

	ctx        context.Context // ends with the mount
	cancel     context.CancelFunc
	background sync.WaitGroup

	inodes *inodeTable
	files  handleTable[handle]
	dirs   handleTable[*dirHandle]
	recent recentErrors

	refusedMoves refusedMoves

	noPassthrough atomic.Bool
	smallBytes    atomic.Int64  // of the files kept in memory
	serial        atomic.Uint64 // numbers loaded versions

	mu     sync.Mutex
	places map[string]*place
}

func newFilesystem(source *engine.Source, opts Options) *filesystem {
	fs := &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		opts:          opts,
		source:        source,
		remote:        strings.Contains(source.Location(), "://"),
		logger:        cmp.Or(opts.Engine.Logger, slog.New(slog.DiscardHandler)),
		user:          owner{uint32(os.Geteuid()), uint32(os.Getegid())},
		born:          time.Now(),
		places:        make(map[string]*place),
	}
	fs.ctx, fs.cancel = context.WithCancel(context.Background())
	fs.noPassthrough.Store(opts.NoPassthrough)
	fs.inodes = newInodeTable(sourceDir{fs.place("")})
	return fs
}

func (fs *filesystem) String() string { return fsType }

func (fs *filesystem) Init(server *fuse.Server) { fs.server = server }

// freshness is how long an answer from the source is used. The rest of Refresh
// is left for the kernel, which rounds timeouts up.
func (fs *filesystem) freshness() time.Duration {
	return max(cmp.Or(fs.opts.Refresh, defaultRefresh)/10*9, 0)
}

// place returns the state of a directory of the source, without I/O.
func (fs *filesystem) place(dir string) *place {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.places[dir] == nil {
		fs.places[dir] = &place{fs: fs, dir: dir}
	}
	return fs.places[dir]
}

func (fs *filesystem) knows(dir string) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.places[dir] != nil
}

// spawn runs f in the background, unless the mount has ended. f must end with fs.ctx.
func (fs *filesystem) spawn(f func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.ctx.Err() == nil {
		fs.background.Go(func() {
			defer fs.survive()
			f()
		})
	}
}

// pause waits, and reports whether the mount is still there.
func (fs *filesystem) pause(d time.Duration) bool {
	select {
	case <-fs.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// sweep gives back the memory of idle tables, and asks the kernel to forget idle inodes.
func (fs *filesystem) sweep() {
	fs.mu.Lock()
	places := make([]*place, 0, len(fs.places))
	for _, p := range fs.places {
		places = append(places, p)
	}
	fs.mu.Unlock()
	unloaded := false
	for _, p := range places {
		unloaded = p.sweep() || unloaded
	}
	var idle []idleName
	fs.inodes.age(func(in *inode, sweeps int32) {
		if sweeps > smallFileSweeps {
			fs.dropSmall(in.node)
		}
		if sweeps > idleSweeps && in.opens.Load() == 0 && in.id != fuse.FUSE_ROOT_ID {
			idle = append(idle, idleName{in.id, in.parent, in.name, in.cache != nil})
		}
	})
	fs.evict(idle)
	if unloaded { // an idle process would not collect for minutes
		runtime.GC() // pools keep their contents through one collection
		debug.FreeOSMemory()
	}
}

// idleName is an inode that nobody has asked about for a while.
type idleName struct {
	id, parent uint64
	name       string
	isDir      bool
}

func (fs *filesystem) evict(idle []idleName) {
	ids := make([]uint64, len(idle))
	for i, in := range idle {
		ids[i] = in.id
	}
	if fs.server.PruneNotify(ids).Ok() {
		return
	}
	// Older kernels can only invalidate a name, which would pull a directory
	// from under a process that stands in it.
	for _, in := range idle {
		if !in.isDir && fs.ctx.Err() == nil {
			fs.server.EntryNotify(in.parent, in.name)
		}
	}
}

// stop ends the background work.
func (fs *filesystem) stop() {
	fs.mu.Lock()
	fs.cancel()
	fs.mu.Unlock()
	fs.background.Wait()
	fs.inodes.unmounted()
}
