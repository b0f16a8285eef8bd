package txlog

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A remote store does not say when it dated a new file, and only a listing tells
// of other writers. A listing before and after each commit would triple the time
// of a queue of them. So a commit goes straight after the one that was sent before
// it, and one refresh completes all those that it finds.
const (
	// headTrust is for how long after a refresh commits may follow each other without another.
	headTrust = time.Second
	// listingDelay is how long a sent commit waits to share a refresh with those queued behind it.
	listingDelay = 250 * time.Millisecond
)

// sentCommit is a commit that a remote store has taken, and that no refresh has yet found.
type sentCommit struct {
	*pendingCommit
	done   chan struct{} // closed by the refresh that finds or passes it
	listed *Snapshot     // nil unless that refresh found it
}

// queuedHead returns the version for tx to follow and when that was last checked,
// if tx has queued behind a commit or a refresh that makes asking the store needless.
// If another writer has come between, the store refuses the commit.
func (l *Log) queuedHead(tx *Transaction, base *Snapshot, queued time.Time) (*Snapshot, time.Time) {
	if !l.remote || base == nil || tx.ReadsMatch != nil || tx.Metadata != nil || tx.Protocol != nil {
		return nil, time.Time{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	head, behindCommit := l.latest.Load(), len(l.sent) > 0
	if head == nil || time.Since(l.refreshed) > headTrust || !behindCommit && !l.refreshed.After(queued) {
		return nil, time.Time{}
	}
	if behindCommit && l.sent[len(l.sent)-1].version > head.version {
		head = l.sent[len(l.sent)-1].snapshot
	}
	if head.epoch != l.epoch || head.version < base.version || head.Identity() != base.Identity() {
		return nil, time.Time{}
	}
	return head, l.refreshed
}

func (l *Log) noteSent(p *pendingCommit) *sentCommit {
	sent := &sentCommit{pendingCommit: p, done: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = append(l.sent, sent)
	return sent
}

// adoptSent advances a snapshot through the sent commits that a listing shows, without reading them.
func (l *Log) adoptSent(snapshot *Snapshot, ls *listing) *Snapshot {
	l.mu.Lock()
	all := slices.Clone(l.sent)
	l.mu.Unlock()
	for _, sent := range all {
		var listed *Snapshot
		if sent.version > snapshot.version {
			f, ok := find(ls.commits, sent.version)
			if !ok || sent.version != snapshot.version+1 || sent.snapshot.epoch != snapshot.epoch {
				break
			}
			listed = l.complete(sent.pendingCommit, f)
			snapshot = listed
		}
		l.endSent(sent, listed)
	}
	return snapshot
}

func (l *Log) endSent(sent *sentCommit, listed *Snapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.sent, sent); i >= 0 {
		l.sent, sent.listed = slices.Delete(l.sent, i, i+1), listed
		close(sent.done)
	}
}

// awaitListing returns the snapshot of a sent commit, once that is published.
func (l *Log) awaitListing(ctx context.Context, sent *sentCommit) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if l.queued.Load() > 0 {
		select {
		case <-sent.done:
		case <-time.After(listingDelay):
		}
	}
	_, _ = l.latestUnless(ctx, sent.done) // the commit stands, whether or not the store still answers
	if l.endSent(sent, nil); sent.listed != nil {
		return sent.listed, nil
	}
	if l.replacedUnder(sent) {
		return nil, sent.unknown(errors.New("the table was deleted or replaced meanwhile"))
	}
	// A refresh that saw the commit before the store answered has read it like another writer's.
	if read, ok := l.recent.get(sent.version); ok && read.actions.Info != nil && read.actions.Info.ID == sent.Info.ID {
		return l.complete(sent.pendingCommit, read.file), nil
	}
	return l.complete(sent.pendingCommit, l.storedFile(ctx, sent.pendingCommit)), nil
}

// replacedUnder reports whether the log's history was found rewritten after a commit
// was sent, and not in a way that the cleanup of the same table's log explains.
func (l *Log) replacedUnder(sent *sentCommit) bool {
	if sent.snapshot.epoch == l.currentEpoch() {
		return false
	}
	latest := l.latest.Load()
	return sent.outlasts(sent.head.LogRetention()) || latest == nil || latest.metadata.ID != sent.metadata.ID
}
