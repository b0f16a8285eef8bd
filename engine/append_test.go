package engine_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// scannedRows returns the rows of a table's latest version, in order.
func scannedRows(t *testing.T, table *engine.Table) (rows []string, err error) {
	snap, err := table.Latest(t.Context())
	if err != nil {
		return nil, err
	}
	for b, err := range snap.Scan(t.Context(), engine.ScanOptions{}) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, testkit.Rows(b)...)
	}
	return rows, nil
}

// rowDigest returns how many rows a table has, and the sum of their hashes.
func rowDigest(t *testing.T, table *engine.Table) (rows, sum uint64, err error) {
	snap, err := table.Latest(t.Context())
	if err != nil {
		return 0, 0, err
	}
	var key []byte
	for b, err := range snap.Scan(t.Context(), engine.ScanOptions{}) {
		if err != nil {
			return 0, 0, err
		}
		for row := range b.Len {
			key = key[:0]
			for _, column := range b.Columns {
				key = scalar.AppendKey(key, column, row)
			}
			rows, sum = rows+1, sum+uint64(crc32.ChecksumIEEE(key))
		}
	}
	return rows, sum, nil
}

// appendOwnView appends a table's latest view to the table.
func appendOwnView(t *testing.T, table *engine.Table, format engine.Format) error {
	var view bytes.Buffer
	if err := table.Cached().Render(t.Context(), &view, format, engine.ScanOptions{}); err != nil {
		return err
	}
	in := engine.Input{Name: "latest." + string(format), Data: bytes.NewReader(view.Bytes()), Size: int64(view.Len())}
	_, err := table.Append(t.Context(), []engine.Input{in}, engine.AppendOptions{})
	return err
}

// allowNestedNulls leaves NOT NULL only to columns and to their own elements. As in Spark, it cannot
// be deeper in an array or a map, and in a struct it forbids a null for the struct too.
func allowNestedNulls(t *schema.Type, nested bool) {
	for i := range t.Fields {
		field := &t.Fields[i]
		isKey := t.Kind == schema.Map && i == 0
		field.Nullable = field.Nullable || !isKey && (nested || t.Kind == schema.Struct)
		allowNestedNulls(&field.Type, true)
	}
}

func TestRowsGoThroughEachViewAndBackUnchanged(t *testing.T) {
	opts := engine.Options{CacheDir: t.TempDir()}
	rapid.Check(t, func(rt *rapid.T) {
		s := testkit.DrawSchema(rt, 2)
		for i := range s {
			allowNestedNulls(&s[i].Type, false)
		}
		b := testkit.DrawBatch(rt, s, 1, 4)
		mapping := rapid.SampledFrom([]string{"none", "name", "id"}).Draw(rt, "mapping")
		def := engine.Definition{Schema: s, Properties: map[string]string{"delta.columnMapping.mode": mapping}}
		table, err := engine.Create(t.Context(), t.TempDir(), def, opts)
		testkit.Must(rt, err)
		testkit.Must(rt, testkit.ErrOf(table.AppendBatches(t.Context(), func(yield func(*batch.Batch, error) bool) { yield(b, nil) })))
		want := testkit.Rows(b)
		for _, format := range []engine.Format{engine.CSV, engine.TSV, engine.JSONL, engine.Parquet, engine.XLSX} {
			if err := appendOwnView(t, table, format); err != nil {
				rt.Fatalf("%s of (%s): %v", format, s, err)
			}
			want = append(want, want...)
			if got, err := scannedRows(t, table); err != nil || !slices.Equal(got, want) {
				rt.Fatalf("%s of (%s): %v\n got %v\nwant %v", format, s, err, got, want)
			}
		}
	})
}

// deltaDoubles prints, for each table, whether delta-rs finds the expected
// number of rows, all in equal pairs, or could not read the table before either.
const deltaDoubles = `
import json, sys
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

def read(path: str, version: int) -> pa.Table:
    return pa.table(QueryBuilder().register("t", DeltaTable(path, version=version)).execute("select * from t").read_all())

def paired(table: pa.Table) -> bool:
    if table.num_rows < 100_000:
        rows = sorted(map(repr, table.to_pylist()))
        return rows[::2] == rows[1::2]
    counts = table.group_by(table.column_names).aggregate([([], "count_all")])["count_all"]
    return all(count % 2 == 0 for count in counts.unique().to_pylist())

verdicts: dict[str, str] = {}
for path, (version, count) in json.loads(sys.argv[1]).items():
    try:
        table = read(path, version)
        verdicts[path] = "doubled" if table.num_rows == count and paired(table) else "other rows"
    except BaseException as error:
        verdicts[path] = repr(error)
        try:
            read(path, version - 1).to_pylist()
        except BaseException:
            verdicts[path] = "unreadable"
print(json.dumps(verdicts))
`

func TestEachCorpusTableTakesItsOwnView(t *testing.T) {
	root, opts := t.TempDir(), engine.Options{CacheDir: t.TempDir()}
	doubled := map[string][2]int64{} // the version and its rows
	for _, name := range testkit.CorpusTables(t) {
		dir := filepath.Join(root, name)
		testkit.UnpackCorpusTable(t, name, dir)
		table, err := engine.Open(t.Context(), dir, opts)
		if err != nil {
			continue
		}
		rows, sum, err := rowDigest(t, table)
		if err != nil || rows == 0 {
			continue // reading has its own tests
		}
		err = appendOwnView(t, table, engine.Parquet)
		// An identity column takes no values, and a column generated from now() has others today.
		if errors.Is(err, errors.ErrUnsupported) || err != nil && strings.Contains(err.Error(), "GENERATED ALWAYS AS") {
			t.Logf("%s: %.200v", name, err)
			continue
		}
		rowsAfter, sumAfter, scanErr := rowDigest(t, table)
		if err != nil || scanErr != nil || rowsAfter != 2*rows || sumAfter != 2*sum {
			t.Errorf("%s: %d rows became %d, or other rows: %v", name, rows, rowsAfter, errors.Join(err, scanErr))
			continue
		}
		// delta-rs reads the year 9999 in this table's own INT96 files as 1816.
		if name != "rs-table-with-edge-timestamps" {
			doubled[dir] = [2]int64{table.Cached().Version(), int64(rowsAfter)}
		}
	}

	request, _ := json.Marshal(doubled)
	var verdicts map[string]string
	testkit.Must(t, json.Unmarshal([]byte(testkit.Python(t, deltaDoubles, string(request))), &verdicts))
	agreed := 0
	for dir, verdict := range verdicts {
		if verdict == "doubled" {
			agreed++
		} else if verdict != "unreadable" {
			t.Errorf("%s: delta-rs finds %s", filepath.Base(dir), verdict)
		}
	}
	t.Logf("delta-rs agrees on %d of %d tables", agreed, len(doubled))
	if agreed < 85 {
		t.Errorf("delta-rs agrees on only %d tables", agreed)
	}
}

func TestRejectedErrorListsFaults(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "table")
	table, err := engine.Create(t.Context(), dir, engine.Definition{Schema: testkit.Schema(t, "n int not null, s string")}, engine.Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	const csv = "n,s\n,a\n"
	_, err = table.Append(t.Context(), []engine.Input{{Name: "\x1b.csv", Data: strings.NewReader(csv), Size: int64(len(csv))}}, engine.AppendOptions{})
	rejected, ok := errors.AsType[*engine.RejectedError](err)
	if !ok || rejected.Total != 1 || rejected.Faults[0].Line != 2 || err.Error() != `\x1b.csv, line 2, column "n": the column is NOT NULL` {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the table holds %v", entries)
	}
}
