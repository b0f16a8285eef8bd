package txlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
)

const (
	// cachedHeadStart is how many more commits it is worth replaying in order to
	// start from a snapshot in memory, and not from a checkpoint.
	cachedHeadStart = 100
	// pruneEvery is the number of versions between sweeps for expired tombstones.
	pruneEvery = 1024
)

// A start is a state to replay commits onto: a snapshot, a checkpoint, or the
// empty table before version 0.
type start struct {
	version    int64
	snapshot   *Snapshot
	checkpoint checkpointFiles
}

// starts yields the ways to reach a version, cheapest first.
func starts(ls *listing, base *Snapshot, version int64) iter.Seq[start] {
	return func(yield func(start) bool) {
		for _, c := range slices.Backward(ls.checkpointsUpTo(version)) {
			if base != nil && c.version() <= base.version+cachedHeadStart {
				if !yield(start{version: base.version, snapshot: base}) {
					return
				}
				base = nil
			}
			if !yield(start{version: c.version(), checkpoint: c}) {
				return
			}
		}
		if base == nil || yield(start{version: base.version, snapshot: base}) {
			yield(start{version: -1})
		}
	}
}

// A rebuild is the search for one version, which falls back from start to start.
type rebuild struct {
	log     *Log
	listing *listing
	anchor  logFile
	epoch   string

	broken int64 // the newest commit found damaged or missing, or -1
	faults []error
}

// load rebuilds a version, from base if that is not nil and is the best start.
func (l *Log) load(ctx context.Context, ls *listing, base *Snapshot, version int64, epoch string) (*Snapshot, error) {
	anchor, ok := ls.anchor(version)
	if !ok {
		return nil, fmt.Errorf("version %d: %w", version, ErrNoVersion)
	}
	r := &rebuild{log: l, listing: ls, anchor: anchor, epoch: epoch, broken: -1}
	for s := range starts(ls, base, version) {
		if s.version < r.broken && len(ls.compactions) == 0 {
			continue
		}
		if snapshot, err := r.try(ctx, s); snapshot != nil || err != nil {
			return snapshot, err
		}
	}
	return nil, r.failure()
}

// try returns nil and no error if it met a fault that another start may avoid.
func (r *rebuild) try(ctx context.Context, s start) (*Snapshot, error) {
	files, missing := r.listing.route(s.version+1, r.anchor.version)
	if missing >= 0 {
		if missing > r.broken {
			r.broken, r.faults = missing, append(r.faults, &gapError{missing})
		}
		return nil, nil
	}
	if broken, ok := find(files, r.broken); ok && broken.kind == kindCommit {
		return nil, nil
	}
	snapshot, err := r.replay(ctx, s, files)
	fault, ok := errors.AsType[*fileError](err)
	if !ok {
		return snapshot, err
	}
	r.faults = append(r.faults, err)
	if fault.file.kind == kindCommit {
		r.broken = max(r.broken, fault.file.version)
	}
	return nil, nil
}

// failure names the first fault and the last, which between them tell the story.
func (r *rebuild) failure() error {
	first, last := r.faults[0], r.faults[len(r.faults)-1]
	if len(r.faults) == 1 || first.Error() == last.Error() {
		return first
	}
	return fmt.Errorf("%w; and, going further back, %w", first, last)
}

type gapError struct{ version int64 }

func (e *gapError) Unwrap() error { return ErrCorrupt }
func (e *gapError) Error() string {
	return fmt.Sprintf("%v: there is a gap at version %d: %s/%s is missing and no checkpoint covers it",
		ErrCorrupt, e.version, logDir, commitName(e.version))
}

func (r *rebuild) replay(ctx context.Context, s start, files []logFile) (*Snapshot, error) {
	initial := r.log.emptyState()
	var err error
	if s.snapshot != nil {
		initial = s.snapshot.state
	} else if s.checkpoint != nil {
		if initial, err = r.log.readCheckpoint(ctx, s.checkpoint); err != nil {
			return nil, err
		}
	}
	b := newBuilder(initial)
	info, err := r.log.applyFiles(ctx, b, files, s.snapshot != nil)
	if err != nil {
		return nil, err
	}
	snapshot, err := newSnapshot(b.state, s.snapshot, r.anchor, r.epoch)
	if err != nil {
		return nil, err
	}
	snapshot.shareSchema = r.log.shareSchema
	if snapshot.hasCommitTimestamps() && info == nil {
		snapshot.timestamp, _, err = r.log.commitTime(ctx, r.anchor)
	} else {
		snapshot.timestamp = timeOf(r.anchor, info)
	}
	return snapshot, err
}

// applyFiles replays commits and compactions, and returns the commitInfo of the
// last file. With remember, it leaves small commits in the cache of recent ones.
func (l *Log) applyFiles(ctx context.Context, b *builder, files []logFile, remember bool) (info *CommitInfo, err error) {
	var compacted Actions
	err = l.readJSON(ctx, files, func(f logFile, actions *Actions, done bool) error {
		if f.kind == kindCompaction {
			if compacted.extend(actions); done {
				b.applyCompacted(&compacted)
				compacted = Actions{}
			}
			return nil
		}
		b.apply(actions)
		if info == nil && f.version == files[len(files)-1].version {
			info = actions.Info
		}
		if remember {
			l.recent.add(f, actions)
		}
		return nil
	})
	return info, err
}

// newSnapshot freezes a state. It reuses the parsed definition of base, if that is the same.
func newSnapshot(s state, base *Snapshot, anchor logFile, epoch string) (*Snapshot, error) {
	if s.metadata != nil && s.metadata.SchemaString == "" && s.files.len > 0 {
		return nil, corruptf("it has data files, but no schema")
	}
	snapshot := &Snapshot{state: s, version: anchor.version, anchor: anchor, epoch: epoch}
	if base != nil && base.metadata == s.metadata && base.protocol == s.protocol {
		snapshot.definition = base.definition
		if base.version/pruneEvery != anchor.version/pruneEvery {
			snapshot.pruneTombstones()
		}
		return snapshot, nil
	}
	var err error
	snapshot.definition, err = define(s.protocol, s.metadata, anchor.ratified())
	return snapshot, err
}

// pruneTombstones drops what a checkpoint would have, since a Log that is kept
// up to date never goes back to one. It keeps a week's at least.
func (s *Snapshot) pruneTombstones() {
	retention, err := s.FileRetention()
	if err != nil {
		return
	}
	cutoff, b := time.Now().Add(-max(retention, 7*day)).UnixMilli(), newBuilder(s.state)
	for tombstone := range s.tombstones.all {
		if tombstone.DeletionTimestamp < cutoff {
			b.tombstones.delete(b.owner, tombstone.key())
		}
	}
	s.state = b.state
}

func (s *state) hasCommitTimestamps() bool {
	return s.metadata != nil && s.metadata.enabled(deltakey.InCommitTimestamps) && s.protocol.Supports("inCommitTimestamp")
}

func timeOf(f logFile, info *CommitInfo) time.Time {
	if info != nil && info.InCommitTimestamp != 0 {
		return time.UnixMilli(info.InCommitTimestamp).UTC()
	}
	return f.time()
}
