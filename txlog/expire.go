package txlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// sidecarGrace protects the sidecars of a checkpoint that is still being written.
const sidecarGrace = day

// Expired returns the files of the log that no version from cutoff on needs,
// oldest first and relative to the table's root. They all precede the newest
// checkpoint that is no later than cutoff and can be read. Deleting them in
// order keeps the log sound at every step. A version that a deltafs.tag.*
// property names stays too, with all that follow it.
//
// With the feature checkpointProtection, the protected versions expire together
// or not at all, and all commits come before the first checkpoint. Delete such
// a list in one go.
func (l *Log) Expired(ctx context.Context, cutoff time.Time) ([]string, error) {
	if l.nothingExpired(ctx, cutoff) {
		return nil, nil
	}
	ls, err := l.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	keep, err := l.oldestToKeep(ctx, ls, cutoff)
	if err != nil {
		return nil, err
	}
	files := slices.Concat(ls.commits, ls.checksums, ls.compactions, slices.Concat(ls.checkpoints...), slices.Concat(ls.incomplete...))
	files = slices.DeleteFunc(files, func(f logFile) bool {
		return f.version > keep || f.version == keep && f.kind != kindCompaction
	})
	if len(files) == 0 {
		l.noteNextToExpire(ls, max(keep, ls.oldest()))
		return nil, nil
	}
	protected, err := l.protectedBefore(ctx)
	if err != nil || keep < protected {
		return nil, err
	}
	slices.SortFunc(files, func(a, b logFile) int { return cmp.Compare(a.name, b.name) })
	if files[0].version < protected {
		isCheckpoint := func(f logFile) bool { return f.kind == kindCheckpoint }
		others := slices.DeleteFunc(slices.Clone(files), isCheckpoint)
		files = append(others, slices.DeleteFunc(files, func(f logFile) bool { return !isCheckpoint(f) })...)
	}
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.path()
	}
	sidecars, err := l.unusedSidecars(ctx, slices.Concat(ls.checkpoints[len(ls.checkpointsUpTo(keep-1)):]...))
	return append(names, sidecars...), err
}

// protectedBefore returns the version before which checkpoints are protected, or 0.
// They hide the commits that use a dropped feature from clients that lack it.
func (l *Log) protectedBefore(ctx context.Context) (int64, error) {
	latest, err := l.Latest(ctx)
	if err != nil || !latest.Supports("checkpointProtection") {
		return 0, err
	}
	text := cmp.Or(latest.Property(deltakey.ProtectedBefore), "0")
	version, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("property %s: %q is not a version", deltakey.ProtectedBefore, text)
	}
	return version, nil
}

// nothingExpired spares a whole listing while the next commit to expire is young.
func (l *Log) nothingExpired(ctx context.Context, cutoff time.Time) bool {
	l.mu.Lock()
	next := l.nextToExpire
	l.mu.Unlock()
	if next.name != "" {
		if now, ok, _ := l.stat(ctx, next.name); ok && next.sameObject(now) {
			return now.time().After(cutoff)
		}
	}
	for info, err := range l.store.List(ctx, logDir, "") {
		if f, ok := parseLogFile(info); err == nil && ok && f.kind == kindCommit {
			l.setNextToExpire(f)
			return f.time().After(cutoff)
		}
	}
	return false
}

// noteNextToExpire remembers the commit of the first checkpoint that could free files.
func (l *Log) noteNextToExpire(ls *listing, oldest int64) {
	if later := ls.checkpoints[len(ls.checkpointsUpTo(oldest)):]; len(later) > 0 {
		next, _ := ls.anchor(later[0].version())
		l.setNextToExpire(next)
	}
}

func (l *Log) setNextToExpire(f logFile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextToExpire = f
}

// oldestToKeep returns the version of the checkpoint that the log may start at, or -1.
func (l *Log) oldestToKeep(ctx context.Context, ls *listing, cutoff time.Time) (int64, error) {
	current := int64(-1) // the version that was the latest at cutoff
	for _, f := range ls.commits {
		if f.time().After(cutoff) {
			break
		}
		current = f.version
	}
	latest, err := l.Latest(ctx)
	if err != nil {
		return -1, err
	}
	if tags := deltakey.Tags(latest.Metadata().Configuration); len(tags) > 0 {
		readable := ls.rebuildable()
		for _, version := range tags {
			if _, ok := find(readable, version); ok {
				current = min(current, version)
			}
		}
	}
	for _, files := range slices.Backward(ls.checkpointsUpTo(current)) {
		if files.version() <= ls.oldest() && files.version() == ls.checkpoints[0].version() {
			break
		}
		if err := l.visitCheckpoint(ctx, files, func(*Actions) {}); !errors.Is(err, ErrCorrupt) {
			return files.version(), err
		}
	}
	return -1, nil
}

// unusedSidecars returns the old sidecars that none of the given checkpoint files names.
func (l *Log) unusedSidecars(ctx context.Context, checkpoints []logFile) ([]string, error) {
	var old []string
	for info, err := range l.store.List(ctx, sidecarDir, "") {
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", sidecarDir, err)
		}
		if !info.IsDir && time.Since(info.ModTime) > sidecarGrace {
			old = append(old, sidecarDir+"/"+info.Name)
		}
	}
	if len(old) == 0 {
		return nil, nil
	}
	var used sync.Map
	err := l.readCheckpointFiles(ctx, checkpoints, func(actions *Actions) {
		for _, sidecar := range actions.Sidecars {
			used.Store(sidecarDir+"/"+sidecar.name(), true)
		}
	})
	if errors.Is(err, ErrCorrupt) {
		return nil, nil // there is no telling which are in use
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(old, func(name string) bool { _, ok := used.Load(name); return ok }), nil
}
