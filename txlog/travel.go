package txlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltafs/deltafs/internal/parallel"
)

const (
	// largeLog is the number of commits from which a listing is remembered and extended.
	largeLog = 256
	// remoteTrust is how long a refresh of a remote log vouches for its history.
	remoteTrust = time.Second
)

// Snapshot returns the table as it was at a version. It does not depend on any
// later commit, so it works on a log whose end is damaged.
func (l *Log) Snapshot(ctx context.Context, version int64) (*Snapshot, error) {
	if version < 0 || version > maxVersion {
		return nil, fmt.Errorf("version %d: %w", version, ErrNoVersion)
	}
	vouched := l.remote && l.refreshedSince(time.Now().Add(-remoteTrust)) != nil
	if !vouched && l.Cached() != nil {
		// This notices a replaced table. Faults in newer versions do not matter here.
		latest, err := l.Latest(ctx)
		if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
		vouched = err == nil && (l.remote || latest.version == version)
	}
	epoch := l.currentEpoch()
	base := l.snapshots.nearest(version, epoch)
	if latest := l.Cached(); latest != nil && latest.epoch == epoch && latest.version <= version {
		base = latest
	}
	if base != nil && base.version == version {
		if vouched {
			return base, nil
		}
		if ok, err := l.unchanged(ctx, base.anchor); err != nil {
			return nil, err
		} else if ok {
			return base, nil
		}
	}
	snapshot, err := l.loadVersion(ctx, base, version, epoch)
	if outdated(err) {
		l.index.Store(nil)
		snapshot, err = l.loadVersion(ctx, base, version, epoch)
	}
	if err != nil {
		return nil, err
	}
	l.snapshots.add(snapshot)
	return snapshot, nil
}

func (l *Log) loadVersion(ctx context.Context, base *Snapshot, version int64, epoch string) (*Snapshot, error) {
	ls, err := l.listAll(ctx)
	if err != nil {
		return nil, err
	}
	if base != nil && (base.version == version || !ls.holds(base.anchor)) {
		base = nil
	}
	snapshot, err := l.load(ctx, ls, base, version, epoch)
	if gap, ok := errors.AsType[*gapError](err); ok && gap.version < ls.oldest() && version < ls.newest() &&
		len(ls.checkpointsUpTo(version)) == 0 {
		return nil, fmt.Errorf("version %d: %w: the start of the log has been cleaned away", version, ErrNoVersion)
	}
	return snapshot, err
}

// oldest returns the version of the first commit, or -1.
func (ls *listing) oldest() int64 {
	if len(ls.commits) == 0 {
		return -1
	}
	return ls.commits[0].version
}

// listAll lists the whole log, which must hold a table.
func (l *Log) listAll(ctx context.Context) (*listing, error) {
	if err := l.indexing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.indexing.Release(1)
	ls, err := l.extendIndex(ctx)
	if ls == nil && err == nil {
		ls, err = l.list(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	l.index.Store(ls)
	if ls.newest() < 0 {
		return nil, ls.emptyError()
	}
	return ls, nil
}

// extendIndex adds new commits to the remembered listing of a large log. It
// returns nil if the listing is old, or if either end of it has changed.
func (l *Log) extendIndex(ctx context.Context) (*listing, error) {
	known := l.index.Load()
	if known == nil || len(known.commits) < largeLog || time.Since(known.taken) > relistInterval {
		return nil, nil
	}
	if ok, err := l.unchanged(ctx, known.commits[0]); !ok {
		return nil, err
	}
	last := known.commits[len(known.commits)-1]
	tail, err := l.tail(ctx, last, true)
	if err != nil || !tail.holds(last) {
		return nil, err
	}
	// Appending is safe: listAll admits one caller, and the index never goes back to a shorter listing.
	extended := *known
	extended.commits = append(known.commits, tail.commits[1:]...)
	extended.checkpoints = append(known.checkpoints, tail.checkpoints[len(tail.checkpointsUpTo(known.newest())):]...)
	return &extended, nil
}

// ReadCommit returns all the actions of one version.
func (l *Log) ReadCommit(ctx context.Context, version int64) (*Commit, error) {
	f, ok, err := l.commitFile(ctx, version)
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, noCommitError(version)
	}
	cached, ok := l.recent.get(version)
	actions := cached.actions
	if !ok || !cached.file.sameObject(f) {
		if actions, err = l.readWhole(ctx, f); outdated(err) {
			l.index.Store(nil)
			return nil, noCommitError(version)
		} else if err != nil {
			return nil, err
		}
	}
	return &Commit{Version: version, Timestamp: timeOf(f, actions.Info), Actions: *actions}, nil
}

func noCommitError(version int64) error {
	return fmt.Errorf("version %d: %w: its commit is not in the log", version, ErrNoVersion)
}

// commitFile describes a commit. On a remote store it avoids the request if it can.
func (l *Log) commitFile(ctx context.Context, version int64) (logFile, bool, error) {
	if version < 0 {
		return logFile{}, false, nil
	}
	if l.remote {
		if cached, ok := l.recent.get(version); ok {
			return cached.file, true, nil
		}
		if ls := l.index.Load(); ls != nil && time.Since(ls.taken) < relistInterval {
			if f, ok := find(ls.commits, version); ok {
				return f, true, nil
			}
		}
	}
	return l.stat(ctx, commitName(version))
}

func (l *Log) readWhole(ctx context.Context, f logFile) (*Actions, error) {
	if f.size <= chunkBytes {
		return l.readChunk(ctx, f, 0, chunkBytes, new(partitionSet))
	}
	all := &Actions{}
	return all, l.readJSON(ctx, []logFile{f}, func(_ logFile, actions *Actions, _ bool) error {
		all.extend(actions)
		return nil
	})
}

// readInfo returns the commitInfo on a commit's first line, or nil.
func (l *Log) readInfo(ctx context.Context, f logFile) (*CommitInfo, error) {
	actions, err := l.readChunk(ctx, f, 0, 1, new(partitionSet))
	if err != nil {
		return nil, err
	}
	return actions.Info, nil
}

// FindCommit looks for the commit of a transaction by its ID, from version since
// on. If it is not there, and some of those versions have been cleaned away, the
// error is [ErrOutcomeUnknown].
func (l *Log) FindCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error) {
	since = max(since, 0)
	ls, err := l.list(ctx, since)
	if err != nil {
		return 0, false, err
	}
	errFound := errors.New("found")
	err = parallel.InOrder(ctx, len(ls.commits), l.width(),
		func(ctx context.Context, i int) (*CommitInfo, error) {
			info, err := l.readInfo(ctx, ls.commits[i])
			if errors.Is(err, ErrCorrupt) {
				return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
			}
			return info, err
		},
		func(i int, info *CommitInfo) error {
			if version = ls.commits[i].version; info != nil && info.ID == id && id != "" {
				return errFound
			}
			return nil
		})
	switch {
	case errors.Is(err, errFound):
		return version, true, nil
	case err == nil && int64(len(ls.commits)) <= ls.newest()-since:
		err = fmt.Errorf("%w: the log no longer holds every commit since version %d", ErrOutcomeUnknown, since)
	}
	return 0, false, err
}
