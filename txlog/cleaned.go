package txlog

import (
	"context"
	"errors"
	"time"
)

// clockMargin allows for the clock of a writer that cleans the log being ahead of ours.
const clockMargin = time.Hour

// checkNotRecycled makes sure that a commit file which was just created is part
// of the log. Under a short retention, others may have taken its version, gone
// past it and cleaned it away since we looked, and no reader would ever see it.
// Cleanup goes oldest first, so all is well while the version before remains.
func (l *Log) checkNotRecycled(ctx context.Context, p *pendingCommit) error {
	if p.version == 0 || p.outlasts(p.head.LogRetention()) {
		return nil
	}
	if before, ok, _ := l.stat(ctx, p.head.anchor.name); ok && p.head.anchor.sameObject(before) {
		return nil
	}
	fresh := New(l.store, l.checkpoints, Options{Remote: l.remote, PackFiles: l.packAfter > 0})
	if _, err := fresh.Snapshot(ctx, p.version); err == nil {
		return nil // a checkpoint of this very version has kept its name from being freed
	}
	latest, err := fresh.Latest(ctx)
	if err != nil {
		return p.unknown(err)
	}
	add := p.newFile()
	if add != nil && latest.knows(add) {
		return nil
	}
	if add != nil && p.outlasts(latest.FileRetention()) {
		return errLostRace
	}
	return p.unknown(errors.New("the log was cleaned past it meanwhile"))
}

// outlasts reports whether a retention covers all that has happened since the pending commit's head was the latest.
func (p *pendingCommit) outlasts(retention time.Duration, err error) bool {
	return err != nil || retention > time.Since(p.headReadAt)+clockMargin
}

// newFile returns a file that no other commit can have added, or nil.
func (p *pendingCommit) newFile() *Add {
	for _, add := range p.Adds {
		if !p.tx.KeepFileTimes && p.head.File(add.Path) == nil {
			return add
		}
	}
	return nil
}

// knows reports whether a file is live or has a tombstone.
func (s *Snapshot) knows(add *Add) bool {
	_, removed := s.tombstones.get(logicalKey(add.Path, add.DeletionVector))
	return removed || s.File(add.Path) != nil
}
