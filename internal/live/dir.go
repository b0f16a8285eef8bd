package live

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

// remoteFolderFactor multiplies the time for which a folder on an object
// store is taken to remain one, since every path to a table leads through it.
const remoteFolderFactor = 30

// Dir is what is known of one directory of the source. It asks the
// source only when a request needs an answer newer than the last.
type Dir struct {
	source *Source
	// Path is below the source's root.
	Path string

	kindMu    sync.Mutex // held while asking, so that callers share one answer
	kind      engine.DirKind
	kindUntil time.Time

	loaded  atomic.Pointer[Table]
	idle    atomic.Int32 // sweeps since the table was used
	compact atomic.Int32 // commits that compaction has yet to look at

	mu      sync.Mutex
	writing int // operations that keep the table loaded
}

// Location returns the directory's path or URL.
func (d *Dir) Location() string { return stores.Join(d.source.Location(), d.Path) }

// CheckWriteAccess returns why the table's catalog, if it has one, keeps the user from
// writing to it. While the catalog is unavailable it returns nil, so that drops are kept.
func (d *Dir) CheckWriteAccess() error {
	if !d.source.IsCatalog() {
		return nil
	}
	if err := d.Table().CheckWriteAccess(d.source.ctx); !errors.Is(err, storage.ErrUnavailable) {
		return err
	}
	return nil
}

// MayWrite reports whether CheckWriteAccess passes.
func (d *Dir) MayWrite() bool { return d.CheckWriteAccess() == nil }

// Child returns a subdirectory, and for how long it may be assumed to exist.
func (d *Dir) Child(name string) (*Dir, time.Duration, error) {
	s, childPath := d.source, path.Join(d.Path, name)
	if !s.Knows(childPath) {
		// A name that is not there must leave nothing behind.
		kind, _, err := (&Dir{source: s, Path: childPath}).Kind()
		if err != nil {
			return nil, 0, err
		}
		s.Dir(childPath).SetKind(kind)
	}
	child := s.Dir(childPath)
	_, ttl, err := child.Kind()
	return child, ttl, err
}

// Kind says what the directory is, and for how long that may be assumed.
func (d *Dir) Kind() (engine.DirKind, time.Duration, error) {
	asked := time.Now()
	d.kindMu.Lock()
	defer d.kindMu.Unlock()
	if asked.Before(d.kindUntil) {
		return d.kind, time.Until(d.kindUntil), nil
	}
	if t := d.loaded.Load(); t != nil && d.source.Remote() && d.kind == engine.TableDir {
		// Refreshing the table answers this too, with the same request.
		if head := t.Head(); !errors.Is(head.Failure, engine.ErrNoTable) {
			return d.kind, head.TTL(), nil
		}
	}
	start := time.Now()
	kind, err := d.source.Kind(d.source.ctx, d.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.kind = 0
		return 0, 0, ErrNoDir
	case err != nil && d.kind == 0:
		return 0, 0, err
	case err != nil:
		// While the store is away the tree stays, so that drops are kept. What
		// needs the store fails by itself.
		kind, start = d.kind, time.Now()
	}
	d.cacheKind(kind, start)
	return kind, time.Until(d.kindUntil), nil
}

func (d *Dir) cacheKind(kind engine.DirKind, at time.Time) {
	fresh := d.source.TTL
	if kind == engine.FolderDir && d.source.Remote() {
		fresh *= remoteFolderFactor
	}
	d.kind, d.kindUntil = kind, at.Add(fresh)
}

// SetKind notes what the caller knows the directory to be.
func (d *Dir) SetKind(kind engine.DirKind) {
	d.kindMu.Lock()
	defer d.kindMu.Unlock()
	if d.kind != kind {
		d.cacheKind(kind, time.Now())
	}
}

// ExpireKind makes the next request ask the source what the directory is.
func (d *Dir) ExpireKind() {
	d.kindMu.Lock()
	defer d.kindMu.Unlock()
	d.kindUntil = time.Time{}
}

// Expire makes the next requests read the source again: the table's log, and
// what this directory and those above it are.
func (d *Dir) Expire() {
	d.ExpireKind()
	if t := d.loaded.Load(); t != nil {
		t.expire()
	}
	if d.Path != "" {
		parent, _ := path.Split(d.Path)
		d.source.Dir(strings.TrimSuffix(parent, "/")).Expire()
	}
}

// Table returns the table in the directory, which loads as it is used.
func (d *Dir) Table() *Table {
	d.idle.Store(0)
	for {
		if t := d.loaded.Load(); t != nil {
			return t
		}
		d.loaded.CompareAndSwap(nil, &Table{source: d.source, Table: d.source.Table(d.Path)})
	}
}

// Loaded reports whether the table is in memory.
func (d *Dir) Loaded() bool { return d.loaded.Load() != nil }

// hold returns the table, and keeps it loaded until release is called, so that
// readers see what the caller commits.
func (d *Dir) hold() (t *Table, release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writing++
	return d.Table(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.writing--
	}
}

// sweep reports whether it let an idle table go.
func (d *Dir) sweep() (unloaded bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.loaded.Load()
	if t == nil {
		return false
	}
	if d.idle.Add(1) > IdleSweeps && d.writing == 0 {
		d.loaded.Store(nil)
		return true
	}
	t.sweep()
	return false
}
