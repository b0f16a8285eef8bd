// Package spool keeps files on their way into a table, and those that were
// refused. It decides when a file commits; docs/semantics.md has the rules, and
// docs/state.md the format of the state directory.
//
// Three invariants order its steps:
//
//   - A commit's id is in every record of its files that a power cut could leave,
//     before the commit is tried. So a retry can always look for it.
//   - A file has a record from its first byte until it is committed or removed.
//     When its mount ends, in whatever way, it moves to rejected/.
//   - Nothing in rejected/ commits unless it is moved back.
package spool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/lines"
)

const (
	// defaultLinger is how long a committed name stays.
	defaultLinger = 5 * time.Second
	// shutdownGrace is how long Close lets commits run before it cancels them.
	shutdownGrace = 30 * time.Second
)

// Table is where an inbox's files go.
type Table interface {
	// Version returns a version that the table has reached, or 0.
	Version(ctx context.Context) int64
	// HasColumn reports whether the table has a column of this name, in any letter case.
	HasColumn(name string) bool
	// Describe returns what reading a log needs: after an error, as it was last known.
	Describe(ctx context.Context) (lines.Table, error)
	HasRows(ctx context.Context, input engine.Input) bool
	Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error)
	FindCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error)
	SettleCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error)
}

// Options configure a Spool.
type Options struct {
	// Limit bounds the bytes of this spool's files and of all rejected ones.
	Limit int64
	// Settle, if positive, replaces the last close as the sign of a finished file.
	Settle time.Duration
	// Linger is how long a committed name stays; zero means five seconds.
	Linger time.Duration
	// Flush is how long a line in lines/ waits for its commit; zero means five seconds.
	Flush time.Duration
	// Table returns the table at a location, or nil if it is not this mount's.
	// It takes the lines that an earlier mount left.
	Table  func(location string) Table
	Logger *slog.Logger

	// For tests:
	disk disk
	boot string
}

// Spool is one mount's share of a state directory.
type Spool struct {
	state stateDir
	dir   string   // this mount's directory in it
	alive *os.File // locked for as long as the mount lives
	boot  string
	opts  Options
	space space

	device atomic.Uint64 // of the mount, as stat reports it
	serial atomic.Uint64 // numbers nodes and files

	ctx     context.Context // for commits, which no request may cancel
	cancel  context.CancelFunc
	commits sync.WaitGroup

	closing    context.Context // ends when Close begins
	beginClose context.CancelFunc

	mu      sync.Mutex
	closed  bool
	inboxes map[string]*Inbox
	logs    map[*logFile]bool // that have lines to commit
}

// Open joins the state directory, making it if need be, and moves what dead
// mounts left there to rejected/.
func Open(dir string, opts Options) (*Spool, error) {
	opts.Linger, opts.Flush = cmp.Or(opts.Linger, defaultLinger), cmp.Or(opts.Flush, lines.DefaultFlush)
	s := &Spool{state: stateDir{opts.disk, dir}, boot: cmp.Or(opts.boot, bootID()), opts: opts, inboxes: make(map[string]*Inbox)}
	s.space.limit, s.space.measure = opts.Limit, s.state.rejectedBytes
	var err error
	if s.dir, s.alive, err = s.state.join(); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.closing, s.beginClose = context.WithCancel(context.Background())
	s.logs = make(map[*logFile]bool)
	s.Recover()
	return s, nil
}

// SetDevice gives the mount's device number, by which writers' descriptors are recognised.
func (s *Spool) SetDevice(device uint64) { s.device.Store(device) }

// Inbox returns the inbox of the table at a location. The first call for a
// location sets its Table.
func (s *Spool) Inbox(location string, table Table) *Inbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inboxes[location]
	if in == nil {
		in = newInbox(s, location, table)
		s.inboxes[location] = in
	}
	return in
}

// Close commits the lines in lines/, waits for the commits under way, and moves the other files to rejected/.
func (s *Spool) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.beginClose()
	giveUp := time.AfterFunc(shutdownGrace, s.cancel)
	s.commits.Wait()
	giveUp.Stop()
	s.cancel()
	for _, in := range s.allInboxes() {
		in.shutDown()
	}
	return s.salvage(s.dir, s.alive)
}

// enter counts a commit in, unless the spool is closed.
func (s *Spool) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.commits.Add(1)
	}
	return !s.closed
}

func (s *Spool) allInboxes() []*Inbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.inboxes))
}

// newID returns a name for a file in the mount's directory.
func (s *Spool) newID() string { return strconv.FormatUint(s.serial.Add(1), 10) }

func (s *Spool) path(name string) string { return filepath.Join(s.dir, name) }

// tableKey names a table's directory in the state directory.
func tableKey(location string) string {
	sum := sha256.Sum256([]byte(location))
	return hex.EncodeToString(sum[:16])
}
