package txlog

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/parallel"
)

// checkpointWidth is how many files of one checkpoint are read at once.
const checkpointWidth = 4

var errMissing = errors.New("this part of a checkpoint is missing")

// readHint returns the version that _last_checkpoint names, or -1.
func (l *Log) readHint(ctx context.Context) (int64, error) {
	data, err := l.readSmall(ctx, hintPath, -1)
	var hint struct {
		Version *int64 `json:"version"`
	}
	if json.Unmarshal(data, &hint) != nil || hint.Version == nil {
		return -1, err
	}
	return *hint.Version, nil
}

// readCheckpoint returns the state that a checkpoint and its sidecars hold. A
// fault in them, as opposed to one of the store, is a *fileError.
func (l *Log) readCheckpoint(ctx context.Context, files checkpointFiles) (state, error) {
	b := newBuilder(l.emptyState())
	err := l.visitCheckpoint(ctx, files, b.apply)
	return b.state, err
}

// visitCheckpoint hands the actions of a checkpoint and its sidecars to apply, one batch at a time.
func (l *Log) visitCheckpoint(ctx context.Context, files checkpointFiles, apply func(*Actions)) error {
	var mu sync.Mutex
	var sidecars []logFile
	var hasMetadata, hasProtocol bool
	err := l.readCheckpointFiles(ctx, files, func(actions *Actions) {
		mu.Lock()
		defer mu.Unlock()
		apply(actions)
		hasMetadata, hasProtocol = hasMetadata || actions.Metadata != nil, hasProtocol || actions.Protocol != nil
		for _, sidecar := range actions.Sidecars {
			sidecars = append(sidecars, sidecar.file(files.version()))
		}
	})
	if err != nil {
		return err
	}
	if !hasMetadata || !hasProtocol {
		return &fileError{files[0], errors.New("the checkpoint lacks its metaData or protocol action")}
	}
	return l.readCheckpointFiles(ctx, sidecars, func(actions *Actions) {
		mu.Lock()
		defer mu.Unlock()
		apply(&Actions{Adds: actions.Adds, Removes: actions.Removes})
	})
}

// name is the sidecar's name in the sidecar directory, which it may not leave.
func (s *Sidecar) name() string {
	name := s.Path
	if decoded, err := url.PathUnescape(name); err == nil {
		name = decoded
	}
	return path.Base(path.Clean("/" + name))
}

func (s *Sidecar) file(version int64) logFile {
	return logFile{name: path.Base(sidecarDir) + "/" + s.name(), kind: kindCheckpoint, version: version, size: -1}
}

func (l *Log) readCheckpointFiles(ctx context.Context, files []logFile, apply func(*Actions)) error {
	return parallel.ForEach(ctx, len(files), checkpointWidth, func(ctx context.Context, i int) error {
		err := l.readCheckpointFile(ctx, files[i], apply)
		if errors.Is(err, errOutdated) {
			return &fileError{files[i], errMissing}
		}
		return err
	})
}

func (l *Log) readCheckpointFile(ctx context.Context, f logFile, apply func(*Actions)) error {
	if strings.HasSuffix(f.name, ".json") && f.size >= 0 {
		return l.readJSON(ctx, []logFile{f}, func(_ logFile, actions *Actions, _ bool) error {
			apply(actions)
			return nil
		})
	}
	if l.checkpoints == nil {
		return &fileError{f, errors.New("the log has no reader for Parquet checkpoints")}
	}
	r, err := l.store.Open(ctx, f.path(), f.size)
	if err != nil {
		return readError(f, err)
	}
	defer r.Close()
	watched := &watchedReader{ObjectReader: r}
	err = l.checkpoints.ReadCheckpoint(ctx, watched, r.Size(), apply)
	switch failure := watched.failure.Load(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil:
		return readError(f, *failure)
	}
	return &fileError{f, err}
}

// A watchedReader remembers a failure of the store, which no older checkpoint would cure.
type watchedReader struct {
	ObjectReader
	failure atomic.Pointer[error]
}

func (w *watchedReader) ReadAt(p []byte, off int64) (int, error) {
	n, err := w.ObjectReader.ReadAt(p, off)
	if err != nil && !errors.Is(err, io.EOF) && off >= 0 {
		w.failure.Store(&err)
	}
	return n, err
}
