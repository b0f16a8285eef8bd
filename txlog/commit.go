package txlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
)

const (
	// maxRaces bounds the versions that one commit may lose to other processes.
	maxRaces = 10_000
	// maxRacePause bounds the random wait that parts writers who keep colliding.
	maxRacePause = 50 * time.Millisecond
	// remoteSends is how often a commit is sent to a remote store that gives no answer.
	remoteSends = 3
	// settleTimeout bounds sending a commit and learning its fate.
	settleTimeout = 2 * time.Minute
	// settlePerFile adds time to send a large commit over a slow link.
	settlePerFile = 20 * time.Millisecond
)

var errLostRace = errors.New("another writer took the version")

// Commit adds a version with the changes of tx, which were worked out on the
// snapshot base. A nil base creates the table. The data files must already be
// durable, unless tx has AwaitFiles, and the commit is when Commit returns.
//
// If other commits have followed base, tx goes after them unless they conflict:
// see [Transaction]. Commits through one Log queue, and do not race.
// An error means that nothing was committed, except for [ErrOutcomeUnknown].
// Once the commit has been sent, the end of ctx no longer stops it.
func (l *Log) Commit(ctx context.Context, base *Snapshot, tx *Transaction) (*Snapshot, error) {
	if base != nil {
		if err := base.CheckWritable(); err != nil {
			return nil, err
		}
	}
	snapshot, sent, err := l.commitInTurn(ctx, base, tx)
	if sent != nil {
		return l.awaitListing(ctx, sent)
	}
	return snapshot, err
}

// commitInTurn waits for the commits ahead of tx, and makes it. It returns its
// snapshot, or else a sentCommit that is yet to get one.
func (l *Log) commitInTurn(ctx context.Context, base *Snapshot, tx *Transaction) (*Snapshot, *sentCommit, error) {
	queued := time.Now()
	l.queued.Add(1)
	defer l.queued.Add(-1)
	if err := l.committing.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer l.committing.Release(1)

	id, readVersion := cmp.Or(tx.ID, uuid.NewString()), int64(-1)
	if base != nil {
		readVersion = base.version
	}
	for race := range maxRaces {
		head, headReadAt := l.queuedHead(tx, base, queued)
		if head == nil || race > 0 {
			var err error
			headReadAt = time.Now()
			if head, err = l.Latest(ctx); err != nil && !errors.Is(err, ErrNoTable) {
				return nil, nil, err
			}
		}
		if err := l.checkConflicts(ctx, tx, base, head); err != nil {
			return nil, nil, err
		}
		if race > 0 && head == base {
			return nil, nil, corruptf("the name of the next commit is taken by something that is not a commit")
		}
		base = head
		p, err := newPendingCommit(tx, id, readVersion, head, l.currentEpoch())
		if err != nil {
			return nil, nil, err
		}
		p.headReadAt, p.snapshot.shareSchema, p.snapshot.files.packAfter = headReadAt, l.shareSchema, l.packAfter
		if snapshot, sent, err := l.send(ctx, p); !errors.Is(err, errLostRace) {
			return snapshot, sent, err
		}
		if race > 1 {
			time.Sleep(rand.N(min(time.Duration(race)*time.Millisecond, maxRacePause)))
		}
	}
	return nil, nil, fmt.Errorf("%w: lost the race for a version %d times", ErrConflict, maxRaces)
}

// send writes a pending commit's commit file. Its results are commitInTurn's.
func (l *Log) send(ctx context.Context, p *pendingCommit) (*Snapshot, *sentCommit, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	files := len(p.Adds) + len(p.Removes) + len(p.CDC)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout+time.Duration(files)*settlePerFile)
	defer cancel()
	certain, err := l.deliver(ctx, p)
	if err == nil {
		err = l.checkNotRecycled(ctx, p)
	}
	if err != nil {
		return nil, nil, err
	}
	p.snapshot.timestamp = timeOf(p.snapshot.anchor, p.Info)
	if l.remote && p.version > 0 {
		return nil, l.noteSent(p), nil
	}
	if !certain && !l.remote {
		// The commit is visible, but its directory may not have reached the disk.
		// Creating another file there durably settles that.
		if err := l.writeChecksum(ctx, p.snapshot, p.Info.ID); err != nil {
			return nil, nil, p.unknown(err)
		}
	}
	return l.complete(p, l.storedFile(ctx, p)), nil, nil
}

// storedFile describes the file of a commit that was made: by its name alone, if the store does not answer.
func (l *Log) storedFile(ctx context.Context, p *pendingCommit) logFile {
	if f, ok, _ := l.stat(ctx, p.snapshot.anchor.name); ok {
		return f
	}
	return p.snapshot.anchor
}

// complete publishes the snapshot of a commit that is stored as f. It is a copy,
// since the next commit may be reading the pending one.
func (l *Log) complete(p *pendingCommit, f logFile) *Snapshot {
	s := &Snapshot{
		state: p.snapshot.state, definition: p.snapshot.definition, version: p.version,
		timestamp: timeOf(f, p.Info), anchor: f, epoch: p.snapshot.epoch, shareSchema: l.shareSchema,
	}
	l.mu.Lock()
	if s.epoch == l.epoch { // or else f may be another's commit of that version
		l.recent.add(f, &p.Actions)
	}
	l.mu.Unlock()
	l.publish(s)
	return s
}

// deliver creates the commit file. When the store does not plainly agree, it
// reads the version back, where the commit's own id means success after all.
func (l *Log) deliver(ctx context.Context, p *pendingCommit) (certain bool, err error) {
	inFlight := false // whether an earlier request may still take effect
	for sends := 1; ; sends++ {
		sent, err := l.create(ctx, commitName(p.version), p.write)
		if err == nil {
			return true, nil
		}
		taken := sent && errors.Is(err, fs.ErrExist)
		if !sent && !inFlight {
			return false, fmt.Errorf("write version %d: %w", p.version, err)
		}
		info, found, readErr := l.readBack(ctx, p.version)
		refused := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
		switch {
		case found && info != nil && info.ID == p.Info.ID:
			return false, nil
		case found || taken && !l.remote:
			return false, errLostRace
		case !inFlight && (refused && l.remote || readErr == nil && !l.remote):
			return false, fmt.Errorf("write version %d: %w", p.version, err)
		case sends == remoteSends || !l.remote:
			return false, p.unknown(errors.Join(err, readErr))
		}
		inFlight = true
	}
}

// write fills the commit file, which may appear once this has returned.
func (p *pendingCommit) write(w io.Writer) error {
	if err := encodeCommit(w, p.infoJSON, &p.Actions); err != nil || p.tx.AwaitFiles == nil {
		return err
	}
	if file, ok := w.(interface{ Sync() error }); ok {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return p.tx.AwaitFiles()
}

// create writes a new file of the log. It reports whether it got as far as asking the store to keep it.
func (l *Log) create(ctx context.Context, name string, write func(io.Writer) error) (sent bool, err error) {
	w, err := l.store.Create(ctx, logDir+"/"+name)
	if err != nil {
		return false, err
	}
	defer w.Abort()
	if err := write(w); err != nil {
		return false, err
	}
	return true, w.Commit()
}

func (l *Log) readBack(ctx context.Context, version int64) (info *CommitInfo, found bool, err error) {
	f, found, err := l.stat(ctx, commitName(version))
	if !found {
		return nil, false, err
	}
	// Our own commit is whole or absent, so a damaged one is another's.
	if info, err = l.readInfo(ctx, f); err != nil && !errors.Is(err, ErrCorrupt) {
		return nil, false, err
	}
	return info, true, nil
}

func (p *pendingCommit) unknown(cause error) error {
	return fmt.Errorf("%w (version %d, commit id %s): %w", ErrOutcomeUnknown, p.version, p.Info.ID, cause)
}
