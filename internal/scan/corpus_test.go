package scan

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/internal/variant"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestCorpusTablesGiveTheirRows(t *testing.T) {
	for name, entry := range testkit.CorpusManifest(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tbl := tabletest.Open(t, testkit.CorpusTable(t, name))
			for version, want := range entry.Versions {
				switch {
				case want.Rows != nil:
					checkCorpusVersion(t, tbl, name, version, want)
				case want.Error != "":
					snap, err := tbl.Log.Snapshot(t.Context(), version)
					if err == nil {
						_, err = collect(t, tbl, snap, Query{})
					}
					if err == nil {
						t.Errorf("version %d was read, but should fail: %v", version, want.Error)
					}
				}
			}
		})
	}
}

func checkCorpusVersion(t *testing.T, tbl *table.Table, name string, version int64, want testkit.CorpusVersion) {
	snap, err := tbl.Log.Snapshot(t.Context(), version)
	must(t, err)
	all, err := collect(t, tbl, snap, Query{})
	must(t, err)
	compared := &batch.Batch{Len: all.Len}
	for i, field := range all.Schema {
		checkVariants(t, all.Columns[i])
		if !slices.Contains(want.Opaque, field.Name) {
			compared.Schema, compared.Columns = append(compared.Schema, field), append(compared.Columns, all.Columns[i])
		}
	}
	expected := readExpected(t, testkit.Shared(t, "corpus", "expected", name, fmt.Sprintf("v%d.parquet", version)), compared.Schema)
	if got := slices.Sorted(slices.Values(testkit.Rows(compared))); !slices.Equal(got, expected) || all.Len != *want.Rows {
		t.Errorf("version %d: got %d rows %.300s, want %d %.300s", version, len(got), fmt.Sprint(got), len(expected), fmt.Sprint(expected))
	}
	checkBoundsHold(t, tbl, snap)
}

func readExpected(t *testing.T, path string, s schema.Schema) (rows []string) {
	data, err := os.ReadFile(path)
	must(t, err)
	f, err := parquetio.Open(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	must(t, f.Each(t.Context(), parquetio.ReadOptions{Schema: s}, func(b *batch.Batch, _ int64) error {
		rows = append(rows, testkit.Rows(b)...)
		return nil
	}))
	return slices.Sorted(slices.Values(rows))
}

func checkVariants(t *testing.T, c *batch.Column) {
	for i := range c.Len {
		if c.Type.Kind == schema.Variant && !c.IsNull(i) {
			must(t, variant.Validate(c.Children[0].BytesAt(i), c.Children[1].BytesAt(i)))
		}
	}
	for _, child := range c.Children {
		checkVariants(t, child)
	}
}

// checkBoundsHold makes sure that a search for a value that a file holds never skips the file.
func checkBoundsHold(t *testing.T, tbl *table.Table, snap *txlog.Snapshot) {
	for add := range snap.Files() {
		rows := fileRows(t, tbl, snap, add, Options{})
		for j, c := range rows.Columns {
			if rows.Len == 0 || c.Type.Kind.IsNested() || c.Type.Kind == schema.Variant || c.Type.Kind == schema.Binary {
				continue
			}
			least, greatest := 0, 0
			for i := range c.Len {
				if scalar.Compare(c, i, c, least) < 0 && !c.IsNull(i) || c.IsNull(least) {
					least = i
				}
				if scalar.Compare(c, i, c, greatest) > 0 {
					greatest = i
				}
			}
			for _, i := range []int{least, greatest, max(slices.Index(c.Nulls, true), 0)} {
				where := searchFor(rows.Schema[j], c, i)
				filter, err := NewFilter(snap, where)
				must(t, err)
				if !filter.MayMatch(add) {
					t.Errorf("%s skips %s, whose statistics are %s", where, add.Path, add.Stats)
				}
			}
		}
	}
}

func searchFor(field schema.Field, c *batch.Column, i int) string {
	name := strings.ReplaceAll(field.Name, "`", "``")
	if c.IsNull(i) {
		return fmt.Sprintf("`%s` IS NULL", name)
	}
	text := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(string(scalar.AppendText(nil, c, i)))
	return fmt.Sprintf("`%s` = CAST('%s' AS %s)", name, text, field.Type)
}
