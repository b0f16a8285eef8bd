package checkpoint_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
	"github.com/deltafs/deltafs/txlog"
)

var check = testkit.Must

func openLog(t testing.TB, dir string) (*txlog.Log, *local.Store) {
	t.Helper()
	store, err := local.New(dir, local.Options{})
	check(t, err)
	return newLog(store), store
}

// throughCheckpoint returns the snapshot that a log of nothing but our checkpoint of s gives.
func throughCheckpoint(t testkit.T, s *txlog.Snapshot) *txlog.Snapshot {
	t.Helper()
	store := txlogtest.NewStore()
	check(t, checkpoint.Write(context.Background(), store, s))
	after, err := newLog(store).Latest(context.Background())
	check(t, err)
	return after
}

// stateLines spells all that a checkpoint must keep, one action a line.
func stateLines(t testkit.T, s *txlog.Snapshot) []string {
	var lines []string
	line := func(action any) {
		data, err := json.Marshal(action)
		check(t, err)
		lines = append(lines, strings.ReplaceAll(string(data), `"partitionValues":null`, `"partitionValues":{}`))
	}
	line([]any{s.Version(), s.Protocol().MinReaderVersion, s.Protocol().MinWriterVersion, s.Protocol().Features()})
	line(s.Metadata().Clone())
	for add := range s.Files() {
		add := *add
		add.DataChange = false
		if s.Property("delta.checkpoint.writeStatsAsJson") == "false" {
			add.Stats = "" // respelt on the way
		}
		line(add)
	}
	retention, err := s.FileRetention()
	check(t, err)
	for remove := range s.Tombstones() {
		if remove := *remove; time.Since(time.UnixMilli(remove.DeletionTimestamp)) < retention {
			remove.DataChange = false
			line(remove)
		}
	}
	for txn := range s.Txns() {
		line(txn)
	}
	for domain := range s.Domains() {
		line(domain)
	}
	slices.Sort(lines)
	return lines
}

func sameState(t testkit.T, got, want *txlog.Snapshot) {
	t.Helper()
	if g, w := stateLines(t, got), stateLines(t, want); !slices.Equal(g, w) {
		t.Fatalf("state:\n%s\nwant:\n%s", strings.Join(g, "\n"), strings.Join(w, "\n"))
	}
}
