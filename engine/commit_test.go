package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestEveryChangeTakesCommitOptions(t *testing.T) {
	ctx, columns := t.Context(), testkit.Schema(t, "id long, n long")
	source, err := OpenSource(ctx, t.TempDir(), Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	defer source.Close()
	mine, rival := source.Table(""), source.Table("")
	csv := []Input{{Name: "in.csv", Data: strings.NewReader("id,n\n1,1\n2,2\n"), Size: 13}}
	batches := func(yield func(*batch.Batch, error) bool) { yield(testkit.Batch(t, columns, []any{1, 9}), nil) }
	upsert := AppendOptions{UpsertKeys: []string{"id"}}
	for i, c := range []struct {
		change  func(*Table) (Result, error)
		removed int64
	}{
		{func(on *Table) (Result, error) { return on.Create(ctx, Definition{Schema: columns}) }, 0},
		{func(on *Table) (Result, error) { return on.Append(ctx, csv, AppendOptions{}) }, 0},
		{func(on *Table) (Result, error) { return on.AppendBatches(ctx, batches) }, 0},
		{func(on *Table) (Result, error) { return on.Optimize(ctx, OptimizeOptions{}) }, 0},
		{func(on *Table) (Result, error) { return on.Delete(ctx, DeleteOptions{Where: "n = 9"}) }, 1},
		{func(on *Table) (Result, error) { return on.Update(ctx, UpdateOptions{Set: []string{"n = 0"}}) }, 2},
		{func(on *Table) (Result, error) { return on.Append(ctx, csv, upsert) }, 2},
		{func(on *Table) (Result, error) { return on.AppendBatchesWith(ctx, batches, upsert) }, 1},
		{func(on *Table) (Result, error) {
			return on.AppendBatchesWith(ctx, batches, AppendOptions{Overwrite: true})
		}, 2},
		{func(on *Table) (Result, error) { return on.Alter(ctx, Alteration{Set: map[string]string{"a": "b"}}) }, 0},
		{func(on *Table) (Result, error) { return on.Restore(ctx, 1) }, 1},
	} {
		version, id := int64(i), fmt.Sprint("change-", i)
		for _, wrong := range []int64{version - 2, version} {
			if _, err := c.change(mine.With(CommitOptions{ExpectedVersion: &wrong})); !errors.Is(err, ErrConflict) {
				t.Fatalf("%s, expecting version %d: got %v", id, wrong, err)
			}
		}
		result, err := c.change(mine.With(CommitOptions{ID: id, ExpectedVersion: new(version - 1)}))
		testkit.Must(t, err)
		if at, found, err := rival.FindCommit(ctx, id, 0); !found || at != version || result.RowsRemoved != c.removed {
			t.Fatalf("%s: %+v, found at %d: %v, %v", id, result, at, found, err)
		}
	}

	// Appends do not conflict otherwise.
	race := sync.OnceFunc(func() { _, _ = rival.Append(ctx, csv, AppendOptions{}) })
	_, err = mine.With(CommitOptions{ExpectedVersion: new(int64(10))}).Append(ctx, csv, AppendOptions{Progress: func(int64, int64) { race() }})
	if !errors.Is(err, ErrConflict) || mine.Cached().Version() != 11 {
		t.Errorf("after a race: got %v at version %d", err, mine.Cached().Version())
	}
	if result, err := mine.AppendBatchesWith(ctx, func(func(*batch.Batch, error) bool) {}, upsert); err != nil || result.Committed {
		t.Errorf("no batches: got %+v, %v", result, err)
	}
	if _, err := mine.AppendBatchesWith(ctx, batches, AppendOptions{Once: true}); err == nil {
		t.Error("once was accepted")
	}
}

func TestASettledCommitCannotArriveLater(t *testing.T) {
	const name = "t/_delta_log/00000000000000000001.json"
	for _, arrives := range []bool{false, true} {
		server := testkit.FakeS3(t)
		proxy := server.Proxy(t)
		proxy.Setenv(t)
		table := tableAt(t, server.URL("t"), Options{})
		_, err := table.Create(t.Context(), Definition{Schema: testkit.Schema(t, "id long")})
		testkit.Must(t, err)
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			if arrives && r.Operation == "PUT" && r.Key == name {
				server.Put(t, name, []byte(`{"commitInfo":{"txnId":"late"}}`+"\n"))
			}
			return testkit.NoFault
		})
		if _, found, err := table.With(CommitOptions{ID: "late"}).SettleCommit(t.Context(), "late", 0); found != arrives || err != nil {
			t.Errorf("found is %v, want %v: %v", found, arrives, err)
		}
		if len(server.Keys(t, name)) != 1 {
			t.Error("the version is still free")
		}
	}
}
