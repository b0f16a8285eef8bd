package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// KeptVersions bounds the snapshots that a table keeps beside its latest.
	KeptVersions = 4
	// listTTLFactor is how many times its own cost a list of versions is trusted
	// for by lookups, where that is longer than the TTL.
	listTTLFactor = 20
)

// Table is a table that somebody is looking at.
type Table struct {
	*engine.Table
	source *Source

	headMu  sync.Mutex // held while refreshing, so that callers share one refresh
	current Head
	wrote   atomic.Bool // the mount has committed since current was set

	listMu sync.Mutex // likewise
	list   versionList

	mu      sync.Mutex
	older   []*Version // most recently used last
	changes fileCache
}

// Head is the state of a table at its last refresh.
type Head struct {
	Latest   *Version // nil if the table cannot be read
	Failure  error
	Identity string // of the table when it was last readable
	Until    time.Time
}

// TTL is how long the state may still be used.
func (h Head) TTL() time.Duration { return time.Until(h.Until) }

// Head returns the table's state, refreshing it if that is due.
func (t *Table) Head() Head {
	asked := time.Now()
	t.headMu.Lock()
	defer t.headMu.Unlock()
	wrote := t.wrote.Swap(false)
	if !asked.Before(t.current.Until) || wrote && t.current.Latest == nil {
		t.refresh()
	} else if wrote {
		if snap := t.Cached(); snap != nil {
			t.advance(snap)
		}
	}
	return t.current
}

// expire makes the next request read the log, as if the TTL had passed.
func (t *Table) expire() {
	t.headMu.Lock()
	t.current.Until = time.Time{}
	t.headMu.Unlock()
	t.listMu.Lock()
	defer t.listMu.Unlock()
	t.list = versionList{}
}

func (t *Table) refresh() {
	start := time.Now()
	snap, err := t.Latest(t.source.ctx)
	if err == nil {
		t.advance(snap)
		t.current.Until = start.Add(t.source.TTL)
		return
	}
	if t.current.Failure == nil || t.current.Failure.Error() != err.Error() {
		t.forgetVersions()
	}
	if errors.Is(err, engine.ErrNoTable) {
		t.current.Identity = ""
	}
	// The failure may have taken long, and is not worth meeting again at once.
	t.current.Latest, t.current.Failure, t.current.Until = nil, err, time.Now().Add(t.source.TTL)
}

func (t *Table) advance(snap *engine.Snapshot) {
	old := t.current.Latest
	switch identity := snap.Identity(); {
	case identity != t.current.Identity:
		t.forgetVersions()
		t.current.Identity = identity
	case old != nil && old.Number == snap.Version():
		return
	case old != nil:
		t.remember(old)
	}
	t.current.Latest, t.current.Failure = t.newVersion(t.current.Identity, snap.Version(), snap), nil
}

// Newest returns the latest version, or why the table cannot be read.
func (h Head) Newest() (*Version, error) {
	if h.Latest == nil {
		// Not wrapped: whatever the cause, it is EIO.
		return nil, fmt.Errorf("the table cannot be read: %s", h.Failure.Error())
	}
	return h.Latest, nil
}

// Load returns a version, unless the table no longer has this identity.
func (t *Table) Load(identity string, number int64) (*Version, error) {
	switch head := t.Head(); {
	case head.Identity != identity:
		return nil, ErrReplaced
	case head.Latest != nil && head.Latest.Number == number:
		return head.Latest, nil
	case head.Latest != nil && head.Latest.Number < number:
		return nil, engine.ErrNoVersion
	}
	v := t.remember(t.newVersion(identity, number, nil))
	if err := v.load(); err != nil {
		t.evict(func(kept *Version) bool { return kept == v })
		return nil, err
	}
	return v, nil
}

// remember keeps v among the older versions. If one with its number is there, it returns that.
func (t *Table) remember(v *Version) *Version {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.older, func(kept *Version) bool { return kept.Number == v.Number }); i >= 0 {
		v = t.older[i]
		t.older = slices.Delete(t.older, i, i+1)
	} else if len(t.older) == KeptVersions {
		t.older = slices.Delete(t.older, 0, 1)
	}
	v.idle = 0
	t.older = append(t.older, v)
	return v
}

func (t *Table) evict(which func(*Version) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.older = slices.DeleteFunc(t.older, which)
}

func (t *Table) forgetVersions() {
	t.evict(func(*Version) bool { return true })
	t.changes.clear()
}

func (t *Table) sweep() {
	t.evict(func(v *Version) bool {
		v.idle++
		return v.idle > 2
	})
	t.changes.clear()
}

// versionList is the versions that the log could rebuild at one moment.
type versionList struct {
	versions []txlog.Version
	identity string
	latest   uint64 // the serial of the latest version then
	at       time.Time
	cost     time.Duration
}

// ListVersions lists the table's versions. Unless exact, the list may lack newer
// versions than need, and is older than the TTL if it was slow to make.
func (t *Table) ListVersions(head Head, exact bool, need int64) ([]txlog.Version, error) {
	asked := time.Now()
	var latest uint64
	if head.Latest != nil {
		latest = head.Latest.Serial
	}
	t.listMu.Lock()
	defer t.listMu.Unlock()
	l, fresh := t.list, t.source.TTL
	complete := l.latest == latest
	if !exact && len(l.versions) > 0 {
		fresh = max(fresh, listTTLFactor*l.cost)
		complete = complete || need <= l.versions[len(l.versions)-1].Number
	}
	if l.identity == head.Identity && complete && asked.Sub(l.at) < fresh {
		return l.versions, nil
	}
	start := time.Now()
	versions, err := t.Versions(t.source.ctx)
	if err == nil {
		t.list = versionList{versions, head.Identity, latest, start, time.Since(start)}
	}
	return versions, err
}

// CommitTime returns when a version was committed, or why it cannot be had. It
// rebuilds no snapshot for a version that is listed.
func (t *Table) CommitTime(head Head, number int64) (time.Time, error) {
	if head.Latest == nil || number < head.Latest.Number {
		versions, _ := t.ListVersions(head, false, number) // rebuilding meets the same error, if it matters
		i, ok := slices.BinarySearchFunc(versions, number, func(v txlog.Version, n int64) int { return cmp.Compare(v.Number, n) })
		if ok {
			return versions[i].Timestamp, nil
		}
		t.evict(func(v *Version) bool { return v.Number == number })
	}
	v, err := t.Load(head.Identity, number)
	if err != nil {
		return time.Time{}, err
	}
	return v.Snapshot.Timestamp(), nil
}
