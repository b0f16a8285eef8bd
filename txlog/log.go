package txlog

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// relistInterval bounds how long probing and remembered listings stand in for a fresh listing.
	relistInterval = 30 * time.Second
	// maxProbes is how many new commits are looked for one by one, before listing is the cheaper way.
	maxProbes = 64
)

// Options configures a Log.
type Options struct {
	// Remote says that each call to the store costs a network request, and that
	// a write which seems to have failed may yet take effect.
	Remote bool
	// ShareSchema spares [Snapshot.Schema] its copy. Callers must then change no part of the result.
	ShareSchema bool
	// PackFiles keeps the files of a large table in a fraction of the memory. A
	// snapshot then makes an [Add] each time that it gives one, so two for the same
	// file are equal in their fields, but not as pointers.
	PackFiles bool
}

// Log is the transaction log of one table. It is safe for concurrent use.
type Log struct {
	store       Store
	checkpoints CheckpointReader
	remote      bool
	shareSchema bool
	packAfter   int

	refreshing, committing, indexing *semaphore.Weighted

	queued    atomic.Int32 // commits that have their turn, or wait for it
	latest    atomic.Pointer[Snapshot]
	index     atomic.Pointer[listing] // of the whole log
	copied    atomic.Pointer[copiedTimes]
	snapshots snapshotCache
	recent    commitCache
	times     timeCache

	mu           sync.Mutex // guards the following, and changes to latest
	epoch        string     // changes when the log's history is found rewritten
	refreshed    time.Time  // the start of the last refresh that succeeded
	listed       time.Time  // when a refresh last listed the log
	nextToExpire logFile
	sent         []*sentCommit // oldest first
}

// New returns the log of the table in store, without I/O. If checkpoints is
// nil, only versions that JSON files can rebuild are readable.
func New(store Store, checkpoints CheckpointReader, opts Options) *Log {
	l := &Log{
		store: store, checkpoints: checkpoints, remote: opts.Remote, shareSchema: opts.ShareSchema,
		refreshing: semaphore.NewWeighted(1), committing: semaphore.NewWeighted(1), indexing: semaphore.NewWeighted(1),
	}
	if opts.PackFiles {
		l.packAfter = packAfter
	}
	return l
}

// Cached returns the newest snapshot seen so far, or nil, without I/O.
func (l *Log) Cached() *Snapshot { return l.latest.Load() }

// Latest returns the newest snapshot. After the first call it reads only new
// commits, and returns the same pointer if there are none.
func (l *Log) Latest(ctx context.Context) (*Snapshot, error) { return l.latestUnless(ctx, nil) }

// latestUnless is Latest, but returns nil if needless is closed before the store is asked.
func (l *Log) latestUnless(ctx context.Context, needless <-chan struct{}) (*Snapshot, error) {
	if closed(needless) {
		return nil, nil
	}
	asked := time.Now()
	if err := l.refreshing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.refreshing.Release(1)
	if cached := l.refreshedSince(asked); cached != nil {
		return cached, nil
	} else if closed(needless) {
		return nil, nil
	}
	started := time.Now()
	snapshot, err := l.refresh(ctx)
	if outdated(err) {
		snapshot, err = l.refresh(ctx)
	}
	if err == nil {
		err = snapshot.checkCatalogManages()
	}
	if err != nil {
		return nil, err
	}
	snapshot = l.publish(snapshot)
	l.mu.Lock()
	l.refreshed = started
	l.mu.Unlock()
	return snapshot, nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// outdated reports whether a fresh listing may cure an error.
func outdated(err error) bool { return errors.Is(err, errOutdated) || errors.Is(err, errMissing) }

// refreshedSince returns the latest snapshot if a refresh that began after t has confirmed it.
func (l *Log) refreshedSince(t time.Time) *Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refreshed.After(t) {
		return l.latest.Load()
	}
	return nil
}

// refresh derives the newest snapshot:
//
//	nothing cached                       open the log
//	the cached version's file is gone    the table was replaced or cleaned: forget it, and open the log
//	no newer version                     keep the cached snapshot
//	versions that this Log sent          take their snapshots from memory
//	other newer versions                 replay them, or start from a much newer checkpoint
func (l *Log) refresh(ctx context.Context) (*Snapshot, error) {
	cached := l.latest.Load()
	if cached == nil {
		return l.open(ctx)
	}
	l.mu.Lock()
	probe := time.Since(l.listed) < relistInterval
	l.mu.Unlock()
	tail, err := l.tail(ctx, cached.anchor, probe)
	if err != nil {
		return nil, err
	}
	if !tail.holds(cached.anchor) {
		l.forget()
		return l.open(ctx)
	}
	snapshot := l.adoptSent(cached, tail)
	if newest := tail.newest(); newest > snapshot.version {
		snapshot, err = l.load(ctx, tail, snapshot, newest, cached.epoch)
	}
	if errors.Is(err, ErrCorrupt) && tail.taken.IsZero() {
		// Probing sees no checkpoints, and one may cover the fault.
		l.noteListed(time.Time{})
		return l.refresh(ctx)
	}
	if err == nil && !tail.taken.IsZero() {
		l.noteListed(tail.taken)
	}
	return snapshot, err
}

func (l *Log) noteListed(t time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = t
}

// open loads the newest snapshot. It lists from the hinted checkpoint, and the
// whole log only if that does not give the table.
func (l *Log) open(ctx context.Context) (*Snapshot, error) {
	hint, err := l.readHint(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := l.openFrom(ctx, hint)
	if hint > 0 && (errors.Is(err, ErrNoTable) || errors.Is(err, ErrCorrupt)) {
		return l.openFrom(ctx, 0)
	}
	return snapshot, err
}

func (l *Log) openFrom(ctx context.Context, version int64) (*Snapshot, error) {
	ls, err := l.list(ctx, version)
	if err != nil {
		return nil, err
	}
	if ls.newest() < 0 {
		return nil, ls.emptyError()
	}
	if version <= 0 {
		l.index.Store(ls)
	}
	l.noteListed(ls.taken)
	return l.load(ctx, ls, nil, ls.newest(), l.currentEpoch())
}

// emptyError tells a missing table from the remains of one, which must not be written over.
func (ls *listing) emptyError() error {
	if len(ls.incomplete)+len(ls.compactions) > 0 {
		return corruptf("it has no commit and no complete checkpoint")
	}
	return ErrNoTable
}

// tail returns the files from an anchor's version on. On a local store, where a
// listing costs as much as the whole directory, it may probe for commits
// instead: such a result has no checkpoints, and no time.
func (l *Log) tail(ctx context.Context, anchor logFile, probe bool) (*listing, error) {
	if probe && !l.remote && anchor.kind == kindCommit {
		if ls, err := l.probe(ctx, anchor.version); ls != nil || err != nil {
			return ls, err
		}
	}
	return l.list(ctx, anchor.version)
}

// probe returns nil if only a listing can tell what follows the version.
func (l *Log) probe(ctx context.Context, version int64) (*listing, error) {
	ls := &listing{}
	for ; len(ls.commits) < maxProbes; version++ {
		f, ok, err := l.stat(ctx, commitName(version))
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		ls.commits = append(ls.commits, f)
	}
	if len(ls.commits) == maxProbes {
		return nil, nil
	}
	if _, gap, err := l.stat(ctx, commitName(version+1)); gap || err != nil {
		return nil, err
	}
	return ls, nil
}

func (l *Log) currentEpoch() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epoch
}

// publish makes a snapshot the latest, unless a newer one is known, and returns the latest.
func (l *Log) publish(snapshot *Snapshot) *Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.latest.Load()
	if snapshot.epoch != l.epoch {
		return snapshot
	}
	if previous != nil && previous.version >= snapshot.version {
		return previous
	}
	l.latest.Store(snapshot)
	if previous != nil {
		l.snapshots.add(previous)
	}
	return snapshot
}

// forget drops all that is known of a log whose history no longer holds.
func (l *Log) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epoch = "#" + strconv.FormatInt(time.Now().UnixNano(), 36)
	l.latest.Store(nil)
	l.index.Store(nil)
	l.snapshots.clear()
	l.recent.clear()
	l.times.clear()
}

// remoteRequests is how many reads of a remote store may be in flight.
const remoteRequests = 32

// width is the number of reads to keep going at once.
func (l *Log) width() int {
	if l.remote {
		return remoteRequests
	}
	return min(2*runtime.GOMAXPROCS(0), remoteRequests)
}
