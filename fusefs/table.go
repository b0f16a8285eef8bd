package fusefs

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
	// keptVersions bounds the snapshots that a table keeps beside its latest.
	keptVersions = 4
	// listPatience is how many times its own cost a list of versions is trusted
	// for by lookups, where that is longer than Refresh.
	listPatience = 20
)

// loadedTable is a table that somebody is looking at.
type loadedTable struct {
	*engine.Table
	fs *filesystem

	headMu  sync.Mutex // held while refreshing, so that callers share one refresh
	current head
	wrote   atomic.Bool // the mount has committed since current was set

	listMu sync.Mutex // likewise
	list   versionList

	mu      sync.Mutex
	older   []*version // most recently used last
	changes fileCache
}

// head is the state of a table at its last refresh.
type head struct {
	latest   *version // nil if the table cannot be read
	failure  error
	identity string // of the table when it was last readable
	until    time.Time
}

func (h head) ttl() time.Duration { return time.Until(h.until) }

// head returns the table's state, refreshing it if that is due.
func (t *loadedTable) head() head {
	asked := time.Now()
	t.headMu.Lock()
	defer t.headMu.Unlock()
	wrote := t.wrote.Swap(false)
	if !asked.Before(t.current.until) || wrote && t.current.latest == nil {
		t.refresh()
	} else if wrote {
		if snap := t.Cached(); snap != nil {
			t.advance(snap)
		}
	}
	return t.current
}

// expire makes the next request read the log, as if Refresh had passed.
func (t *loadedTable) expire() {
	t.headMu.Lock()
	t.current.until = time.Time{}
	t.headMu.Unlock()
	t.listMu.Lock()
	defer t.listMu.Unlock()
	t.list = versionList{}
}

func (t *loadedTable) refresh() {
	start := time.Now()
	snap, err := t.Latest(t.fs.ctx)
	if err == nil {
		t.advance(snap)
		t.current.until = start.Add(t.fs.freshness())
		return
	}
	if t.current.failure == nil || t.current.failure.Error() != err.Error() {
		t.forgetVersions()
	}
	if errors.Is(err, engine.ErrNoTable) {
		t.current.identity = ""
	}
	// The failure may have taken long, and is not worth meeting again at once.
	t.current.latest, t.current.failure, t.current.until = nil, err, time.Now().Add(t.fs.freshness())
}

func (t *loadedTable) advance(snap *engine.Snapshot) {
	old := t.current.latest
	switch identity := snap.Identity(); {
	case identity != t.current.identity:
		t.forgetVersions()
		t.current.identity = identity
	case old != nil && old.number == snap.Version():
		return
	case old != nil:
		t.remember(old)
	}
	t.current.latest, t.current.failure = t.newVersion(snap.Version(), snap), nil
}

// newest returns the latest version, or why the table cannot be read.
func (h head) newest() (*version, error) {
	if h.latest == nil {
		// Not wrapped: whatever the cause, it is EIO.
		return nil, fmt.Errorf("the table cannot be read: %s", h.failure.Error())
	}
	return h.latest, nil
}

// version returns a version of the table that has an identity.
func (t *loadedTable) version(identity string, number int64) (*version, error) {
	switch head := t.head(); {
	case head.identity != identity:
		return nil, errStale
	case head.latest != nil && head.latest.number == number:
		return head.latest, nil
	case head.latest != nil && head.latest.number < number:
		return nil, errNotFound
	}
	v := t.remember(t.newVersion(number, nil))
	if err := v.load(); err != nil {
		t.drop(func(kept *version) bool { return kept == v })
		return nil, err
	}
	return v, nil
}

// remember keeps v among the older versions, or returns its like if one is there.
func (t *loadedTable) remember(v *version) *version {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.older, func(kept *version) bool { return kept.number == v.number }); i >= 0 {
		v = t.older[i]
		t.older = slices.Delete(t.older, i, i+1)
	} else if len(t.older) == keptVersions {
		t.older = slices.Delete(t.older, 0, 1)
	}
	v.idle = 0
	t.older = append(t.older, v)
	return v
}

func (t *loadedTable) drop(which func(*version) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.older = slices.DeleteFunc(t.older, which)
}

func (t *loadedTable) forgetVersions() {
	t.drop(func(*version) bool { return true })
	t.changes.clear()
}

func (t *loadedTable) sweep() {
	t.drop(func(v *version) bool {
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

// versions lists the table's versions. Unless exact, the list may lack newer
// versions than need, and is older than Refresh if it was slow to make.
func (t *loadedTable) versions(head head, exact bool, need int64) ([]txlog.Version, error) {
	asked := time.Now()
	var latest uint64
	if head.latest != nil {
		latest = head.latest.serial
	}
	t.listMu.Lock()
	defer t.listMu.Unlock()
	l, fresh := t.list, t.fs.freshness()
	complete := l.latest == latest
	if !exact && len(l.versions) > 0 {
		fresh = max(fresh, listPatience*l.cost)
		complete = complete || need <= l.versions[len(l.versions)-1].Number
	}
	if l.identity == head.identity && complete && asked.Sub(l.at) < fresh {
		return l.versions, nil
	}
	start := time.Now()
	versions, err := t.Versions(t.fs.ctx)
	if err == nil {
		t.list = versionList{versions, head.identity, latest, start, time.Since(start)}
	}
	return versions, err
}

// commitTime returns when a version was committed, or why it cannot be had. It
// rebuilds no snapshot for a version that is listed.
func (t *loadedTable) commitTime(head head, number int64) (time.Time, error) {
	if head.latest == nil || number < head.latest.number {
		versions, _ := t.versions(head, false, number) // rebuilding meets the same error, if it matters
		i, ok := slices.BinarySearchFunc(versions, number, func(v txlog.Version, n int64) int { return cmp.Compare(v.Number, n) })
		if ok {
			return versions[i].Timestamp, nil
		}
		t.drop(func(v *version) bool { return v.number == number })
	}
	v, err := t.version(head.identity, number)
	if err != nil {
		return time.Time{}, err
	}
	return v.snap.Timestamp(), nil
}
