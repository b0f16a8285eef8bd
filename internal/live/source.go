// Package live keeps the tables of a mount loaded while they are in use. It
// refreshes them as they are read, commits the spool's files through them, and
// compacts them afterwards.
package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

// DefaultMemory is the budget of a mount that is given none.
const DefaultMemory = 1 << 30

// IdleSweeps is how many sweeps a table may stay unused.
const IdleSweeps = 6

var (
	// ErrNoDir says that the source has no such directory.
	ErrNoDir = errors.New("no such directory")
	// ErrReplaced says that another table is now where the one asked for was.
	ErrReplaced = errors.New("the table has been replaced")
)

// Options configure a Source.
type Options struct {
	// TTL is how long an answer from the store is used.
	TTL     time.Duration
	Dataset engine.DatasetOptions
	Logger  *slog.Logger
	Views   *ViewsFile
}

// Source is a tree of tables, with what is known of each directory in it.
type Source struct {
	*engine.Source
	Options

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	serial     atomic.Uint64 // numbers loaded versions

	mu   sync.Mutex
	dirs map[string]*Dir
}

// NewSource takes over source. Its reads and background work end with ctx.
func NewSource(ctx context.Context, source *engine.Source, opts Options) *Source {
	ctx, cancel := context.WithCancel(ctx)
	return &Source{Source: source, Options: opts, ctx: ctx, cancel: cancel, dirs: make(map[string]*Dir)}
}

// Remote reports whether the source is on an object store.
func (s *Source) Remote() bool { return strings.Contains(s.Location(), "://") }

// IsCatalog reports whether the source's directories are names in a catalog.
func (s *Source) IsCatalog() bool { return stores.IsCatalog(s.Location()) }

// Dir returns a directory without I/O, and remembers it. The root's path is "".
func (s *Source) Dir(path string) *Dir {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dirs[path] == nil {
		s.dirs[path] = &Dir{source: s, Path: path}
	}
	return s.dirs[path]
}

// Knows reports whether a directory is remembered.
func (s *Source) Knows(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dirs[path] != nil
}

// Sweep lets go of idle versions and tables, and reports whether any table went.
func (s *Source) Sweep() (unloaded bool) {
	s.mu.Lock()
	dirs := slices.Collect(maps.Values(s.dirs))
	s.mu.Unlock()
	for _, d := range dirs {
		unloaded = d.sweep() || unloaded
	}
	return unloaded
}

// Repeat calls f in the background after each pause, until f returns false or the context ends.
func (s *Source) Repeat(pause time.Duration, f func() (again bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	s.background.Go(func() {
		defer s.Survive()
		for again := true; again; again = f() {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	})
}

// Close ends the background work, and closes the source.
func (s *Source) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.background.Wait()
	return s.Source.Close()
}

// Survive, when deferred, logs a panic in place of ending the process.
func (s *Source) Survive() {
	if cause := recover(); cause != nil {
		s.LogPanic(cause)
	}
}

// LogPanic logs a recovered panic with its stack.
func (s *Source) LogPanic(cause any) {
	s.Logger.Error("internal error", "cause", printable.Line(fmt.Sprint(cause)), "stack", string(debug.Stack()))
}
