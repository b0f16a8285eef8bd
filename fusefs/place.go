package fusefs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/spool"
)

// remoteFolderPatience multiplies the time for which a folder on an object
// store is taken to remain one, since every path to a table leads through it.
const remoteFolderPatience = 30

// place is what the mount knows of one directory of the source. It asks the
// source only when a request needs an answer newer than the last.
type place struct {
	fs  *filesystem
	dir string

	kindMu    sync.Mutex // held while asking, so that callers share one answer
	kind      engine.DirKind
	kindUntil time.Time

	loaded  atomic.Pointer[loadedTable]
	idle    atomic.Int32 // sweeps since the table was used
	compact atomic.Int32 // commits that compaction has yet to look at

	mu          sync.Mutex
	writing     int     // operations that keep the table loaded
	inboxAccess *access // set by chmod and chown of incoming/
	inbox       *spool.Inbox
}

// access is a directory's permissions and owner.
type access struct {
	perm  uint32
	owner owner
}

func (p *place) location() string {
	if p.dir == "" {
		return p.fs.source.Location()
	}
	return strings.TrimSuffix(p.fs.source.Location(), "/") + "/" + p.dir
}

// currentKind says what the directory is, and for how long that may be assumed.
func (p *place) currentKind() (engine.DirKind, time.Duration, error) {
	asked := time.Now()
	p.kindMu.Lock()
	defer p.kindMu.Unlock()
	if asked.Before(p.kindUntil) {
		return p.kind, time.Until(p.kindUntil), nil
	}
	if t := p.loaded.Load(); t != nil && p.fs.remote && p.kind == engine.TableDir {
		// Refreshing the table answers this too, with the same request.
		if head := t.head(); !errors.Is(head.failure, engine.ErrNoTable) {
			return p.kind, head.ttl(), nil
		}
	}
	start := time.Now()
	kind, err := p.fs.source.Kind(p.fs.ctx, p.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		p.kind = 0
		return 0, 0, errNotFound
	case err != nil && p.kind == 0:
		return 0, 0, err
	case err != nil:
		// While the store is away the tree stays, so that drops are kept. What
		// needs the store fails by itself.
		kind, start = p.kind, time.Now()
	}
	p.setKind(kind, start)
	return kind, time.Until(p.kindUntil), nil
}

func (p *place) setKind(kind engine.DirKind, at time.Time) {
	fresh := p.fs.freshness()
	if kind == engine.FolderDir && p.fs.remote {
		fresh *= remoteFolderPatience
	}
	p.kind, p.kindUntil = kind, at.Add(fresh)
}

// became notes a change that was made through the mount.
func (p *place) became(kind engine.DirKind) {
	p.kindMu.Lock()
	defer p.kindMu.Unlock()
	if p.kind != kind {
		p.setKind(kind, time.Now())
	}
}

// doubt makes the next request ask the source what the directory is.
func (p *place) doubt() {
	p.kindMu.Lock()
	defer p.kindMu.Unlock()
	p.kindUntil = time.Time{}
}

// table returns the table in the directory, which loads as it is used.
func (p *place) table() *loadedTable {
	p.idle.Store(0)
	for {
		if t := p.loaded.Load(); t != nil {
			return t
		}
		p.loaded.CompareAndSwap(nil, &loadedTable{fs: p.fs, Table: p.fs.source.Table(p.dir)})
	}
}

// hold returns the table, and keeps it loaded until release is called, so that
// readers see what the caller commits.
func (p *place) hold() (t *loadedTable, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing++
	return p.table(), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.writing--
	}
}

// sweep reports whether it let an idle table go.
func (p *place) sweep() (unloaded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.loaded.Load()
	if t == nil {
		return false
	}
	if p.idle.Add(1) > idleSweeps && p.writing == 0 {
		p.loaded.Store(nil)
		return true
	}
	t.sweep()
	return false
}

// access returns who may enter the directory. Where others may use the mount,
// that is who may enter it on disk.
func (p *place) access() access {
	if p.fs.opts.AllowOther && !p.fs.remote {
		info, err := os.Stat(filepath.FromSlash(p.location()))
		if err != nil {
			return access{0o700, p.fs.user}
		}
		st := info.Sys().(*syscall.Stat_t)
		a := access{uint32(info.Mode().Perm()), owner{st.Uid, st.Gid}}
		if info.Mode()&fs.ModeSticky != 0 {
			a.perm |= syscall.S_ISVTX
		}
		return a
	}
	return access{0o755, p.fs.user}
}

// dropAccess returns the permissions of incoming/.
func (p *place) dropAccess() access {
	p.mu.Lock()
	chosen := p.inboxAccess
	p.mu.Unlock()
	if chosen != nil {
		return *chosen
	}
	return p.access()
}

func (a access) dirAttributes(modTime time.Time, ttl time.Duration) attributes {
	return attributes{mode: syscall.S_IFDIR | a.perm, modTime: modTime, owner: &a.owner, ttl: ttl}
}
