package scan

import (
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
)

func TestPartsGiveEachLiveRowOnceWithItsPosition(t *testing.T) {
	const rows = 2*maxPartRows + 1000
	f := tabletest.Create(t, testkit.Schema(t, "id long"), nil, nil)
	deleted := roaring64.BitmapOf(0, 4095, 4096, rows-1)
	deleted.AddRange(170_000, 190_000) // whole batches, and the end of a part
	add := tabletest.WriteFile(t, f.Dir, "a.parquet", sequence(t, 0, rows))
	add.DeletionVector = tabletest.WriteVector(t, f.Dir, deleted)

	file, err := OpenFile(t.Context(), f.Table, f.Snap, add, Options{})
	must(t, err)
	defer file.Close()
	var got []int64
	for part := range file.Parts() {
		first, n := file.PartRows(part)
		r := file.Read(part)
		must(t, r.Each(t.Context(), func(b *batch.Batch) error {
			ids := b.Columns[0].Ints
			if !slices.Equal(ids, r.RowIndexes()) || n > maxPartRows || ids[0] < first || ids[b.Len-1] >= first+n {
				t.Fatalf("part %d of %d rows from %d has a batch from id %d, at position %d", part, n, first, ids[0], r.RowIndexes()[0])
			}
			got = append(got, ids...)
			return nil
		}))
	}
	want := slices.DeleteFunc(sequence(t, 0, rows).Columns[0].Ints, func(id int64) bool { return deleted.Contains(uint64(id)) })
	if !slices.Equal(got, want) {
		t.Errorf("got %d rows, want %d", len(got), len(want))
	}
	if kept := fileRows(t, f.Table, f.Snap, add, Options{KeepDeleted: true}); kept.Len != rows {
		t.Errorf("KeepDeleted gave %d rows", kept.Len)
	}
}

func TestAVectorForALongerFileIsRefused(t *testing.T) {
	f := tabletest.Create(t, testkit.Schema(t, "id long"), nil, nil)
	add := tabletest.WriteFile(t, f.Dir, "a.parquet", sequence(t, 0, 3))
	add.DeletionVector = tabletest.WriteVector(t, f.Dir, roaring64.BitmapOf(3))
	testkit.WantError(t, testkit.ErrOf(OpenFile(t.Context(), f.Table, f.Snap, add, Options{})), dv.ErrInvalid)
}

func TestPartitionValuesExtraColumnsAndRowIDs(t *testing.T) {
	f := tabletest.Create(t, testkit.Schema(t, "place string, id long, day date"), []string{"place", "day"},
		map[string]string{"delta.rowTracking.materializedRowIdColumnName": "_ids"})
	stored := testkit.Schema(t, "id int, place string, _change_type string, _ids long, _row_commit_version long")
	add := tabletest.WriteFile(t, f.Dir, "a.parquet", testkit.Batch(t, stored,
		[]any{1, "stale", "insert", 7, 0}, []any{2, "stale", "insert", nil, 0}, []any{3, "stale", "delete", nil, 0}))
	add.PartitionValues = map[string]string{"Place": "a%20b", "day": ""}
	add.BaseRowID, add.DefaultRowCommitVersion = new(int64(100)), new(int64(5))
	add.DeletionVector = tabletest.WriteVector(t, f.Dir, roaring64.BitmapOf(1))

	rows := fileRows(t, f.Table, f.Snap, add, Options{Extra: testkit.Schema(t, "_change_type string"), RowIDs: true})
	if got, want := strings.Join(testkit.Rows(rows), " "), `["a%20b",1,null,"insert",7,5] ["a%20b",3,null,"delete",102,5]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
