package txlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

func TestCommitFileLeavesOutAbsentFields(t *testing.T) {
	store, log, base := create(t, Options{}, nil)
	added := &Add{Path: "c", PartitionValues: map[string]string{"p": "", "q": "<&>"}, ModificationTime: 5}
	must(log.Commit(t.Context(), base, &Transaction{
		Adds: []*Add{added}, KeepFileTimes: true,
		Removes: []*Remove{(&Add{Path: "a"}).Remove(time.UnixMilli(7), true)},
		CDC:     []*CDC{{Path: "d", Size: 2}},
		Txns:    []*Txn{{AppID: "app"}},
	}))(t)
	if first := string(store.Get(commitPath(0))); strings.Contains(first, "null,") || strings.Contains(first, "Features") ||
		!strings.Contains(first, `"format":{"provider":"parquet","options":{}}`) || !strings.Contains(first, `"partitionColumns":[]`) {
		t.Errorf("version 0:\n%s", first)
	}
	info, got, _ := strings.Cut(string(store.Get(commitPath(1))), "\n")
	want := `{"txn":{"appId":"app","version":0}}
{"remove":{"path":"a","deletionTimestamp":7,"dataChange":true,"extendedFileMetadata":true,"partitionValues":{},"size":0}}
{"add":{"path":"c","size":0,"modificationTime":5,"dataChange":false,"partitionValues":{"p":null,"q":"<&>"}}}
{"cdc":{"path":"d","size":2,"partitionValues":{},"dataChange":false}}
`
	if got != want || !strings.HasPrefix(info, `{"commitInfo":`) {
		t.Errorf("got:\n%s\n%s\nwant:\n%s", info, got, want)
	}
}

func TestConflictRules(t *testing.T) {
	removing := func(path string, dataChange bool) []*Remove {
		return []*Remove{file(path).Remove(time.Now(), dataChange)}
	}
	reading := func(match string) *Transaction {
		return &Transaction{Removes: removing("a", true), ReadsMatch: func(a *Add) bool { return a.Path == match }}
	}
	optimize := func(path string) *Transaction {
		return &Transaction{Removes: removing(path, false), Adds: []*Add{{Path: "packed-" + path}}}
	}
	txn := func(id string) *Transaction { return &Transaction{Txns: []*Txn{{AppID: id}}} }
	domain := func(name string) *Transaction { return &Transaction{Domains: []*DomainMetadata{{Domain: name}}} }
	for _, test := range []struct {
		name, isolation string
		winner, loser   *Transaction
		want            error
	}{
		{name: "two appends", winner: appending("c"), loser: appending("d")},
		{name: "append after optimize", winner: optimize("a"), loser: appending("d")},
		{name: "optimize after append", winner: appending("c"), loser: optimize("a")},
		{name: "append after delete", winner: reading("d"), loser: appending("d")},
		{name: "optimize of other files", winner: optimize("b"), loser: reading("packed-b")},
		{name: "both remove a file", winner: optimize("a"), loser: reading(""), want: ErrConflict},
		{name: "a read file is removed", winner: optimize("b"), loser: &Transaction{ReadFiles: []*Add{file("b")}}, want: ErrConflict},
		{name: "a recommitted file is removed", winner: optimize("b"), loser: appending("b"), want: ErrConflict},
		{name: "new rows match", winner: appending("c"), loser: reading("c"), want: ErrConflict},
		{name: "new rows do not match", winner: appending("c"), loser: reading("d")},
		{name: "a blind append under WriteSerializable", isolation: writeSerializable, winner: appending("c"), loser: reading("c")},
		{name: "one application", winner: txn("x"), loser: txn("x"), want: ErrConflict},
		{name: "two applications", winner: txn("x"), loser: txn("y")},
		{name: "one domain", winner: domain("x"), loser: domain("x"), want: ErrConflict},
		{name: "two domains", winner: domain("x"), loser: domain("y")},
		{name: "new metadata", winner: &Transaction{Metadata: &Metadata{SchemaString: testSchema}}, loser: appending("d"), want: ErrMetadataChanged},
	} {
		t.Run(test.name, func(t *testing.T) {
			store, log, base := create(t, Options{}, map[string]string{deltakey.IsolationLevel: test.isolation, "delta.feature.domainMetadata": "supported"})
			must(New(store, nil, Options{}).Commit(t.Context(), base, test.winner))(t)
			_, err := log.Commit(t.Context(), base, test.loser)
			if !errors.Is(err, test.want) || (reopen(t, store).Version() == 2) != (test.want == nil) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestCreatingAnExistingTableIsAChangeOfMetadata(t *testing.T) {
	store, _, _ := create(t, Options{}, nil)
	_, err := New(store, nil, Options{}).Commit(t.Context(), nil, &Transaction{Metadata: &Metadata{SchemaString: testSchema}})
	if !errors.Is(err, ErrMetadataChanged) || !errors.Is(err, ErrConflict) {
		t.Fatal(err)
	}
}

func TestRacingAppendsAllLandWithDistinctRowIDsAndRisingTimes(t *testing.T) {
	const logs, each = 3, 20
	onBothStores(t, func(t *testing.T, opts Options) {
		store, _, base := create(t, opts, map[string]string{"delta.enableRowTracking": "true", deltakey.InCommitTimestamps: "true"})
		var writers sync.WaitGroup
		for l := range logs {
			log := New(store, nil, opts)
			for i := range each {
				writers.Go(func() {
					if _, err := log.Commit(t.Context(), base, appending(fmt.Sprint(l, "-", i))); err != nil {
						t.Error(err)
					}
					if _, err := log.Snapshot(t.Context(), int64(i/each)); err != nil {
						t.Error(err)
					}
				})
			}
		}
		writers.Wait()
		s := reopen(t, store)
		for i, add := range slices.Collect(s.Files()) {
			if *add.BaseRowID != int64(10*i) || *add.DefaultRowCommitVersion != int64(max(i-1, 0)) {
				t.Fatalf("file %d has row id %d and version %d", i, *add.BaseRowID, *add.DefaultRowCommitVersion)
			}
		}
		if want := fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, 10*(2+logs*each)-1); s.Domain(deltakey.RowTrackingDomain).Configuration != want {
			t.Errorf("watermark %s, want %s", s.Domain(deltakey.RowTrackingDomain).Configuration, want)
		}
		versions := must(New(store, nil, opts).Versions(t.Context()))(t)
		for i, v := range versions[1:] {
			if !v.Timestamp.After(versions[i].Timestamp) {
				t.Fatalf("version %d is not later than the one before", v.Number)
			}
		}
	})
}

func TestCommitsOfOneLogQueue(t *testing.T) {
	const commits = 30
	store, log, base := create(t, Options{}, nil)
	store.TakeCalls()
	var writers sync.WaitGroup
	for i := range commits {
		writers.Go(func() {
			if _, err := log.Commit(t.Context(), base, appending(strconv.Itoa(i))); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if calls := store.TakeCalls(); calls["commit"] != commits || calls["open"] != 0 {
		t.Errorf("calls: %v", calls)
	}
}

func TestCommitOutcomes(t *testing.T) {
	lost := errors.New("connection lost")
	failing := func(err error, ops ...string) func(string, string) error {
		sent := false
		return func(op, _ string) error {
			if sent = sent || op == "commit"; sent && slices.Contains(ops, op) {
				return err
			}
			return nil
		}
	}
	reply := func(err error, suffix string) func(string) error {
		return func(name string) error {
			if strings.HasSuffix(name, suffix) {
				return err
			}
			return nil
		}
	}
	for _, test := range []struct {
		name           string
		remote, landed bool
		before         func(op, name string) error
		after          func(name string) error
		want           error
	}{
		{name: "the reply is lost", remote: true, after: reply(lost, ""), landed: true},
		{name: "the reply is lost and the retry gets 412", remote: true, after: reply(fs.ErrExist, ""), landed: true},
		{name: "nothing can be read back", remote: true, before: failing(lost, "stat"), after: reply(lost, ""), landed: true, want: ErrOutcomeUnknown},
		{name: "the request may still arrive", remote: true, before: failing(lost, "commit"), want: ErrOutcomeUnknown},
		{name: "access is denied", remote: true, before: failing(fs.ErrPermission, "commit"), want: fs.ErrPermission},
		{name: "the disk refuses", before: failing(lost, "commit"), want: lost},
		{name: "the directory is synced at the second try", after: reply(lost, ".json"), landed: true},
		{name: "the directory is never synced", after: reply(lost, ""), landed: true, want: ErrOutcomeUnknown},
		{name: "the file cannot be looked at afterwards", before: failing(lost, "stat"), landed: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			store, log, base := create(t, Options{Remote: test.remote}, nil)
			store.Before, store.AfterCommit = test.before, test.after
			tx := appending("c")
			tx.ID = "mine"
			_, err := log.Commit(t.Context(), base, tx)
			if !errors.Is(err, test.want) || errors.Is(err, ErrOutcomeUnknown) != errors.Is(test.want, ErrOutcomeUnknown) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			store.Before, store.AfterCommit = nil, nil
			version, found, err := log.FindCommit(t.Context(), "mine", 0)
			if err != nil || found != test.landed || version != must(log.Latest(t.Context()))(t).Version() {
				t.Errorf("FindCommit: %d, %v, %v", version, found, err)
			}
			if faults := must(log.Check(t.Context()))(t); len(faults) > 0 || log.Cached().Identity() != base.Identity() {
				t.Errorf("faults %v, identity %s", faults, log.Cached().Identity())
			}
		})
	}
}

func TestCancellingDoesNotStopACommitThatWasSent(t *testing.T) {
	store, log, base := create(t, Options{Remote: true}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store.AfterCommit = func(string) error { cancel(); return errors.New("connection lost") }
	must(log.Commit(ctx, base, appending("c")))(t)
	if _, err := log.Commit(ctx, base, appending("d")); !errors.Is(err, context.Canceled) || show(reopen(t, store)) != "a b c" {
		t.Fatal(err)
	}
}

func TestFindCommitCannotVouchForCleanedVersions(t *testing.T) {
	store, log, _ := create(t, Options{}, nil)
	putCheckpoint(store, 2, "start")
	if _, _, err := log.FindCommit(t.Context(), "mine", 1); !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatal(err)
	}
}

func TestNewFilesAreDatedAfterEveryLiveOne(t *testing.T) {
	_, log, base := create(t, Options{}, nil)
	future := &Add{Path: "future", ModificationTime: time.Now().Add(time.Hour).UnixMilli()}
	base = must(log.Commit(t.Context(), base, &Transaction{Adds: []*Add{future}}))(t)
	tx := appending("z", "y")
	if got := show(must(log.Commit(t.Context(), base, tx))(t)); got != "a b future z y" || tx.Adds[0].ModificationTime != 0 {
		t.Errorf("order %q, and the caller's action has time %d", got, tx.Adds[0].ModificationTime)
	}
}

func TestEnablingInCommitTimestampsIsRecorded(t *testing.T) {
	_, log, s := create(t, Options{}, nil)
	set := func(value string) {
		s = must(log.Commit(t.Context(), s, &Transaction{Metadata: &Metadata{
			SchemaString: testSchema, Configuration: map[string]string{deltakey.InCommitTimestamps: value},
		}}))(t)
	}
	created := s.Timestamp()
	set("true")
	enabled := s.Timestamp()
	set("true")
	if !enabled.After(created) || s.Property(deltakey.TimestampsSinceVersion) != "1" || s.Property(deltakey.TimestampsSinceTime) != fmt.Sprint(enabled.UnixMilli()) {
		t.Errorf("enabled at %v: %v", enabled, s.Metadata().Configuration)
	}
	if set("false"); len(s.Metadata().Configuration) != 1 || must(log.ReadCommit(t.Context(), 3))(t).Info.InCommitTimestamp != 0 {
		t.Errorf("disabled: %v", s.Metadata().Configuration)
	}
}

func TestUnsoundCommitsAreRefused(t *testing.T) {
	vector := &DeletionVector{StorageType: "i"}
	for _, test := range []struct {
		property, want string
		tx             *Transaction
	}{
		{deltakey.AppendOnly, "append-only", &Transaction{Removes: []*Remove{{Path: "a", DataChange: true}}}},
		{"delta.enableRowTracking", "numRecords", &Transaction{Adds: []*Add{{Path: "c"}}}},
		{"delta.enableDeletionVectors", "without removing", &Transaction{Adds: []*Add{{Path: "a", DeletionVector: vector}}}},
		{"delta.enableChangeDataFeed", "lower", &Transaction{Protocol: &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}}},
		{"x", "deletionVectors", &Transaction{Adds: []*Add{{Path: "c", DeletionVector: vector}}}},
		{"x", "domainMetadata", &Transaction{Domains: []*DomainMetadata{{Domain: "d"}}}},
		{"x", "twice", appending("c", "c")},
		{"x", "no path", appending("")},
		{"x", "not UTF-8", &Transaction{Adds: []*Add{{Path: "c", PartitionValues: map[string]string{"p": "\xff"}}}}},
		{"x", "not in the schema", &Transaction{Metadata: &Metadata{SchemaString: testSchema, PartitionColumns: []string{"p"}}}},
		{"x", `"teleport" is not supported`, &Transaction{Protocol: (*Protocol)(nil).With("teleport")}},
	} {
		store, log, base := create(t, Options{}, map[string]string{test.property: "true"})
		if _, err := log.Commit(t.Context(), base, test.tx); err == nil || !strings.Contains(err.Error(), test.want) || len(store.Names()) != 1 {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

var noLogRetention = map[string]string{"delta.logRetentionDuration": "interval 0 seconds"}

// cleanedUpTo2 leaves only a checkpoint of version 2, which holds the given actions.
func cleanedUpTo2(store *txlogtest.Store, lines ...string) {
	putCommit(store, 2, lines...)
	putCheckpoint(store, 2, append([]string{"start", "add a", "add b"}, lines...)...)
	store.Remove(commitPath(0), commitPath(1))
}

func TestACommitUnderANameThatCleanupFreedIsNotASuccess(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		for want, tx := range map[error]*Transaction{
			ErrConflict:       appending("mine"),
			ErrOutcomeUnknown: {Txns: []*Txn{{AppID: "app"}}},
		} {
			store, log, base := create(t, opts, noLogRetention)
			store.Before = func(op, name string) error {
				if op == "commit" && name == commitPath(1) {
					cleanedUpTo2(store, "add theirs")
				}
				return nil
			}
			if _, err := log.Commit(t.Context(), base, tx); !errors.Is(err, want) {
				t.Errorf("got %v, want %v; the table holds %s", err, want, show(reopen(t, store)))
			}
		}
	})
}

func TestACommitThatIsCleanedAwayAtOnceIsASuccess(t *testing.T) {
	for _, later := range []string{"add mine", `{"remove":{"path":"mine","deletionTimestamp":9999999999999}}`} {
		store, log, base := create(t, Options{}, noLogRetention)
		store.AfterCommit = func(string) error {
			cleanedUpTo2(store, later)
			return nil
		}
		must(log.Commit(t.Context(), base, appending("mine")))(t)
	}
}
