package table

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// restFactor is how many times its own cost a table waits after a checkpoint,
	// so that one with a stream of commits is not writing checkpoints all the time.
	restFactor = 4
	// closePatience bounds the wait for checkpoints at Close.
	closePatience = time.Minute
)

// A Checkpointer writes checkpoints behind the commits that made them due, one
// at a time. Of those that wait for one table, only the newest is written.
type Checkpointer struct {
	ctx     context.Context
	cancel  context.CancelFunc
	closing chan struct{}
	turn    parallel.Semaphore
	workers sync.WaitGroup

	mu     sync.Mutex
	closed bool
	// waiting has the URL of each table with a worker, and what that has yet to start on.
	waiting map[string]dueCheckpoint
}

type dueCheckpoint struct {
	table *Table
	snap  *txlog.Snapshot // nil if none is due
}

// NewCheckpointer returns a Checkpointer, which must be closed.
func NewCheckpointer() *Checkpointer {
	ctx, cancel := context.WithCancel(context.Background())
	return &Checkpointer{
		ctx: ctx, cancel: cancel, closing: make(chan struct{}),
		turn: make(parallel.Semaphore, 1), waiting: map[string]dueCheckpoint{},
	}
}

// add takes on a checkpoint, unless c is nil or closed.
func (c *Checkpointer) add(t *Table, snap *txlog.Snapshot) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	old, hasWorker := c.waiting[t.URL]
	if old.snap == nil || old.snap.Version() < snap.Version() || old.snap.Identity() != snap.Identity() {
		c.waiting[t.URL] = dueCheckpoint{t, snap}
	}
	if url := t.URL; !hasWorker {
		c.workers.Go(func() { c.work(url) })
	}
	return true
}

// take returns the checkpoint that waits for a table. If there is none, the worker must end.
func (c *Checkpointer) take(url string) (dueCheckpoint, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.waiting[url]
	if c.waiting[url] = (dueCheckpoint{}); due.snap == nil {
		delete(c.waiting, url)
	}
	return due, due.snap != nil
}

func (c *Checkpointer) work(url string) {
	for c.turn.Acquire(c.ctx) == nil {
		due, ok := c.take(url)
		if !ok {
			c.turn.Release()
			return
		}
		start := time.Now()
		due.write(c.ctx)
		c.turn.Release()
		select {
		case <-time.After(restFactor * time.Since(start)):
		case <-c.closing:
		}
	}
}

// Close writes the checkpoints that wait, and gives up on those that take too long. A nil c has none.
func (c *Checkpointer) Close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		close(c.closing)
	}
	c.mu.Unlock()
	defer c.cancel()
	defer time.AfterFunc(closePatience, c.cancel).Stop()
	c.workers.Wait()
}

var errReplaced = errors.New("the table has been deleted or replaced")

// latest returns the table's newest snapshot, if it is still the table that the
// checkpoint is of. In the log of another, the checkpoint would pass for its files.
func (d dueCheckpoint) latest(ctx context.Context) (*txlog.Snapshot, error) {
	snap, err := d.table.Log.Latest(ctx)
	if errors.Is(err, txlog.ErrNoTable) || err == nil && snap.Identity() != d.snap.Identity() {
		return nil, errReplaced
	}
	return snap, err
}

func (d dueCheckpoint) write(ctx context.Context) {
	t := d.table
	err := parallel.Guard(func() error {
		if err := checkpoint.Write(ctx, guardedStore{t.Store, d}, d.snap); err != nil {
			return err
		}
		// The retention may have been raised since.
		snap, err := d.latest(ctx)
		if err == nil {
			t.cleanAfterCheckpoint(ctx, snap)
		}
		return err
	})
	if err != nil {
		t.Logger.Warn("checkpoint failed", "version", d.snap.Version(), "error", err)
	}
}

// A guardedStore makes sure of the table's identity before it starts an object, and before it commits one.
type guardedStore struct {
	storage.Store
	due dueCheckpoint
}

func (s guardedStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	check := func() error {
		_, err := s.due.latest(ctx)
		return err
	}
	if err := check(); err != nil {
		return nil, err
	}
	w, err := s.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return guardedWriter{w, check}, nil
}

type guardedWriter struct {
	storage.Writer
	check func() error
}

func (w guardedWriter) Commit() error {
	if err := w.check(); err != nil {
		return err
	}
	return w.Writer.Commit()
}
