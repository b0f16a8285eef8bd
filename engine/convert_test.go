package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog/schema"
)

func directoryOf(t *testing.T, files map[string][]byte) *Table {
	dir := t.TempDir()
	for name, data := range files {
		name = filepath.Join(dir, name)
		testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644)))
	}
	return tableAt(t, dir, Options{})
}

// countingStore counts the bytes that are read of Parquet files.
type countingStore struct {
	storage.Store
	bytes *atomic.Int64
}

type countingReader struct {
	storage.Reader
	bytes *atomic.Int64
}

func (s countingStore) Open(ctx context.Context, name string, size int64) (storage.Reader, error) {
	r, err := s.Store.Open(ctx, name, size)
	return countingReader{r, s.bytes}, err
}

func (r countingReader) ReadAt(p []byte, off int64) (int, error) {
	r.bytes.Add(int64(len(p)))
	return r.Reader.ReadAt(p, off)
}

func TestConvertReadsOnlyFootersAndWritesOnlyTheLog(t *testing.T) {
	var rows [][]any
	for id := range int64(20_000) {
		rows = append(rows, []any{id * 7919})
	}
	data := tabletest.Parquet(t, testkit.Batch(t, testkit.Schema(t, "id long"), rows...))
	table := directoryOf(t, map[string][]byte{"k=1/a.parquet": data, "k=2/a.parquet": data})
	before, read := namesBelow(t, table.Location()), new(atomic.Int64)
	table.table.Store = countingStore{table.table.Store, read}
	result, err := table.Convert(t.Context(), ConvertOptions{})
	if err != nil || result.RowsAdded != 40_000 || result.FilesAdded != 2 {
		t.Fatalf("%+v, %v", result, err)
	}
	if footer := 8 + int64(binary.LittleEndian.Uint32(data[len(data)-8:])); read.Load() != 2*footer {
		t.Errorf("read %d bytes of two files with footers of %d", read.Load(), footer)
	}
	after := slices.DeleteFunc(namesBelow(t, table.Location()), func(name string) bool { return strings.Contains(name, logDir) })
	if !slices.Equal(before, after) {
		t.Errorf("%q became %q", before, after)
	}
	testkit.WantError(t, testkit.ErrOf(table.Convert(t.Context(), ConvertOptions{})), fs.ErrExist)
}

func TestConvertGivesTrueStatisticsAndThePartitionsText(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		columns := testkit.DrawSchema(rt, 2)
		value := rapid.StringN(0, 8, -1).Draw(rt, "value")
		data := tabletest.Parquet(rt, testkit.DrawBatch(rt, columns, 1, 5), testkit.DrawBatch(rt, columns, 1, 5))
		table := directoryOf(t, map[string][]byte{partition.Directory("the key", value) + "/a": data})
		_, err := table.Convert(t.Context(), ConvertOptions{PartitionTypes: schema.Schema{{Name: "the key", Type: schema.Type{Kind: schema.String}, Nullable: true}}})
		testkit.Must(rt, err)
		if report, err := table.Verify(t.Context(), VerifyOptions{Deep: true}); err != nil || len(report.Faults) > 0 {
			rt.Fatalf("%+v, %v", report, err)
		}
		for add := range table.Cached().snap.Files() {
			if add.PartitionValues["the key"] != value {
				rt.Fatalf("%q", add.PartitionValues)
			}
		}
	})
}

func TestConvertSettlesTypesOrRefuses(t *testing.T) {
	file := func(ddl string, row ...any) []byte {
		return tabletest.Parquet(t, testkit.Batch(t, testkit.Schema(t, ddl), row))
	}
	one := file("id long", int64(1))
	type files = map[string][]byte
	for want, c := range map[string]files{
		"id long, n long, d date, b boolean, zip string": {"n=-1/d=2024-02-29/b=true/zip=007/a": one, "n=NULL/d=__HIVE_DEFAULT_PARTITION__/b=/zip=1/a": one},
		"id long, `_a b` string":                         {"_a%20b=100%/a": one, "_SUCCESS": nil, ".a.crc": {1}, "_temporary/0/a": {1}, "empty": nil},
		"id long, more string":                           {"2024/a": file("id int", int64(1)), "b": file("more string, id long", "x", int64(2))},
		"k short, id long":                               {"k=1/a": file("k short, id long", int64(1), int64(2))},

		"holds other values than its directory": {"id=2/a": file("id long, v long", int64(1), int64(1))},
		"type is string, but long":              {"a": one, "b": file("id string", "x")},
		`spells it "id"`:                        {"a": one, "b": file("ID long", int64(1))},
		"its directories give the columns":      {"a": one, "k=1/a": one},
		"notes.txt: ":                           {"a": one, "notes.txt": []byte("what these files are for")},
		"cut short":                             {"a": one[:len(one)-1]},
		"another Delta table":                   {"t/a": one, "t/_delta_log/x": nil},
		"a Spark streaming job":                 {"a": one, "_spark_metadata/0": nil},
		"an unfinished clone":                   {"a": one, "_deltafs-clone-0": nil},
		"colon":                                 {"t=12:00/a": one},
		"not UTF-8":                             {"k=%FF/a": one},
		"no Parquet files":                      {"_SUCCESS": nil},
	} {
		table := directoryOf(t, c)
		if _, err := table.Convert(t.Context(), ConvertOptions{}); err == nil {
			if got := table.Cached().Schema().String(); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		} else if _, statErr := os.Stat(filepath.Join(table.Location(), logDir)); !strings.Contains(err.Error(), want) || statErr == nil {
			t.Errorf("got %v, want %s and no log", err, want)
		}
	}
}
