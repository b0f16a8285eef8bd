package txlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

func wantVersionsAt(t *testing.T, log *Log, want map[int64]int64) {
	t.Helper()
	for millis, version := range want {
		got, err := log.VersionAt(t.Context(), time.UnixMilli(millis))
		if version < 0 && !errors.Is(err, ErrNoVersion) || version >= 0 && (err != nil || got != version) {
			t.Errorf("at %d: version %d, %v; want %d", millis, got, err, version)
		}
	}
}

func wantTimes(t *testing.T, log *Log, want ...int64) {
	t.Helper()
	var got []int64
	for _, v := range must(log.Versions(t.Context()))(t) {
		got = append(got, v.Timestamp.UnixMilli())
	}
	if !slices.Equal(got, want) {
		t.Errorf("times %v, want %v", got, want)
	}
}

func TestFileTimesNeverGoBack(t *testing.T) {
	store := txlogtest.NewStore()
	for version, millis := range []int64{100, 300, 200, 400} {
		store.Put(commitPath(int64(version)), expand("start"), time.UnixMilli(millis).Add(time.Microsecond))
	}
	log := New(store, nil, Options{})
	wantTimes(t, log, 100, 300, 300, 400)
	wantVersionsAt(t, log, map[int64]int64{99: -1, 100: 0, 250: 0, 300: 2, 399: 2, 9999: 3})
}

func TestInCommitTimestampsOutrankFileTimes(t *testing.T) {
	store := txlogtest.NewStore()
	store.Put(commitPath(0), expand("start"), time.UnixMilli(100))
	store.Put(commitPath(1), expand("add a"), time.UnixMilli(9000)) // copied later
	for version := int64(2); version < 5; version++ {
		putCommit(store, version, fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, version*100))
	}
	log := New(store, nil, Options{})
	wantTimes(t, log, 100, 9000, 200, 300, 400)
	wantVersionsAt(t, log, map[int64]int64{50: -1, 199: 0, 200: 2, 399: 3, 400: 4, 9000: 4})
	if got := must(log.ReadCommit(t.Context(), 3))(t).Timestamp; got.UnixMilli() != 300 {
		t.Errorf("commit 3 is from %v", got)
	}
}

func TestWalkingALongLogReadsEachCommitOnce(t *testing.T) {
	const versions = 2 * largeLog
	store := txlogtest.NewStore()
	putCommit(store, 0, "start")
	for version := int64(1); version < versions; version++ {
		putCommit(store, version, fmt.Sprint("add ", version))
	}
	log := New(store, nil, Options{})
	for version := range int64(versions) {
		if s := must(log.Snapshot(t.Context(), version))(t); s.NumFiles() != int(version) {
			t.Fatalf("version %d has %d files", version, s.NumFiles())
		}
	}
	if calls := store.TakeCalls(); calls["open"] != versions || calls["list"] != 1 {
		t.Errorf("calls: %v", calls)
	}
	if kept := len(log.snapshots.entries); kept > maxCachedSnapshots {
		t.Errorf("%d snapshots are kept", kept)
	}

	// The remembered listing follows changes at both ends.
	putCommit(store, versions, "add last")
	if got := len(must(log.Versions(t.Context()))(t)); got != versions+1 {
		t.Errorf("%d versions after a commit", got)
	}
	putCheckpoint(store, versions-1, "start")
	store.Remove(commitPath(0), commitPath(versions-2))
	if got := len(must(log.Versions(t.Context()))(t)); got != 2 {
		t.Errorf("%d versions after a cleanup", got)
	}
	testkit.WantError(t, testkit.ErrOf(log.Snapshot(t.Context(), versions-2)), ErrNoVersion)
}

func TestExpired(t *testing.T) {
	for _, test := range []struct {
		name             string
		good, damaged    []int64
		cutoff, wantKept int64
	}{
		{name: "a checkpoint after the cutoff frees nothing", good: []int64{9}, cutoff: 5},
		{name: "no checkpoint", cutoff: 9},
		{name: "the newest at or before the cutoff", good: []int64{2, 4, 9}, cutoff: 5, wantKept: 4},
		{name: "exactly at the cutoff", good: []int64{2, 5}, cutoff: 5, wantKept: 5},
		{name: "a damaged checkpoint is not relied on", good: []int64{2}, damaged: []int64{4}, cutoff: 5, wantKept: 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			store := txlogtest.NewStore()
			for version := range int64(10) {
				store.Put(commitPath(version), expand("start"), time.Unix(version, 0))
				store.Put(logDir+"/"+checksumName(version), []byte("{}"), time.Unix(version, 0))
			}
			for _, version := range test.good {
				putCheckpoint(store, version, "start")
			}
			for _, version := range test.damaged {
				putCheckpoint(store, version, "{")
			}
			want := slices.DeleteFunc(store.Names(), func(name string) bool { return name >= logDir+"/"+versionPrefix(test.wantKept) })
			log := New(store, nil, Options{})
			if early := must(log.Expired(t.Context(), time.Unix(1, 0)))(t); len(early) > 0 {
				t.Errorf("expired too early: %v", early)
			}
			if got := must(log.Expired(t.Context(), time.Unix(test.cutoff, 0)))(t); !slices.Equal(got, want) {
				t.Errorf("expired %v, want %v", got, want)
			}
		})
	}
}

func TestProtectedCheckpointsExpireTogetherAndLast(t *testing.T) {
	definition := []string{
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["checkpointProtection"]}}`,
		`{"metaData":{"id":"t","configuration":{"delta.requireCheckpointProtectionBeforeVersion":"3"}}}`,
	}
	store := txlogtest.NewStore()
	for version := range int64(4) {
		store.Put(commitPath(version), expand(definition...), time.Unix(version, 0))
		putCheckpoint(store, version, definition...)
	}
	log := New(store, nil, Options{})
	if early := must(log.Expired(t.Context(), time.Unix(2, 0)))(t); len(early) > 0 {
		t.Errorf("a part of the protected versions expired: %v", early)
	}
	got := must(log.Expired(t.Context(), time.Unix(3, 0)))(t)
	if commits := []string{commitPath(0), commitPath(1), commitPath(2)}; len(got) != 6 || !slices.Equal(got[:3], commits) {
		t.Errorf("expired %v, want %v and then their checkpoints", got, commits)
	}
}

func TestExpiredKeepsSidecarsThatAreYoungOrInUse(t *testing.T) {
	store, old := txlogtest.NewStore(), time.Unix(0, 0)
	store.Put(commitPath(0), expand("start"), old)
	store.Put(commitPath(1), expand("add a"), old)
	putCheckpoint(store, 1, "start", "add a")
	putCheckpoint(store, 2, "start", `{"sidecar":{"path":"in%20use.parquet"}}`)
	putCheckpoint(store, 3, "start", "add a")
	store.Put(sidecarDir+"/in use.parquet", nil, old)
	store.Put(sidecarDir+"/unused.parquet", nil, old)
	store.Put(sidecarDir+"/young.parquet", nil, time.Now())
	got := must(New(store, nil, Options{}).Expired(t.Context(), time.Now()))(t)
	if want := []string{commitPath(0), sidecarDir + "/unused.parquet"}; !slices.Equal(got, want) {
		t.Errorf("expired %v, want %v", got, want)
	}
}

func TestCheckNamesEachFault(t *testing.T) {
	store := txlogtest.NewStore()
	putCommit(store, 0, "start", "add a")
	store.Put(logDir+"/"+checksumName(0), []byte(`{"numFiles":2}`), time.Now())
	putCommit(store, 1, "add b")
	putCheckpoint(store, 1, "start", "add a", "add z")
	putCommit(store, 2, `{"add`)
	putCommit(store, 4, "add c")
	putCheckpoint(store, 4, "start", `{"sidecar":{"path":"../../s.parquet"}}`)
	store.Put(logDir+"/"+versionPrefix(4)+".checkpoint.0000000002.0000000003.parquet", nil, time.Now())
	faults := must(New(store, nil, Options{}).Check(t.Context()))(t)
	want := [][2]string{
		{"0000000003.parquet", "only 1 of its 3 parts"}, {"0.crc", "counts 2 live files"}, {"u.json", `about the file "z"`},
		{"2.json", "truncated"}, {"3.json", "gap"}, {"_sidecars/s.parquet", "Parquet"},
	}
	if !slices.EqualFunc(faults, want, func(f Fault, w [2]string) bool {
		return strings.HasSuffix(f.File, w[0]) && strings.Contains(f.Problem, w[1])
	}) {
		t.Errorf("faults: %v", faults)
	}
}
