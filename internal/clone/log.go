package clone

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

const (
	hintPath     = deltakey.LogDir + "/_last_checkpoint"
	timesPath    = deltakey.LogDir + "/" + deltakey.CommitTimesFile
	maxHintBytes = 16 << 20
)

// copyLog publishes the missing log files, oldest first. If that would show a version
// which cannot be read, it starts at a later checkpoint, and then fills in backwards.
func (r *run) copyLog(ctx context.Context) error {
	if len(r.destLog) > 0 { // an earlier run may have died before it synced a commit
		if err := r.dest.SyncLog(); err != nil {
			return err
		}
	}
	if err := r.recordTimes(ctx); err != nil {
		return err
	}
	first := r.destVersion + 1
	if r.start > first && first <= r.latest.Version() {
		usable := min(r.start, r.latest.Version())
		if i := slices.IndexFunc(r.missing, func(f txlog.File) bool { return f.IsCheckpoint && f.Version >= usable }); i >= 0 {
			first = r.missing[i].Version
		} else if err := checkpoint.Write(ctx, r.dest.Store, r.latest); err != nil {
			return fmt.Errorf("earlier versions cannot be read, so the copy must start with a checkpoint: %w", err)
		} else {
			first = r.latest.Version()
		}
	}
	var earlier, later []txlog.File
	for _, f := range r.missing {
		if f.Version >= first || f.Version == r.destVersion { // an interrupted run may have left part of a version
			later = append(later, f)
		} else {
			earlier = append(earlier, f)
		}
	}
	slices.Reverse(earlier)
	if err := r.publish(ctx, slices.Concat(later, earlier)); err != nil {
		return err
	}
	return r.copyHint(ctx)
}

// publish copies several log files at once, and makes them appear in the given order.
func (r *run) publish(ctx context.Context, files []txlog.File) error {
	staged := make([]storage.Writer, len(files))
	defer func() {
		for _, w := range staged {
			if w != nil {
				w.Abort()
			}
		}
	}()
	// A writer outlives the task that made it, so it gets the outer context.
	return parallel.InOrder(ctx, len(files), parallelCopies, func(_ context.Context, i int) (_ struct{}, err error) {
		if staged[i], _, err = r.stage(ctx, files[i].Path, files[i].Size); err == nil {
			storage.SetModTime(staged[i], files[i].Time)
		} else if errors.Is(err, errGone) {
			err = fmt.Errorf("%w: %w", txlog.ErrNoVersion, err)
		}
		return struct{}{}, err
	}, func(i int, _ struct{}) error {
		f, w := files[i], staged[i]
		staged[i] = nil
		defer w.Abort()
		err := w.Commit()
		if errors.Is(err, fs.ErrExist) {
			err = r.checkTaken(ctx, f)
		}
		if err != nil {
			return err
		}
		if r.count(f.Size); f.IsCommit {
			r.result.Versions++
		}
		return nil
	})
}

// checkTaken accepts a log file that appeared meanwhile, unless it is someone else's commit.
func (r *run) checkTaken(ctx context.Context, f txlog.File) error {
	if !f.IsCommit {
		return nil
	}
	info, err := r.dest.Store.Stat(ctx, f.Path)
	if err != nil {
		return err
	}
	if same, err := r.sameContent(ctx, f, info.Size); same || err != nil {
		return err
	}
	return fmt.Errorf("%s has diverged: another writer has committed version %d to it", r.dest.URL, f.Version)
}

// sameContent reports whether the copy's file of the same name, whose size is given, equals a file of the source.
func (r *run) sameContent(ctx context.Context, f txlog.File, destSize int64) (bool, error) {
	if f.Size != destSize {
		return false, nil
	}
	var sums [2]string
	for i, store := range []storage.Store{r.source.Store, r.dest.Store} {
		from, err := store.Open(ctx, f.Path, f.Size)
		if err != nil {
			return false, err
		}
		hash := sha256.New()
		_, err = io.CopyBuffer(hash, io.NewSectionReader(from, 0, from.Size()), make([]byte, min(f.Size+1, 4<<20)))
		if _ = from.Close(); err != nil {
			return false, err
		}
		sums[i] = string(hash.Sum(nil))
	}
	return sums[0] == sums[1], nil
}

// recordTimes lists the commits' times in a file, if the copy's store cannot date the
// commits themselves. It comes first, so that no reader sees a commit's time change.
func (r *run) recordTimes(ctx context.Context) error {
	if !slices.ContainsFunc(r.missing, func(f txlog.File) bool { return f.IsCommit }) {
		return nil
	}
	probe, err := r.dest.Store.Create(ctx, timesPath)
	if err != nil {
		return err
	}
	dated := storage.SetModTime(probe, time.UnixMilli(1_000_000_001_001))
	if probe.Abort(); dated {
		return nil
	}
	var times []deltakey.CommitTime
	for _, f := range slices.Concat(r.destLog, r.missing) {
		if f.IsCommit {
			times = append(times, deltakey.CommitTime{Version: f.Version, Size: f.Size, Millis: f.Time.UnixMilli()})
		}
	}
	data, err := json.Marshal(times)
	if err != nil {
		return err
	}
	if r.destVersion < 0 && !r.latest.Enabled(deltakey.InCommitTimestamps) {
		r.result.Notes = append(r.result.Notes, "this store cannot date files: deltafs shows the commits' original times, and other engines the time of the copy")
	}
	return r.dest.Store.Replace(ctx, timesPath, data)
}

// copyHint moves the copy's _last_checkpoint forward, to a checkpoint that it has.
func (r *run) copyHint(ctx context.Context) error {
	data, version, err := readHint(ctx, r.source.Store)
	if err != nil || !slices.ContainsFunc(r.sourceLog, func(f txlog.File) bool { return f.IsCheckpoint && f.Version == version }) {
		return err
	}
	if _, current, err := readHint(ctx, r.dest.Store); err != nil || current >= version {
		return err
	}
	return r.dest.Store.Replace(ctx, hintPath, data)
}

// readHint returns the version -1 for a hint that is missing or damaged.
func readHint(ctx context.Context, store storage.Store) (data []byte, version int64, err error) {
	from, err := store.Open(ctx, hintPath, -1)
	if err == nil {
		defer from.Close()
		data, err = io.ReadAll(io.NewSectionReader(from, 0, min(from.Size(), maxHintBytes)))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, -1, err
	}
	hint := struct{ Version int64 }{-1}
	if json.Unmarshal(data, &hint) != nil {
		return nil, -1, nil //nolint:nilerr // readers do without a hint
	}
	return data, hint.Version, nil
}
