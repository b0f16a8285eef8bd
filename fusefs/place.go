package fusefs

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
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

// expire makes the next requests read the source again: the table's log, and
// what this directory and those above it are.
func (p *place) expire() {
	p.doubt()
	if t := p.loaded.Load(); t != nil {
		t.expire()
	}
	if p.dir != "" {
		parent, _ := path.Split(p.dir)
		p.fs.place(strings.TrimSuffix(parent, "/")).expire()
	}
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
