package spool

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/ways"
)

const (
	// concurrentCommits bounds the drops that load into one table at a time, and so their memory.
	concurrentCommits = 4
	// smallAppends of up to smallAppendBytes take the place of one drop. They
	// mostly wait for the store, and share their listings of the log meanwhile.
	smallAppends     = 16
	smallAppendBytes = 64 << 10
)

// Inbox is the incoming/ and rejected/ of one table.
type Inbox struct {
	spool    *Spool
	location string
	table    Table
	files    tableDir
	logger   *slog.Logger
	root     *Node
	edit     *Node // edit/, in the inbox of working copies
	slots    *semaphore.Weighted

	mu      sync.Mutex // guards every node, drop and handle of the inbox
	changed sync.Cond  // signals the end of a commit, or of a writer
	closed  bool

	lastOverwrite overwrite
	// reached is a version that the table had at the last commit, if there was one.
	reached atomic.Pointer[int64]
}

func newInbox(s *Spool, location string, table Table) *Inbox {
	in := &Inbox{
		spool: s, location: location, table: table, files: s.state.tableDir(location),
		logger: s.opts.Logger.With("table", printable.Line(location)),
		slots:  semaphore.NewWeighted(concurrentCommits * smallAppends),
	}
	in.changed.L = &in.mu
	in.root = in.newFixedDir(engine.AppendOptions{})
	for _, w := range ways.Offered() {
		if w.Name != ways.As {
			in.root.provide(w.Name, w, nil)
		}
	}
	return in
}

// takeTurn waits until one more load may run, and returns what ends it.
func (in *Inbox) takeTurn(smallAppend bool) (end func()) {
	weight := int64(smallAppends)
	if smallAppend {
		weight = 1
	}
	_ = in.slots.Acquire(context.Background(), weight) // only a context's end fails it
	return func() { in.slots.Release(weight) }
}

// plan returns a commit for a new file, or nil if that would take asking the table.
func (in *Inbox) plan() *attempt {
	if since := in.reached.Load(); since != nil {
		return &attempt{ID: uuid.NewString(), Since: *since}
	}
	return nil
}

// Root returns the directory incoming/.
func (in *Inbox) Root() *Node { return in.root }

// Empty reports whether no file is waiting, being written or being committed.
func (in *Inbox) Empty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for d := range in.root.drops() {
		if d.state != committed {
			return false
		}
	}
	return true
}

// dropCommitted ends the linger of all committed files.
func (in *Inbox) dropCommitted() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for d := range in.root.drops() {
		if d.state == committed {
			d.node.remove()
		}
	}
}

// shutDown freezes the inbox, leaving its files and records for salvage.
func (in *Inbox) shutDown() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for d := range in.root.drops() {
		// A RELEASE may have been lost with the connection.
		if d.state == pending && len(d.writers) > 0 && d.allClosing() && d.node.hidden() {
			d.writersGone()
		}
		d.stopTimer()
	}
	in.closed = true
}

// after runs f with the inbox locked, unless it has shut down by then.
func (in *Inbox) after(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if !in.closed {
			f()
		}
	})
}

// awaitCommits waits until nothing at or below the nodes is being committed.
// They are asked for anew each time, since waiting unlocks the inbox.
func (in *Inbox) awaitCommits(nodes func() []*Node) {
	for anyCommitting(nodes()) {
		in.changed.Wait()
	}
}

func anyCommitting(nodes []*Node) bool {
	for _, n := range nodes {
		for d := range n.drops() {
			if d.state == committing {
				return true
			}
		}
	}
	return false
}

// await waits until done, for at most timeout.
func (in *Inbox) await(timeout time.Duration, done func() bool) {
	deadline := time.Now().Add(timeout)
	wake := time.AfterFunc(timeout, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.changed.Broadcast()
	})
	defer wake.Stop()
	for !done() && time.Now().Before(deadline) {
		in.changed.Wait()
	}
}

// unlocked runs f with the inbox unlocked.
func (in *Inbox) unlocked(f func()) {
	in.mu.Unlock()
	defer in.mu.Lock()
	f()
}
