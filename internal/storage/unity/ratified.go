package unity

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
)

const (
	stagedDir     = deltakey.LogDir + "/_staged_commits"
	versionDigits = 20
)

// stagedCommit is a commit that the catalog has ratified, and does not know to be published.
type stagedCommit struct {
	Version int64
	File    string `json:"file-name"`
	Size    int64  `json:"file-size"`
	Millis  int64  `json:"file-modification-timestamp"`
}

// ratifiedLog is what the catalog said of a catalog-managed table's log at one moment.
// It makes the log look as it will once its commits are published: each ratified one
// is N.json, whatever file has that name, and nothing follows the latest.
type ratifiedLog struct {
	tableID, feature string
	latest           int64
	staged           map[string]stagedCommit // by its name when published
}

func newRatifiedLog(tableID, feature string, latest *int64, commits []stagedCommit) (*ratifiedLog, error) {
	if latest == nil {
		return nil, errors.New("the catalog does not give the table's latest version")
	}
	// The preview API gives -1 for a table that has had no commit since it was made.
	l := &ratifiedLog{tableID: tableID, feature: feature, latest: max(*latest, 0), staged: map[string]stagedCommit{}}
	for _, c := range commits {
		version, ok := versionOf(c.File)
		switch _, twice := l.staged[commitName(c.Version)]; {
		case !ok || version != c.Version || !strings.HasSuffix(c.File, ".json") || strings.Contains(c.File, "/") || c.Size <= 0:
			return nil, fmt.Errorf("the catalog gives %q, of %d bytes, for version %d, which is no staged commit of it", c.File, c.Size, c.Version)
		case twice:
			return nil, fmt.Errorf("the catalog gives two commits for version %d", c.Version)
		case c.Version > l.latest:
			return nil, fmt.Errorf("the catalog gives a commit for version %d, but says that %d is the latest", c.Version, l.latest)
		}
		l.staged[commitName(c.Version)] = c
	}
	return l, nil
}

func commitName(version int64) string { return fmt.Sprintf("%0*d.json", versionDigits, version) }

// versionOf returns the version that starts the name of a log file.
func versionOf(file string) (int64, bool) {
	digits, _, found := strings.Cut(file, ".")
	version, err := strconv.ParseUint(digits, 10, 63)
	return int64(version), found && len(digits) == versionDigits && err == nil
}

// hides reports whether a file of the log covers a version after the latest.
func (l *ratifiedLog) hides(file string) bool {
	version, ok := versionOf(file)
	if ok && strings.HasSuffix(file, ".compacted.json") {
		version, ok = versionOf(file[versionDigits+1:])
	}
	return ok && version > l.latest
}

// stat describes a staged commit by its published name.
func (l *ratifiedLog) stat(file string) (storage.Info, bool) {
	c, ok := l.staged[file]
	return l.mark(storage.Info{Name: file, Size: c.Size, ModTime: time.UnixMilli(c.Millis)}), ok
}

// mark tags a file of the log as ratified. A version of a table is ratified once, so a
// commit's tag leaves out the file's own: publishing it is then no change of history.
func (l *ratifiedLog) mark(info storage.Info) storage.Info {
	if version, ok := versionOf(info.Name); ok && info.Name == commitName(version) {
		info.Tag = deltakey.RatifiedTag + l.tableID
	} else if ok {
		info.Tag = deltakey.RatifiedTag + info.Tag
	}
	return info
}

// list merges the staged commits into a listing of the log, which must have begun
// after the catalog answered: only then does it hold each commit that the catalog left out.
func (l *ratifiedLog) list(published iter.Seq2[storage.Info, error], after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		staged := slices.DeleteFunc(slices.Sorted(maps.Keys(l.staged)), func(file string) bool { return file <= after })
		yieldStaged := func(upTo string) bool {
			for ; len(staged) > 0 && staged[0] <= upTo; staged = staged[1:] {
				if info, _ := l.stat(staged[0]); !yield(info, nil) {
					return false
				}
			}
			return true
		}
		last := commitName(l.latest)
		_, hasLast := l.staged[last]
		for info, err := range published {
			if err != nil {
				yield(info, err)
				return
			}
			if _, replaced := l.staged[info.Name]; replaced || l.hides(info.Name) {
				continue
			}
			hasLast = hasLast || info.Name == last && !info.IsDir
			if !info.IsDir && !yieldStaged(info.Name) || !yield(l.mark(info), nil) {
				return
			}
		}
		if yieldStaged(last) && !hasLast && last > after {
			yield(storage.Info{}, fmt.Errorf("the catalog says that version %d is the latest, but neither it nor the log has that commit", l.latest))
		}
	}
}
