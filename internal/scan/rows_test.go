package scan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

const (
	countedFiles = 30
	countedRows  = 5000
)

// countedTable holds the ids from 0, in partitions numbered from 0.
func countedTable(t *testing.T) *tabletest.Fixture {
	f := tabletest.Create(t, testkit.Schema(t, "id long, p int"), []string{"p"}, nil)
	var tx txlog.Transaction
	for i := range int64(countedFiles) {
		add := tabletest.WriteFile(t, f.Dir, fmt.Sprintf("%d.parquet", i), sequence(t, i*countedRows, countedRows))
		add.PartitionValues = map[string]string{"p": fmt.Sprint(i)}
		add.Stats = fmt.Sprintf(`{"minValues":{"id":%d},"maxValues":{"id":%d}}`, i*countedRows, (i+1)*countedRows-1)
		tx.Adds = append(tx.Adds, add)
	}
	f.Commit(&tx)
	return f
}

func TestRowsComeInOrderUpToTheLimit(t *testing.T) {
	f := countedTable(t)
	for limit, rows := range map[int64]int64{0: countedFiles * countedRows, 1: 1, 4096: 4096, 12_345: 12_345, 1 << 40: countedFiles * countedRows} {
		got, err := collect(t, f.Table, f.Snap, Query{Limit: limit})
		must(t, err)
		if !slices.Equal(got.Columns[0].Ints, sequence(t, 0, rows).Columns[0].Ints) {
			t.Errorf("limit %d gave %d rows, or a wrong order", limit, got.Len)
		}
	}
}

func TestQueriesReadOnlyTheFilesThatMayMatch(t *testing.T) {
	f := countedTable(t)
	must(t, os.Remove(filepath.Join(f.Dir, "2.parquet")))
	for want, q := range map[string]Query{
		"[0,4999,0] [1,5000,1]":        {Columns: []string{"P", "id", "p"}, Where: "id between 4999 and 5000"},
		"[15000] [17000]":              {Columns: []string{"id"}, Where: "p = 3 and id % 2000 = 1000", Limit: 2},
		"[29]":                         {Columns: []string{"p"}, Where: "id > 149998"},
		"":                             {Where: "p is null"},
		"error: data file 2.parquet":   {Where: "id % 10000 = 0"},
		"error: there is no column":    {Columns: []string{"q"}},
		"error: the limit -1 is negat": {Limit: -1},
	} {
		got, err := collect(t, f.Table, f.Snap, q)
		if err != nil && (want == "" || !strings.HasPrefix("error: "+err.Error(), want)) {
			t.Errorf("%+v: got %v, want %s", q, err, want)
		} else if err == nil && strings.Join(testkit.Rows(got), " ") != want {
			t.Errorf("%+v: got %v, want %s", q, testkit.Rows(got), want)
		}
	}
}

func TestAMissingFileFailsAfterTheRowsBeforeIt(t *testing.T) {
	f := countedTable(t)
	must(t, os.Remove(filepath.Join(f.Dir, "3.parquet")))
	if got, err := collect(t, f.Table, f.Snap, Query{}); !errors.Is(err, fs.ErrNotExist) || got.Len != 3*countedRows {
		t.Errorf("got %d rows and %v", got.Len, err)
	}
}

func TestAScanThatIsCutShortNeverLooksComplete(t *testing.T) {
	f, stop := countedTable(t), errors.New("stop")
	testkit.WantError(t, Rows(t.Context(), f.Table, f.Snap, Query{}, func(*batch.Batch) error { return stop }), stop)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	testkit.WantError(t, Rows(ctx, f.Table, f.Snap, Query{}, func(*batch.Batch) error { cancel(); return nil }), context.Canceled)
}
