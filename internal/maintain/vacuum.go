package maintain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

const (
	defaultOrphanAge = 7 * 24 * time.Hour
	// deletionsPerCheck is how many files go between two looks for new commits.
	deletionsPerCheck = 256
)

// VacuumOptions is engine.VacuumOptions.
type VacuumOptions struct {
	Retain, OrphanAge *time.Duration
	DryRun, Force     bool
	Progress          func(done, total int64)
}

// Vacuumed is what a vacuum deleted, or would delete.
type Vacuumed struct {
	Files []string
	Bytes int64
	// Spared are the orphans that stay only because they are older than the table.
	Spared []string
}

// Vacuum deletes the files that no retained version needs. After an error it
// still returns those that went.
func Vacuum(ctx context.Context, t *table.Table, opts VacuumOptions) (Vacuumed, error) {
	start := time.Now()
	snap, err := t.Log.Latest(ctx)
	if err != nil {
		return Vacuumed{}, err
	}
	if err := snap.CheckWritable(); err != nil {
		return Vacuumed{}, err
	}
	limits, err := opts.cutoffs(snap, start)
	if err != nil {
		return Vacuumed{}, err
	}
	// Beside Retain alone, Force only confirms the shorter retention.
	if forced := opts.Force && (opts.Retain == nil || opts.OrphanAge != nil); !forced {
		if limits.created, err = creationTime(ctx, t, snap); err != nil {
			return Vacuumed{}, err
		}
	}
	inv, err := takeInventory(ctx, t, snap)
	if err != nil {
		return Vacuumed{}, err
	}
	v := &vacuum{inventory: inv, opts: opts, cutoffs: limits, seen: snap, neededTags: map[string]bool{}, tagged: map[int64]bool{}}
	if err := inv.markLive(snap, func(name string, err error) error { return v.checkUnlisted(ctx, name, err) }); err != nil {
		return Vacuumed{}, err
	}
	if err := v.spareTagged(ctx, snap); err != nil {
		return Vacuumed{}, err
	}
	if err := inv.markHistory(ctx, snap); err != nil {
		return Vacuumed{}, err
	}
	err = v.sweep(ctx)
	slices.Sort(v.result.Files)
	slices.Sort(v.result.Spared)
	return v.result, err
}

func (o VacuumOptions) cutoffs(snap *txlog.Snapshot, now time.Time) (cutoffs, error) {
	retain, err := snap.FileRetention()
	orphanAge := defaultOrphanAge
	if o.OrphanAge != nil {
		orphanAge = *o.OrphanAge
	}
	switch {
	case orphanAge < 0 || o.Retain != nil && *o.Retain < 0:
		return cutoffs{}, errors.New("the retention and the orphan age may not be negative")
	case err != nil && (o.Retain == nil || !o.Force):
		return cutoffs{}, err
	case o.Retain == nil:
	case *o.Retain < retain && !o.Force && !o.DryRun:
		return cutoffs{}, fmt.Errorf("a retention of %s is less than the table's %s, and may break readers of earlier versions: "+
			"use --force to go ahead", formatDuration(*o.Retain), formatDuration(retain))
	default:
		retain = *o.Retain
	}
	return cutoffs{retired: now.Add(-retain), orphan: now.Add(-orphanAge)}, nil
}

func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}

type vacuum struct {
	*inventory
	opts       VacuumOptions
	cutoffs    cutoffs
	seen       *txlog.Snapshot // the newest version whose files are marked
	neededTags map[string]bool // of needed local files, which links may show under other names
	tagged     map[int64]bool  // the tagged versions whose files are marked
	result     Vacuumed
}

// checkUnlisted stops the vacuum if the log and the listing disagree about a
// live file, since what looks unneeded may then be that very file.
func (v *vacuum) checkUnlisted(ctx context.Context, name string, err error) error {
	if err == nil {
		err = fs.ErrNotExist
		if v.passedOver(name) || len(v.lookalikes(name)) > 0 {
			info, statErr := v.table.Store.Stat(ctx, name)
			v.neededTags[info.Tag], err = true, statErr
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("nothing was deleted: the live file %q is missing from the table's directory", name)
	} else if err != nil {
		return fmt.Errorf("nothing was deleted: a live file cannot be located: %w", err)
	}
	return nil
}

func (v *vacuum) spareTagged(ctx context.Context, snap *txlog.Snapshot) error {
	// The check also finds a file that is listed under another name.
	return v.markTagged(ctx, snap, v.tagged, func(name string, err error) { _ = v.checkUnlisted(ctx, name, err) })
}

// candidates returns the sorted names of the files that may go.
func (v *vacuum) candidates() []string {
	var names []string
	for name, f := range v.files {
		if f.reclaimable(v.cutoffs) {
			names = append(names, name)
			continue
		}
		v.neededTags[f.tag] = true
		if f.expired(v.cutoffs) {
			v.result.Spared = append(v.result.Spared, name)
		}
	}
	if !v.table.Store.Remote() { // there a tag stands for the content, not the file
		names = slices.DeleteFunc(names, func(name string) bool { return v.neededTags[v.files[name].tag] })
	}
	slices.Sort(names)
	return names
}

func (v *vacuum) sweep(ctx context.Context) error {
	names, done := v.candidates(), 0
	for batch := range slices.Chunk(names, deletionsPerCheck) {
		var err error
		if v.opts.DryRun {
			err = v.deleteFiles(ctx, batch)
		} else {
			err = withLease(ctx, v.table, "vacuum", func(ctx context.Context) error { return v.deleteFiles(ctx, batch) })
		}
		if err != nil {
			return err
		}
		if done += len(batch); v.opts.Progress != nil {
			v.opts.Progress(int64(done), int64(len(names)))
		}
	}
	if !v.opts.DryRun && !v.table.Store.Remote() {
		v.removeEmptyDirs(ctx)
	}
	return nil
}

// deleteFiles deletes those of the files that no new commit needs.
func (v *vacuum) deleteFiles(ctx context.Context, names []string) error {
	if err := v.markNewCommits(ctx); err != nil {
		return err
	}
	var mu sync.Mutex
	return parallel.ForEach(ctx, len(names), parallelRequests, func(ctx context.Context, i int) error {
		f := v.files[names[i]]
		if f.role == live {
			return nil
		}
		if !v.opts.DryRun {
			if err := v.table.Store.Delete(ctx, names[i]); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		v.result.Files, v.result.Bytes = append(v.result.Files, names[i]), v.result.Bytes+f.size
		return nil
	})
}

// markNewCommits spares the files of commits made since the vacuum began, such as a restore or a tag.
func (v *vacuum) markNewCommits(ctx context.Context) error {
	latest, err := v.table.Log.Latest(ctx)
	if err != nil {
		return err
	}
	if latest.Identity() != v.seen.Identity() {
		return errors.New("the table was replaced during the vacuum")
	}
	for version := v.seen.Version() + 1; version <= latest.Version(); version++ {
		commit, err := v.table.Log.ReadCommit(ctx, version)
		if err != nil {
			return err
		}
		for _, add := range commit.Adds {
			v.mark(add.Path, add.DeletionVector, live, time.Time{})
		}
		for _, cdc := range commit.CDC {
			v.mark(cdc.Path, nil, live, time.Time{})
		}
	}
	if err := v.spareTagged(ctx, latest); err != nil {
		return err
	}
	v.seen = latest
	return latest.CheckWritable()
}

// removeEmptyDirs removes the directories that the vacuum has emptied, deepest first.
func (v *vacuum) removeEmptyDirs(ctx context.Context) {
	dirs := map[string]bool{}
	for _, name := range v.result.Files {
		for dir := path.Dir(name); dir != "." && dir != deltakey.LogDir && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(dirs))) {
		_ = v.table.Store.Rmdir(ctx, dir) // fails, as it should, where files remain
	}
}
