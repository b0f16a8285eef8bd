package txlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
)

const (
	logDir        = deltakey.LogDir
	sidecarDir    = logDir + "/_sidecars"
	hintPath      = logDir + "/_last_checkpoint"
	versionDigits = 20
	partDigits    = 10
	uuidLength    = 36
	// maxVersion leaves room to count past any version.
	maxVersion = 1 << 62
)

type fileKind uint8

const (
	kindCommit fileKind = iota + 1
	kindCheckpoint
	kindCompaction
	kindChecksum
)

// logFile is one stored object of the log.
type logFile struct {
	name        string
	kind        fileKind
	part, parts uint32 // of a multi-part checkpoint
	version     int64
	last        int64 // the newest version that the file covers
	size        int64
	modTime     int64 // Unix nanoseconds
	copiedTime  int64 // of a copied commit, Unix milliseconds, or 0: see copiedTimes
	tag         string
}

func versionPrefix(version int64) string { return fmt.Sprintf("%0*d", versionDigits, version) }
func commitName(version int64) string    { return versionPrefix(version) + ".json" }
func checksumName(version int64) string  { return versionPrefix(version) + ".crc" }

func (f logFile) path() string  { return logDir + "/" + f.name }
func (f logFile) stamp() string { return fmt.Sprintf("%d-%d-%s", f.size, f.modTime, f.tag) }

func (f logFile) time() time.Time {
	return time.UnixMilli(cmp.Or(f.copiedTime, time.Unix(0, f.modTime).UnixMilli())).UTC()
}

// sameObject reports whether now is still the object that f described. A file
// of which only the name is known matches any.
func (f logFile) sameObject(now logFile) bool {
	if f.name != now.name {
		return false
	}
	if f.tag != "" {
		return f.tag == now.tag
	}
	return f.size < 0 || f.size == now.size && f.modTime == now.modTime
}

// parseLogFile recognises the names that the protocol gives to log files.
func parseLogFile(info ObjectInfo) (logFile, bool) {
	f := logFile{name: info.Name, size: info.Size, modTime: info.ModTime.UnixNano(), tag: info.Tag}
	version, rest, ok := cutNumber(info.Name, versionDigits)
	if !ok || info.IsDir {
		return f, false
	}
	f.version, f.last = version, version
	if rest == "json" {
		f.kind = kindCommit
	} else if rest == "crc" {
		f.kind = kindChecksum
	} else if rest, ok := strings.CutPrefix(rest, "checkpoint."); ok {
		f.kind = kindCheckpoint
		return f, f.parseCheckpointSuffix(rest)
	} else if last, rest, ok := cutNumber(rest, versionDigits); ok && rest == "compacted.json" && last >= version {
		f.kind, f.last = kindCompaction, last
	}
	return f, f.kind != 0
}

func (f *logFile) parseCheckpointSuffix(suffix string) bool {
	if part, rest, ok := cutNumber(suffix, partDigits); ok {
		parts, rest, ok := cutNumber(rest, partDigits)
		f.part, f.parts = uint32(part), uint32(parts)
		return ok && rest == "parquet" && 1 <= part && part <= parts && parts == int64(f.parts)
	}
	id, format, _ := strings.Cut(suffix, ".")
	return suffix == "parquet" || len(id) == uuidLength && (format == "json" || format == "parquet")
}

// cutNumber splits off a number of exactly so many digits, and the dot after it.
func cutNumber(s string, digits int) (n int64, rest string, ok bool) {
	if len(s) <= digits || s[digits] != '.' {
		return 0, "", false
	}
	u, err := strconv.ParseUint(s[:digits], 10, 64)
	return int64(u), s[digits+1:], err == nil && u <= maxVersion
}

// checkpointFiles is all the parts of one checkpoint.
type checkpointFiles []logFile

func (c checkpointFiles) version() int64 { return c[0].version }

// A listing is the files of the log from some version on, each kind in version
// order. Once made, it does not change.
type listing struct {
	commits, checksums, compactions []logFile
	checkpoints                     []checkpointFiles
	incomplete                      []checkpointFiles // multi-part checkpoints that lack parts
	taken                           time.Time
}

// list lists the files of the given version and later ones.
func (l *Log) list(ctx context.Context, from int64) (*listing, error) {
	ls, after := &listing{taken: time.Now()}, ""
	if from > 0 {
		after = versionPrefix(from)
	}
	var parts []logFile
	var timesFile ObjectInfo
	for info, err := range l.store.List(ctx, logDir, after) {
		if err != nil {
			return nil, storeError("list", logDir, err)
		}
		f, ok := parseLogFile(info)
		switch {
		case info.Name == deltakey.CommitTimesFile:
			timesFile = info
		case !ok:
		case f.kind == kindCommit:
			ls.commits = append(ls.commits, f)
		case f.kind == kindChecksum:
			ls.checksums = append(ls.checksums, f)
		case f.kind == kindCompaction:
			ls.compactions = append(ls.compactions, f)
		default:
			parts = append(parts, f)
		}
	}
	ls.groupCheckpoints(parts)
	if err := l.loadCopiedTimes(ctx, timesFile); err != nil {
		return nil, err
	}
	for i := range ls.commits {
		l.copied.Load().apply(&ls.commits[i])
	}
	return ls, nil
}

func (ls *listing) groupCheckpoints(files []logFile) {
	slices.SortStableFunc(files, func(a, b logFile) int {
		return cmp.Or(cmp.Compare(a.version, b.version), cmp.Compare(a.parts, b.parts))
	})
	for len(files) > 0 {
		first, n := files[0], 1
		for first.parts > 0 && n < len(files) && files[n].version == first.version && files[n].parts == first.parts {
			n++
		}
		if n >= int(first.parts) {
			ls.checkpoints = append(ls.checkpoints, files[:n])
		} else {
			ls.incomplete = append(ls.incomplete, files[:n])
		}
		files = files[n:]
	}
}

// newest returns the highest version that has a commit or a checkpoint, or -1.
func (ls *listing) newest() int64 {
	version := int64(-1)
	if n := len(ls.commits); n > 0 {
		version = ls.commits[n-1].version
	}
	if n := len(ls.checkpoints); n > 0 {
		version = max(version, ls.checkpoints[n-1].version())
	}
	return version
}

// from returns the files whose version is at least the given one.
func from(files []logFile, version int64) []logFile {
	i, _ := slices.BinarySearchFunc(files, version, func(f logFile, v int64) int { return cmp.Compare(f.version, v) })
	return files[i:]
}

func find(files []logFile, version int64) (logFile, bool) {
	if rest := from(files, version); len(rest) > 0 && rest[0].version == version {
		return rest[0], true
	}
	return logFile{}, false
}

// checkpointsUpTo returns the checkpoints that are no newer than version.
func (ls *listing) checkpointsUpTo(version int64) []checkpointFiles {
	i, _ := slices.BinarySearchFunc(ls.checkpoints, version+1, func(c checkpointFiles, v int64) int {
		return cmp.Compare(c.version(), v)
	})
	return ls.checkpoints[:i]
}

// anchor returns the file that stands for a version: its commit, or else a checkpoint.
func (ls *listing) anchor(version int64) (logFile, bool) {
	if f, ok := find(ls.commits, version); ok {
		return f, true
	}
	if all := ls.checkpointsUpTo(version); len(all) > 0 && all[len(all)-1].version() == version {
		return all[len(all)-1][0], true
	}
	return logFile{}, false
}

// holds reports whether an anchor is still the same object.
func (ls *listing) holds(anchor logFile) bool {
	if anchor.kind == kindCommit {
		f, _ := find(ls.commits, anchor.version)
		return anchor.sameObject(f)
	}
	return slices.ContainsFunc(ls.checkpoints, func(c checkpointFiles) bool { return anchor.sameObject(c[0]) })
}

// route returns the files that carry a state from version first to version
// last. Commits are the authority, and compactions bridge those that are gone.
// If there is no way, it returns the first version out of reach, and otherwise -1.
func (ls *listing) route(first, last int64) (files []logFile, missing int64) {
	commits := from(ls.commits, first)
	if n := last - first + 1; n == 0 || n <= int64(len(commits)) && commits[n-1].version == last {
		return commits[:n], -1
	}
	arrivals := map[int64]logFile{first - 1: {}} // the file that leads to each version
	missing = first
	steps := slices.Concat(commits[:len(commits)-len(from(commits, last+1))], from(ls.compactions, first))
	slices.SortStableFunc(steps, func(a, b logFile) int { return cmp.Compare(a.last, b.last) })
	for _, step := range steps {
		_, reached := arrivals[step.last]
		if _, ok := arrivals[step.version-1]; ok && !reached && step.last <= last {
			arrivals[step.last], missing = step, step.last+1
		}
	}
	if missing <= last {
		return nil, missing
	}
	for version := last; version >= first; version = arrivals[version].version - 1 {
		files = append(files, arrivals[version])
	}
	slices.Reverse(files)
	return files, -1
}

// rebuildable returns the anchors of the versions that some route reaches.
func (ls *listing) rebuildable() []logFile {
	anchors := make([]logFile, 0, len(ls.commits))
	reached := func(version int64) bool {
		if n := len(anchors); version < 0 || n > 0 && anchors[n-1].version == version {
			return true
		}
		_, ok := find(anchors, version)
		return ok
	}
	starts := map[int64][]int64{} // of the compactions that end at each version
	for _, c := range ls.compactions {
		starts[c.last] = append(starts[c.last], c.version-1)
	}
	checkpoints := ls.checkpoints
	takeCheckpoints := func(below int64) {
		for ; len(checkpoints) > 0 && checkpoints[0].version() < below; checkpoints = checkpoints[1:] {
			if version := checkpoints[0].version(); !reached(version) {
				anchor, _ := ls.anchor(version)
				anchors = append(anchors, anchor)
			}
		}
	}
	for _, commit := range ls.commits {
		takeCheckpoints(commit.version)
		if reached(commit.version-1) || slices.ContainsFunc(starts[commit.version], reached) {
			anchors = append(anchors, commit)
		}
	}
	takeCheckpoints(maxVersion + 1)
	return anchors
}
