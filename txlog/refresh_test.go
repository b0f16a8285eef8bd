package txlog

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

func TestAnUnchangedRefreshIsOneRequestRemotelyAndNoListingLocally(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		store, log, first := create(t, opts, nil)
		must(log.Latest(t.Context()))(t)
		store.TakeCalls()
		if again := must(log.Latest(t.Context()))(t); again != first {
			t.Error("a new snapshot, with nothing new")
		}
		want := map[string]int{"stat": 3}
		if opts.Remote {
			want = map[string]int{"list": 1}
		}
		if calls := store.TakeCalls(); !maps.Equal(calls, want) {
			t.Errorf("calls %v, want %v", calls, want)
		}
	})
}

func TestRefreshReadsOnlyNewCommits(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		store, log, first := create(t, opts, nil)
		for _, last := range []int64{3, 3 + 2*maxProbes} {
			known := log.Cached().Version()
			for version := known + 1; version <= last; version++ {
				putCommit(store, version, "add "+strconv.FormatInt(version, 10))
			}
			store.TakeCalls()
			s := must(log.Latest(t.Context()))(t)
			if opens := store.TakeCalls()["open"]; s.NumFiles() != 2+int(last) || opens != int(last-known) {
				t.Errorf("%d files after %d reads", s.NumFiles(), opens)
			}
		}
		if show(first) != "a b" {
			t.Errorf("the first snapshot changed to %s", show(first))
		}
	})
}

func TestRemoteCommitsAreFetchedInParallel(t *testing.T) {
	const commits = 8
	store, log, _ := create(t, Options{Remote: true}, nil)
	for version := range int64(commits) {
		putCommit(store, version+1, "add c")
	}
	var waiting sync.WaitGroup
	waiting.Add(commits)
	all := make(chan struct{})
	go func() { waiting.Wait(); close(all) }()
	store.Before = func(op, _ string) error {
		if op != "open" {
			return nil
		}
		waiting.Done()
		select {
		case <-all:
			return nil
		case <-time.After(10 * time.Second):
			return errors.New("the reads did not overlap")
		}
	}
	must(log.Latest(t.Context()))(t)
}

// The table is deleted and made again, with the same id and as many versions.
func TestASwappedTableIsNoticed(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		store := txlogtest.NewStore()
		putCommit(store, 0, "start", "add a")
		putCommit(store, 1, "add b")
		log := New(store, nil, opts)
		old := must(log.Latest(t.Context()))(t)
		must(log.Snapshot(t.Context(), 0))(t)

		putCommit(store, 0, "start", "add x")
		putCommit(store, 1, "add y")
		testkit.WantError(t, testkit.ErrOf(log.Commit(t.Context(), old, appending("c"))), ErrMetadataChanged)
		now, first := must(log.Latest(t.Context()))(t), must(log.Snapshot(t.Context(), 0))(t)
		if show(now) != "x y" || show(first) != "x" || now.Identity() != first.Identity() {
			t.Errorf("latest is %q, and version 0 %q", show(now), show(first))
		}
		if now.Identity() == old.Identity() || now.Fingerprint() == old.Fingerprint() || now.Fingerprint() != reopen(t, store).Fingerprint() {
			t.Errorf("identities %s and %s, fingerprints %s and %s", old.Identity(), now.Identity(), old.Fingerprint(), now.Fingerprint())
		}
		store.Remove(store.Names()...)
		if _, err := log.Latest(t.Context()); !errors.Is(err, ErrNoTable) || log.Cached() != nil {
			t.Errorf("a deleted table: %v", err)
		}
	})
}

func TestIdentityOutlastsANewTimeOfCreationIfTheIDIsRandom(t *testing.T) {
	for id, wantSame := range map[string]bool{"8c1f5a2e-7b3d-4e69-a0c4-52d9e6f1b738": true, "testId": false, "00000000-0000-0000-0000-000000000000": false} {
		store, log, s := create(t, Options{}, nil)
		define := func(created int64) string {
			metadata := s.Metadata().Clone()
			metadata.ID, metadata.CreatedTime = id, created
			s = must(log.Commit(t.Context(), s, &Transaction{Metadata: metadata}))(t)
			return reopen(t, store).Identity()
		}
		first := s.Identity()
		if before, after := define(1), define(2); before == first || (before == after) != wantSame {
			t.Errorf("the identities were %s, %s and %s", first, before, after)
		}
	}
}

func TestRefreshReportsNewDamageAndRecovers(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		store, log, first := create(t, opts, nil)
		must(log.Latest(t.Context()))(t)
		wantDamage := func(part string) {
			t.Helper()
			if _, err := log.Latest(t.Context()); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), part) {
				t.Fatalf("got %v, want %s", err, part)
			}
			testkit.WantError(t, testkit.ErrOf(log.Commit(t.Context(), first, appending("z"))), ErrCorrupt)
			must(log.Snapshot(t.Context(), 0))(t)
		}
		putCommit(store, 2, "add d")
		wantDamage("gap at version 1")
		putCommit(store, 1, `{"add":`)
		wantDamage("truncated")
		putCheckpoint(store, 1, "start", "add c")
		if got := show(must(log.Latest(t.Context()))(t)); got != "c d" {
			t.Fatal(got)
		}
	})
}

func TestAFailingStoreIsNotADamagedCheckpoint(t *testing.T) {
	store := txlogtest.NewStore()
	putCommit(store, 0, "start")
	name, failure := putCheckpoint(store, 0, "start"), errors.New("unreachable")
	store.Before = func(_, opened string) error {
		if opened == name {
			return failure
		}
		return nil
	}
	if _, err := New(store, nil, Options{}).Latest(t.Context()); !errors.Is(err, failure) || errors.Is(err, ErrCorrupt) {
		t.Fatal(err)
	}
}

func TestCommitAllocationsDoNotGrowWithTheTable(t *testing.T) {
	cost := func(files int) float64 {
		_, log, base := create(t, Options{}, nil)
		bulk := &Transaction{}
		for i := range files {
			bulk.Adds = append(bulk.Adds, file(strconv.Itoa(i)))
			bulk.Txns = append(bulk.Txns, &Txn{AppID: strconv.Itoa(i)})
		}
		base = must(log.Commit(t.Context(), base, bulk))(t)
		return testing.AllocsPerRun(20, func() {
			base = must(log.Commit(t.Context(), base, appending(fmt.Sprint("new", base.Version()))))(t)
		})
	}
	if small, large := cost(100), cost(10_000); large > small*1.2 {
		t.Errorf("%v allocations with 100 files, and %v with 10,000", small, large)
	}
}
