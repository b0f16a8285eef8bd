package txlog

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// File is a commit, a part of a checkpoint, a version checksum or a log compaction.
type File struct {
	// Path is relative to the table's root.
	Path string
	// Version is the newest version that the file covers.
	Version int64
	Size    int64
	// Time is when the file was written or, for a commit of a clone, when its original was.
	Time                   time.Time
	IsCommit, IsCheckpoint bool

	file logFile
}

// Files lists the log, oldest first. Within a version, checkpoints come before the
// commit, and the others after it. Checkpoints that lack a part are left out.
func (l *Log) Files(ctx context.Context) ([]File, error) {
	ls, err := l.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, f := range slices.Concat(slices.Concat(ls.checkpoints...), ls.commits, ls.checksums, ls.compactions) {
		files = append(files, File{f.path(), f.last, f.size, f.time(), f.kind == kindCommit, f.kind == kindCheckpoint, f})
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Version, b.Version) })
	return files, nil
}

// Sidecars returns the paths, from the table's root, of the sidecars that a checkpoint file from [Log.Files] names.
func (l *Log) Sidecars(ctx context.Context, checkpoint File) (paths []string, err error) {
	var mu sync.Mutex
	err = l.readCheckpointFile(ctx, checkpoint.file, func(actions *Actions) {
		mu.Lock()
		defer mu.Unlock()
		for _, sidecar := range actions.Sidecars {
			paths = append(paths, sidecarDir+"/"+sidecar.name())
		}
	})
	return paths, err
}
