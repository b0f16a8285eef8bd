// Package table joins a table's log to its store and cache, and decides which
// files a log may name.
package table

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/readcache"
	"github.com/deltafs/deltafs/txlog"
)

// Source is a tree that holds tables, and what those tables share.
type Source struct {
	Store storage.Store
	// Allowed are the other roots under which a log may name files.
	Allowed []storage.Store
	// Excluded are canonical directories that must never be looked into.
	Excluded []string
	Cache    *diskcache.Cache
	Logger   *slog.Logger
	// UserName goes into each commit, unless it is empty.
	UserName string
	// Checkpointer, unless it is nil, writes the checkpoints of large tables.
	Checkpointer *Checkpointer

	limitsOnce sync.Once
	limits     *Limits
	readsOnce  sync.Once
	reads      *readcache.Cache
}

// Table is one table. It is safe for concurrent use.
type Table struct {
	URL    string
	Store  storage.Store
	Log    *txlog.Log
	Cache  *diskcache.Cache
	Logger *slog.Logger
	// IdentityLock is held by an append while it hands out identity values. Of
	// two that did so at once, one would have to write its files again.
	IdentityLock *semaphore.Weighted
	// ZoneCheck is where package rules keeps its last check of the time zone.
	ZoneCheck *atomic.Value

	source   *Source
	uncached bool
	options  CommitOptions
	userName string // in place of the source's
}

// Table returns the table in dir, which need not exist, without I/O.
func (s *Source) Table(dir string) *Table {
	store := s.Store.Sub(dir)
	return &Table{
		URL:    store.URL(),
		Store:  store,
		Log:    txlog.New(logStore{store, s}, checkpoint.Reader{}, txlog.Options{Remote: store.Remote(), ShareSchema: true, PackFiles: true}),
		Cache:  s.Cache,
		Logger: s.Logger.With("table", store.URL()),
		source: s,

		IdentityLock: semaphore.NewWeighted(1),
		ZoneCheck:    new(atomic.Value),
	}
}
