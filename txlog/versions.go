package txlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltafs/deltafs/internal/parallel"
)

// Version is a version that the log can rebuild.
type Version struct {
	Number    int64
	Timestamp time.Time
}

// Versions lists the versions that the log has the files to rebuild, oldest
// first. A version's time is its in-commit timestamp. Failing that, it is the
// time of its file, raised where needed so that such times never go back.
func (l *Log) Versions(ctx context.Context) ([]Version, error) {
	anchors, stamped, err := l.timeline(ctx)
	if err != nil {
		return nil, err
	}
	versions := fileVersions(anchors)
	if !stamped {
		return versions, nil
	}
	var unread []int
	for i, f := range anchors {
		if millis, ok := l.times.get(f); !ok {
			unread = append(unread, i)
		} else if millis != 0 {
			versions[i].Timestamp = time.UnixMilli(millis).UTC()
		}
	}
	err = parallel.InOrder(ctx, len(unread), l.width(), func(ctx context.Context, i int) (struct{}, error) {
		t, inCommit, err := l.commitTime(ctx, anchors[unread[i]])
		if inCommit {
			versions[unread[i]].Timestamp = t
		}
		return struct{}{}, err
	}, func(int, struct{}) error { return nil })
	if err != nil {
		return nil, err
	}
	return versions, nil
}

// VersionAt returns the newest version committed at or before t. Before the
// first that the log can rebuild, the error is [ErrNoVersion].
func (l *Log) VersionAt(ctx context.Context, t time.Time) (int64, error) {
	anchors, stamped, err := l.timeline(ctx)
	if err != nil {
		return 0, err
	}
	// Commits with timestamps of their own come last, in order. Cut off those after t.
	end, stampedBefore := len(anchors), false
	for low := 0; stamped && low < end; {
		mid := (low + end) / 2
		at, inCommit, err := l.commitTime(ctx, anchors[mid])
		if err != nil {
			return 0, err
		}
		if inCommit && at.After(t) {
			end = mid
		} else {
			low, stampedBefore = mid+1, inCommit
		}
	}
	if stampedBefore {
		return anchors[end-1].version, nil
	}
	n := 0
	for n < end && !anchors[n].time().After(t) {
		n++
	}
	if n == 0 {
		return 0, fmt.Errorf("%w: the log holds none from %s or before", ErrNoVersion, t.UTC().Format(time.RFC3339Nano))
	}
	return anchors[n-1].version, nil
}

// timeline returns the anchors of the rebuildable versions, and whether the
// table has in-commit timestamps. The newest commit that can be read decides.
func (l *Log) timeline(ctx context.Context) (anchors []logFile, stamped bool, err error) {
	ls, err := l.listAll(ctx)
	if err != nil {
		return nil, false, err
	}
	anchors = ls.rebuildable()
	if len(anchors) == 0 {
		return nil, false, &gapError{0}
	}
	last := anchors[len(anchors)-1]
	if latest := l.Cached(); latest != nil && latest.anchor.sameObject(last) {
		return anchors, latest.hasCommitTimestamps(), nil
	}
	for _, f := range anchors[max(len(anchors)-2, 0):] {
		info, err := l.readFirstLine(ctx, f)
		if err != nil {
			return nil, false, err
		}
		if info != nil {
			stamped = info.InCommitTimestamp != 0
		}
	}
	return anchors, stamped, nil
}

func fileVersions(anchors []logFile) []Version {
	versions := make([]Version, len(anchors))
	for i, f := range anchors {
		versions[i] = Version{f.version, f.time()}
		if i > 0 && versions[i].Timestamp.Before(versions[i-1].Timestamp) {
			versions[i].Timestamp = versions[i-1].Timestamp
		}
	}
	return versions
}

// commitTime returns the in-commit timestamp of an anchor, or else the time of its file.
func (l *Log) commitTime(ctx context.Context, f logFile) (t time.Time, inCommit bool, err error) {
	millis, ok := l.times.get(f)
	if !ok {
		info, err := l.readFirstLine(ctx, f)
		if err != nil {
			return t, false, err
		}
		if millis = 0; info != nil {
			millis = info.InCommitTimestamp
		}
		l.times.add(f, millis)
	}
	return timeOf(f, &CommitInfo{InCommitTimestamp: millis}), millis != 0, nil
}

// readFirstLine is readInfo for callers to whom a damaged or vanished commit merely has no time.
func (l *Log) readFirstLine(ctx context.Context, f logFile) (*CommitInfo, error) {
	if f.kind != kindCommit {
		return nil, nil
	}
	info, err := l.readInfo(ctx, f)
	if errors.Is(err, ErrCorrupt) || outdated(err) {
		return nil, nil
	}
	return info, err
}
