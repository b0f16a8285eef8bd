package rowview

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// fewRows is the most that are worth checking one by one.
const fewRows = 100_000

func TestCorpus(t *testing.T) {
	out := t.TempDir()
	var checks []string
	for name, entry := range testkit.CorpusManifest(t) {
		t.Run(name, func(t *testing.T) {
			tbl := tabletest.Open(t, testkit.CorpusTable(t, name))
			newest := int64(-1)
			for version, want := range entry.Versions {
				if want.FailsBy == "read" {
					if _, err := must(Rows(tbl, must(tbl.Log.Snapshot(t.Context(), version)), "csv")).File().Size(t.Context()); err == nil {
						t.Errorf("version %d has a size, though its data is gone", version)
					}
				}
				if want.Rows != nil {
					newest = max(newest, version)
				}
			}
			if newest >= 0 {
				stem := filepath.Join(out, name)
				if *entry.Versions[newest].Rows > fewRows {
					saveViews(t, tbl, newest, stem, "csv", "jsonl", "parquet")
				} else {
					saveViews(t, tbl, newest, stem, "csv", "jsonl", "parquet", "xlsx")
					checkChanges(t, tbl, newest)
				}
				checks = append(checks, stem+"="+testkit.Shared(t, "corpus", "expected", name, fmt.Sprintf("v%d.parquet", newest)))
			}
		})
	}
	script := string(must(os.ReadFile("testdata/check_views.py")))
	if got := testkit.Python(t, script, checks...); got != fmt.Sprintln("checked", len(checks)) {
		t.Error(got)
	}
}

// saveViews also checks that a view and a stream give the same bytes.
func saveViews(t *testing.T, tbl *table.Table, version int64, stem string, formats ...string) {
	snap := must(tbl.Log.Snapshot(t.Context(), version))
	for _, format := range formats {
		data := sizeAndRead(t, must(Rows(tbl, snap, format)).File())
		var streamed bytes.Buffer
		if err := must(Rows(tbl, snap, format)).Write(t.Context(), &streamed); err != nil || !bytes.Equal(streamed.Bytes(), data) {
			t.Errorf("the %s stream differs from the view: %v", format, err)
		}
		must(0, os.WriteFile(stem+"."+format, data, 0o644))
	}
	history := sizeAndRead(t, must(HistoryRows(tbl, snap, "jsonl")).File())
	if want := fmt.Appendf(nil, `{"version":%d,`, version); !bytes.Contains(history, want) {
		t.Errorf("the history lacks the version: %s", history)
	}
}

// checkChanges applies the changes of the newest versions to the version before each.
func checkChanges(t *testing.T, tbl *table.Table, newest int64) {
	var before rowBag
	var previous *txlog.Snapshot
	for version := max(newest-8, 0); version <= newest; version++ {
		var lines bytes.Buffer
		snap, err := tbl.Log.Snapshot(t.Context(), version)
		if err != nil || must(Rows(tbl, snap, "jsonl")).Write(t.Context(), &lines) != nil {
			before = nil // cleaned away or vacuumed
			continue
		}
		after := rowBag{}
		after.apply(lines.Bytes())
		if version == 0 {
			before = rowBag{}
		}
		if before != nil {
			changes := sizeAndRead(t, must(Changes(t.Context(), tbl, version, version, "jsonl")).File())
			if before.apply(changes); !maps.Equal(before, after) && previous != nil && schemaKey(previous) != schemaKey(snap) {
				// A column that is renamed, dropped or widened changes the text of the rows that stay.
				before = rowsUnder(t, tbl, previous, snap)
				before.apply(changes)
			}
			if !maps.Equal(before, after) {
				t.Errorf("the changes of version %d give\n%.500s, not\n%.500s", version, fmt.Sprint(before), fmt.Sprint(after))
			}
		}
		before, previous = after, snap
	}
}

// rowsUnder reads the files of one snapshot with the schema of a later one.
func rowsUnder(t *testing.T, tbl *table.Table, snap, later *txlog.Snapshot) rowBag {
	c := &content{columns: later.Schema()}
	for add := range snap.Files() {
		c.pieces = append(c.pieces, filePiece{&source{table: tbl, snap: later, columns: c.columns}, add})
	}
	var lines bytes.Buffer
	must(0, stream(t.Context(), &lines, c, Layout{Format: "jsonl"}))
	rows := rowBag{}
	rows.apply(lines.Bytes())
	return rows
}
