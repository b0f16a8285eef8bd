package txlog

import (
	"context"
	"encoding/json"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// copiedTimes is the content of deltakey.CommitTimesFile. Only a listing looks
// for that file, so a table without one pays nothing.
type copiedTimes struct {
	file     ObjectInfo
	versions map[int64]deltakey.CommitTime
}

// loadCopiedTimes reads the file that a listing showed, unless it is known. A
// missing or damaged file gives no times, and so leaves those of the commits' files.
func (l *Log) loadCopiedTimes(ctx context.Context, file ObjectInfo) error {
	if file.Name == "" {
		l.copied.Store(nil)
		return nil
	}
	if known := l.copied.Load(); known != nil && known.file.Tag == file.Tag && known.file.Size == file.Size {
		return nil
	}
	data, err := l.readSmall(ctx, logDir+"/"+file.Name, -1)
	if err != nil {
		return err
	}
	times := &copiedTimes{file, map[int64]deltakey.CommitTime{}}
	var entries []deltakey.CommitTime
	if json.Unmarshal(data, &entries) == nil {
		for _, entry := range entries {
			times.versions[entry.Version] = entry
		}
	}
	l.copied.Store(times)
	return nil
}

func (c *copiedTimes) apply(f *logFile) {
	if c != nil && f.kind == kindCommit && c.versions[f.version].Size == f.size {
		f.copiedTime = c.versions[f.version].Millis
	}
}
