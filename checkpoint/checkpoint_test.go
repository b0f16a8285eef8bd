package checkpoint_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
	"github.com/deltafs/deltafs/txlog"
)

func newLog(store txlog.Store) *txlog.Log {
	return txlog.New(store, checkpoint.Reader{}, txlog.Options{})
}

func create(t testkit.T, store txlog.Store, properties map[string]string, adds ...*txlog.Add) *txlog.Snapshot {
	t.Helper()
	columns := testkit.Schema(t, "p int, n bigint, d decimal(18,0), s struct<at:timestamp, day:date, text:string>, f float, a array<int>")
	s, err := newLog(store).Commit(context.Background(), nil, &txlog.Transaction{
		Metadata: &txlog.Metadata{Name: "t", SchemaString: columns.JSON(), PartitionColumns: []string{"p"}, Configuration: properties},
		Adds:     adds,
	})
	check(t, err)
	return s
}

func file(path string) *txlog.Add {
	return &txlog.Add{Path: path, PartitionValues: map[string]string{"p": "1"}, Size: 1, Stats: `{"numRecords":2}`}
}

func drawTransaction(t *rapid.T, base *txlog.Snapshot) *txlog.Transaction {
	name, text := rapid.SampledFrom([]string{"a", "b%20c", "é", "d"}), rapid.String()
	tx := &txlog.Transaction{}
	for _, path := range rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "paths") {
		add := file(path)
		add.PartitionValues["p"] = rapid.SampledFrom([]string{"", "0", "7"}).Draw(t, "partition")
		add.Tags = rapid.MapOf(text, text).Draw(t, "tags")
		add.ClusteringProvider = text.Draw(t, "provider")
		live := base.File(path)
		if live != nil {
			tx.Removes = append(tx.Removes, live.Remove(time.Now(), true))
			add.DeletionVector = &txlog.DeletionVector{
				StorageType: "u", PathOrInlineDv: fmt.Sprint(base.Version()), Offset: rapid.Ptr(rapid.Int32(), true).Draw(t, "offset"), Cardinality: 1,
			}
		}
		if live == nil || rapid.Bool().Draw(t, "keep") {
			tx.Adds = append(tx.Adds, add)
		}
	}
	tx.Txns = []*txlog.Txn{{AppID: name.Draw(t, "app"), Version: rapid.Int64().Draw(t, "version"), LastUpdated: rapid.Int64().Draw(t, "updated")}}
	tx.Domains = []*txlog.DomainMetadata{{Domain: name.Draw(t, "domain"), Configuration: text.Draw(t, "text"), Removed: rapid.Bool().Draw(t, "removed")}}
	return tx
}

// Domains, txn records, row ids, tags and tombstones all survive, field by field.
func TestCheckpointStateEqualsAFullReplay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, store := context.Background(), txlogtest.NewStore()
		s := create(t, store, map[string]string{
			"delta.enableRowTracking": "true", "delta.enableDeletionVectors": "true", "empty": "",
			"delta.checkpointPolicy": rapid.SampledFrom([]string{"classic", "v2"}).Draw(t, "policy"),
		})
		log := newLog(store)
		for range rapid.IntRange(0, 5).Draw(t, "commits") {
			var err error
			s, err = log.Commit(ctx, s, drawTransaction(t, s))
			check(t, err)
		}
		replayed, err := newLog(store).Latest(ctx)
		check(t, err)
		sameState(t, s, replayed)
		sameState(t, throughCheckpoint(t, s), replayed)
	})
}

func TestALargeCheckpointIsReadInPieces(t *testing.T) {
	const files = 40_000
	store := txlogtest.NewStore()
	tx := &txlog.Transaction{}
	for i := range files {
		if tx.Adds = append(tx.Adds, file(strconv.Itoa(i))); i%8 == 0 {
			tx.Removes = append(tx.Removes, file(fmt.Sprint("gone", i)).Remove(time.Now(), true))
		}
	}
	s, err := newLog(store).Commit(t.Context(), create(t, store, nil), tx)
	check(t, err)
	after := throughCheckpoint(t, s)
	if tombstones := len(slices.Collect(after.Tombstones())); after.NumFiles() != files || tombstones != files/8 {
		t.Fatalf("%d files and %d tombstones", after.NumFiles(), tombstones)
	}
}

func TestStatisticsStoredOnlyAsAStructComeBackAsJSON(t *testing.T) {
	const bounds = `{"n":9007199254740993,"d":999999999999999999,"s":{"at":"2020-01-02T03:04:05.000758Z","day":"0001-01-01","text":"\"é"},"f":0.1}`
	full, odd := file("full"), file("odd")
	full.Stats = `{"numRecords":2,"minValues":` + bounds + `,"maxValues":` + bounds + `,"nullCount":{"n":0,"s":{"at":1},"a":2},"tightBounds":false}`
	odd.Stats = `{"minValues":{"n":"x","s":3,"f":"NaN","unknown":1},"numRecords":1}`
	properties := map[string]string{"delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true"}
	after := throughCheckpoint(t, create(t, txlogtest.NewStore(), properties, full, odd, &txlog.Add{Path: "none"}))
	for path, want := range map[string]string{"full": full.Stats, "odd": `{"numRecords":1}`, "none": ""} {
		if got := after.File(path).Stats; got != want {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}

func TestExpiredRecordsAreLeftOut(t *testing.T) {
	store, old := txlogtest.NewStore(), time.Now().Add(-2*time.Hour)
	base := create(t, store, map[string]string{
		"delta.deletedFileRetentionDuration": "1 hour", "delta.setTransactionRetentionDuration": "1 hour",
	})
	s, err := newLog(store).Commit(t.Context(), base, &txlog.Transaction{
		Removes: []*txlog.Remove{file("old").Remove(old, true), file("new").Remove(time.Now(), true)},
		Txns:    []*txlog.Txn{{AppID: "old", LastUpdated: old.UnixMilli()}, {AppID: "undated"}},
	})
	check(t, err)
	after := throughCheckpoint(t, s)
	if kept := slices.Collect(after.Tombstones()); len(kept) != 1 || kept[0].Path != "new" || after.Txn("old") != nil || after.Txn("undated") == nil {
		t.Errorf("kept: %v", stateLines(t, after))
	}
}

func TestTheHintFollowsTheCheckpointAndNeverGoesBack(t *testing.T) {
	const hint = "_delta_log/_last_checkpoint"
	store := txlogtest.NewStore()
	first := create(t, store, nil, file("a"))
	second, err := newLog(store).Commit(t.Context(), first, &txlog.Transaction{})
	check(t, err)
	store.Before = func(string, string) error { return io.ErrClosedPipe }
	if err := checkpoint.Write(t.Context(), store, second); err == nil || store.Get(hint) != nil {
		t.Fatalf("a failed write gave %v and the hint %s", err, store.Get(hint))
	}
	store.Before = nil
	for _, s := range []*txlog.Snapshot{second, first, second} {
		check(t, checkpoint.Write(t.Context(), store, s))
	}
	if got := string(store.Get(hint)); !strings.HasPrefix(got, `{"version":1,"size":3,`) {
		t.Error(got)
	}
}

func TestATruncatedCheckpointFallsBackToTheCommits(t *testing.T) {
	store := txlogtest.NewStore()
	want := create(t, store, nil, file("a"))
	check(t, checkpoint.Write(t.Context(), store, want))
	whole := store.Get(checkpoint.Name(0))
	for _, length := range []int{0, 3, len(whole) / 2, len(whole) - 1} {
		store.Put(checkpoint.Name(0), whole[:length], time.Now())
		got, err := newLog(store).Latest(t.Context())
		check(t, err)
		sameState(t, got, want)
	}
}

const peerScript = `
import sys, pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable
for path in sys.argv[1:]:
    table = DeltaTable(path)
    files = pa.table(table.get_add_actions(flatten=True)).select(["path", "num_records", "partition.p"]).sort_by("path")
    stored = pq.ParquetFile(path + "/_delta_log/00000000000000000001.checkpoint.parquet")
    group = stored.metadata.row_group(0)
    encodings = {e for i in range(group.num_columns) for e in group.column(i).encodings}
    assert encodings <= {"PLAIN", "RLE", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}, encodings
    rows = stored.read().to_pylist()
    assert all(sum(v is not None for v in row.values()) == 1 for row in rows)
    print(table.version(), [list(f.values()) for f in files.to_pylist()], table.transaction_version("app"),
          [row["protocol"]["readerFeatures"] for row in rows if row["protocol"]],
          [row["checkpointMetadata"]["version"] for row in rows if row.get("checkpointMetadata")])
`

func TestDeltaRSReadsOurCheckpoints(t *testing.T) {
	var dirs []string
	for _, properties := range []map[string]string{
		nil, {"delta.checkpoint.writeStatsAsStruct": "true"}, {"delta.checkpointPolicy": "v2", "delta.enableRowTracking": "true"},
	} {
		dir := t.TempDir()
		log, store := openLog(t, dir)
		null := file("null")
		null.PartitionValues["p"] = ""
		s, err := log.Commit(t.Context(), create(t, store, properties, file("a"), file("gone")), &txlog.Transaction{
			Adds: []*txlog.Add{null}, Removes: []*txlog.Remove{file("gone").Remove(time.Now(), true)}, Txns: []*txlog.Txn{{AppID: "app", Version: 5}},
		})
		check(t, err)
		check(t, checkpoint.Write(t.Context(), store, s))
		check(t, os.Remove(filepath.Join(dir, "_delta_log", "00000000000000000000.json")))
		dirs = append(dirs, dir)
	}
	const state = "1 [['a', 2, 1], ['null', 2, None]] 5 "
	want := state + "[None] []\n" + state + "[None] []\n" + state + "[['v2Checkpoint']] [1]"
	if got := strings.TrimSpace(testkit.Python(t, peerScript, dirs...)); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func FuzzReader(f *testing.F) {
	for _, asJSON := range []string{"true", "false"} {
		store := txlogtest.NewStore()
		properties := map[string]string{"delta.checkpoint.writeStatsAsJson": asJSON, "delta.checkpoint.writeStatsAsStruct": "true"}
		check(f, checkpoint.Write(context.Background(), store, create(f, store, properties, file("a"))))
		f.Add(store.Get(checkpoint.Name(0)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = checkpoint.Reader{}.ReadCheckpoint(t.Context(), bytes.NewReader(data), int64(len(data)), func(actions *txlog.Actions) {
			if slices.ContainsFunc(actions.Adds, func(a *txlog.Add) bool { return a.Path == "" || a.Size < 0 }) {
				t.Error("an add that names no file")
			}
		})
	})
}

// Deletion vectors and row tracking need numRecords, and Spark writes the struct by default.
// Without the footer's entry, Spark refuses or shifts a date such as 0001-01-01.
func TestParsedStatisticsDeclareTheirCalendar(t *testing.T) {
	dir := t.TempDir()
	_, store := openLog(t, dir)
	check(t, checkpoint.Write(t.Context(), store, create(t, store, map[string]string{"delta.checkpoint.writeStatsAsStruct": "true"}, file("a"))))
	data, err := os.ReadFile(filepath.Join(dir, checkpoint.Name(0)))
	check(t, err)
	if !strings.Contains(string(data), "org.apache.spark.version") {
		t.Error("the footer does not declare the calendar")
	}
}

func TestTurningOffJSONStatisticsKeepsThemAsAStruct(t *testing.T) {
	properties := map[string]string{"delta.checkpoint.writeStatsAsJson": "false"}
	after := throughCheckpoint(t, create(t, txlogtest.NewStore(), properties, file("a")))
	if rows, ok := after.File("a").NumRecords(); !ok || rows != 2 {
		t.Errorf("the statistics are %q", after.File("a").Stats)
	}
}
