package txlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// commitQueue makes n commits that all wait for their turn before the first gets it.
func commitQueue(t *testing.T, log *Log, base *Snapshot, n int) ([]*Snapshot, []error) {
	snapshots, errs := make([]*Snapshot, n), make([]error, n)
	check(t, log.committing.Acquire(t.Context(), 1))
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { snapshots[i], errs[i] = log.Commit(t.Context(), base, appending(strconv.Itoa(i))) })
	}
	testkit.Eventually(t, "all commits wait", func() bool { return int(log.queued.Load()) == n })
	log.committing.Release(1)
	wg.Wait()
	return snapshots, errs
}

// wantAsStored checks that each snapshot is a version of its own, and as another process reads it.
func wantAsStored(t *testing.T, store Store, snapshots []*Snapshot) {
	t.Helper()
	fresh, seen := New(store, nil, Options{}), map[int64]bool{}
	for i, got := range snapshots {
		want := must(fresh.Snapshot(t.Context(), got.Version()))(t)
		if seen[got.Version()] || got.File(strconv.Itoa(i)) == nil || show(got) != show(want) ||
			got.Fingerprint() != want.Fingerprint() || !got.Timestamp().Equal(want.Timestamp()) {
			t.Fatalf("commit %d gave %s %s at %v, want %s %s at %v",
				i, got.Fingerprint(), show(got), got.Timestamp(), want.Fingerprint(), show(want), want.Timestamp())
		}
		seen[got.Version()] = true
	}
}

func TestQueuedRemoteCommitsShareTheirListings(t *testing.T) {
	const n = 50
	for _, stamped := range []string{"false", "true"} {
		store, log, base := create(t, Options{Remote: true}, map[string]string{"delta.enableInCommitTimestamps": stamped})
		store.TakeCalls()
		snapshots, errs := commitQueue(t, log, base, n)
		check(t, errors.Join(errs...))
		if calls := store.TakeCalls(); calls["commit"] != n || calls["list"]+calls["stat"]+calls["open"] > n/5 {
			t.Errorf("%d commits made the calls %v", n, calls)
		}
		if got := log.Cached().Version(); got != n {
			t.Errorf("the latest version is %d", got)
		}
		wantAsStored(t, store, snapshots)
	}
}

func TestQueuedRemoteCommitsAmongOtherWritersReadersAndFaults(t *testing.T) {
	const n = 20
	for seed := range uint64(10) {
		store, log, base := create(t, Options{Remote: true}, nil)
		random, others := rand.New(rand.NewPCG(seed, 0)), 0
		store.AfterCommit = func(string) error { // commits take turns, so this needs no lock
			switch random.IntN(6) {
			case 0:
				others++
				putCommit(store, reopen(t, store).Version()+1, fmt.Sprint("add other", others))
			case 1: // a reader sees the commit before its writer has the answer
				must(log.Latest(t.Context()))(t)
			case 2:
				return errors.New("the reply was lost")
			}
			return nil
		}
		snapshots, errs := commitQueue(t, log, base, n)
		check(t, errors.Join(errs...))
		wantAsStored(t, store, snapshots)
		if got := must(log.Latest(t.Context()))(t); got.Version() != int64(n+others) || got.NumFiles() != 2+n+others || len(log.sent) > 0 {
			t.Fatalf("seed %d: version %d has %s, and %d commits wait", seed, got.Version(), show(got), len(log.sent))
		}
	}
}

func TestNoCommitSucceedsIntoATableThatWasDeletedUnderTheQueue(t *testing.T) {
	store, log, base := create(t, Options{Remote: true}, nil)
	store.AfterCommit = func(name string) error {
		if name == commitPath(1) {
			store.Remove(store.Names()...)
		}
		return nil
	}
	_, errs := commitQueue(t, log, base, 5)
	for i, err := range errs {
		if err == nil {
			t.Errorf("commit %d succeeded", i)
		}
	}
}

func TestASentCommitStandsWhenTheStoreStopsAnswering(t *testing.T) {
	store, log, base := create(t, Options{Remote: true}, nil)
	store.AfterCommit = func(string) error {
		store.Before = func(string, string) error { return errors.New("no answer") }
		return nil
	}
	got := must(log.Commit(t.Context(), base, appending("c")))(t)
	if show(got) != "a b c" || log.Cached() != got || time.Since(got.Timestamp()) > time.Hour {
		t.Errorf("got %s at %v", show(got), got.Timestamp())
	}
}

// A short retention may clean away the version that a Log knew, but that does not explain another table.
func TestASentCommitIsNotTakenForThatOfALaterHistory(t *testing.T) {
	for _, sameID := range []bool{false, true} {
		store, log, base := create(t, Options{Remote: true}, map[string]string{"delta.logRetentionDuration": "interval 1 minutes"})
		store.AfterCommit = func(string) error {
			store.AfterCommit = nil
			store.Remove(store.Names()...)
			tx := appending("first")
			if tx.Metadata = base.Metadata().Clone(); !sameID {
				tx.Metadata.ID = "another"
			}
			other := New(store, nil, Options{})
			must(other.Commit(t.Context(), must(other.Commit(t.Context(), nil, tx))(t), appending("theirs")))(t)
			return nil
		}
		if _, err := log.Commit(t.Context(), base, appending("ours")); !sameID && !errors.Is(err, ErrOutcomeUnknown) {
			t.Errorf("a commit to a table that was replaced gave %v", err)
		}
		if got := must(log.ReadCommit(t.Context(), 1))(t).Adds[0].Path; got != "theirs" {
			t.Errorf("same id %t: version 1 adds %q", sameID, got)
		}
	}
}
