package fusefs

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/spool"
)

// sweepInterval is how often unused state is looked for. A sweep reads no table.
const sweepInterval = 10 * time.Second

var _ fuse.RawFileSystem = (*filesystem)(nil)

// filesystem answers the kernel's requests. It speaks the protocol directly,
// because a listing must be able to name a file without giving its size.
type filesystem struct {
	fuse.RawFileSystem // answers ENOSYS, after which the kernel stops asking

	opts   Options
	source *live.Source
	spool  *spool.Spool // nil if read-only
	logger *slog.Logger
	server *fuse.Server
	user   owner
	pinned pinnedAccess
	born   time.Time

	// stateSuffix is added to a table's location in the spool. It names the catalog's host, if there is one.
	stateSuffix string

	ctx    context.Context // ends with the mount
	cancel context.CancelFunc

	inodes *inodeTable
	files  handleTable[handle]
	dirs   handleTable[*dirHandle]
	recent recentErrors

	refusedMoves refusedMoves
	chosenAccess sync.Map // by *live.Dir, the access that chmod or chown gave its incoming/

	noPassthrough atomic.Bool
	smallBytes    atomic.Int64 // of the files kept in memory
}

func newFilesystem(source *engine.Source, opts Options) *filesystem {
	fs := &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		opts:          opts,
		logger:        cmp.Or(opts.Engine.Logger, slog.New(slog.DiscardHandler)),
		user:          owner{uint32(os.Geteuid()), uint32(os.Getegid())},
		born:          time.Now(),
	}
	fs.ctx, fs.cancel = context.WithCancel(context.Background())
	fs.source = live.NewSource(fs.ctx, source, live.Options{
		// The rest of Refresh is left for the kernel, which rounds timeouts up.
		TTL:     max(cmp.Or(opts.Refresh, defaultRefresh)/10*9, 0),
		Dataset: engine.DatasetOptions{PartitionsAsColumns: opts.PartitionsAsColumns, KeepInt96: opts.KeepInt96},
		Logger:  fs.logger,
	})
	fs.noPassthrough.Store(opts.NoPassthrough)
	fs.inodes = newInodeTable(fs.sourceDir(""))
	return fs
}

func (fs *filesystem) String() string { return fsType }

func (fs *filesystem) Init(server *fuse.Server) { fs.server = server }

// sourceDir returns the node of a directory of the source, without I/O.
func (fs *filesystem) sourceDir(path string) sourceDir { return sourceDir{fs.source.Dir(path), fs} }

// sweep gives back the memory of idle tables, and asks the kernel to forget idle inodes.
func (fs *filesystem) sweep() {
	unloaded := fs.source.Sweep()
	var idle []uint64
	var idleFiles []inodeKey
	fs.inodes.age(func(in *inode, sweeps int32) {
		if sweeps > smallFileSweeps {
			fs.dropSmall(in.node)
		}
		if sweeps > live.IdleSweeps && in.opens.Load() == 0 && in.id != fuse.FUSE_ROOT_ID {
			idle = append(idle, in.id)
			if in.cache == nil {
				idleFiles = append(idleFiles, inodeKey{parent: in.parent, name: in.name})
			}
		}
	})
	fs.evict(idle, idleFiles)
	if unloaded { // an idle process would not collect for minutes
		runtime.GC() // pools keep their contents through one collection
		debug.FreeOSMemory()
	}
}

// evict asks the kernel to forget inodes. files are the names of those that are no directories.
func (fs *filesystem) evict(ids []uint64, files []inodeKey) {
	if fs.server.PruneNotify(ids).Ok() {
		return
	}
	// Older kernels can only invalidate a name, which would pull a directory
	// from under a process that stands in it.
	for _, file := range files {
		if fs.ctx.Err() == nil {
			fs.server.EntryNotify(file.parent, file.name)
		}
	}
}
