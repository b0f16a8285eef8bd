package dataset

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func cachedBytes(t *testing.T, f *fixture) (total int64) {
	for _, name := range cacheEntries(t, f) {
		total += must(os.Stat(name))(t).Size()
	}
	return total
}

// vectorHistory returns one data file as each of n deletes left it, newest first.
func vectorHistory(t *testing.T, n int) (f *fixture, add *txlog.Add, files []served.File) {
	f = newFixture(t, "n long")
	add = f.add("n long", nil, manyRows()...)
	for i := range n {
		f.deleteRows(f.Snap.File(add.Path), uint64(i))
		_, file := f.onlyFile()
		files = append(files, file)
	}
	slices.Reverse(files)
	return f, add, files
}

func TestSizingEveryVersionCachesAtMostTwiceTheTable(t *testing.T) {
	f, add, files := vectorHistory(t, 8)
	var walkers sync.WaitGroup
	must(files[0].Size(t.Context()))(t)
	for _, file := range slices.Concat(files, files) {
		walkers.Go(func() { _, _ = file.Size(t.Context()) })
	}
	walkers.Wait()
	if got := cachedBytes(t, f); got > 2*add.Size {
		t.Errorf("cached %d bytes for a table of %d", got, add.Size)
	}
	for _, file := range files {
		if _, known := file.KnownSize(); !known || len(rowsOf(t, file)) != 19_999 { // rowsOf holds it to its size
			t.Error("a size was lost, or the rows are wrong")
		}
	}
}

func TestStatAndThenReadCorrectsOnce(t *testing.T) {
	f, add, files := vectorHistory(t, 12)
	wantOnce := func(when string, file served.File) {
		t.Helper()
		before := cacheEntries(t, f)
		must(file.Size(t.Context()))(t)
		sized := cacheEntries(t, f)
		must(readFile(t, file))(t)
		if len(sized) != len(before)+1 || !slices.Equal(sized, cacheEntries(t, f)) {
			t.Errorf("%s, the read did not find what the stat made", when)
		}
	}
	sizeAll := func(files []served.File) {
		for _, file := range files {
			must(file.Size(t.Context()))(t)
		}
	}
	for _, file := range files[1:5] {
		wantOnce("in an old version", file)
	}
	sizeAll(files[5:8])
	f.deleteRows(f.Snap.File(add.Path), 99)
	_, newest := f.onlyFile()
	wantOnce("in the newest version during a walk", newest)
	sizeAll(files[8:11])
	f.memory.unread.active = time.Now().Add(-2 * walkPause)
	wantOnce("after a walk", files[11])
}

func TestReadingFilesInOrderCorrectsTheNext(t *testing.T) {
	f := newFixture(t, "b binary")
	value := make([]byte, largeFile)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	for range 5 {
		f.deleteRows(f.add("b binary", nil, []any{value}, []any{nil}), 1)
	}
	files := allFiles(t, f.dataset(Options{}))
	for _, i := range []int{4, 0, 1} {
		must(files[i].Size(t.Context()))(t)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if _, known := files[2].KnownSize(); known {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the next file was not corrected")
		}
	}
	f.Table.Cache.Close()
	if entries := cacheEntries(t, f); len(entries) != 4 {
		t.Errorf("want the three files and the next, got %q", entries)
	}
}

const writeSparkFile = `
import random, sys
import pyarrow as pa, pyarrow.parquet as pq
random.seed(1)
times = [None if n % 7 == 0 else random.randrange(2**55) for n in range(30_000)]
table = pa.table({"n": range(30_000), "at": pa.array(times, pa.timestamp("us", "UTC"))})
pq.write_table(table, sys.argv[1], use_deprecated_int96_timestamps=True, store_schema=False, data_page_size=20_000,
               use_dictionary=False, write_page_checksum=True)
`

func TestInt96IsConvertedOnlyWhereItIsRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n long, at timestamp")
	add := f.store("n long, at timestamp", nil)
	path := filepath.Join(f.Dir, add.Path)
	testkit.Python(t, writeSparkFile, path)
	stored := must(os.ReadFile(path))(t)
	add.Size, add.Stats = int64(len(stored)), ""
	f.Commit(&txlog.Transaction{Adds: []*txlog.Add{add}})
	_, file := f.onlyFile()
	want := must(readFile(t, file))(t)
	if !slices.Equal(rowsOf(t, file), rowsOf(t, served.Bytes("", stored))) || bytes.Equal(want, stored) {
		t.Error("the rows differ, or nothing was converted")
	}
	if got := cachedBytes(t, f); got > 2000 {
		t.Errorf("cached %d bytes", got)
	}

	h := must(file.Open(t.Context()))(t)
	defer h.Close()
	var readers sync.WaitGroup
	var onDisk atomic.Int64
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				off := random.IntN(len(want))
				got := make([]byte, random.IntN(min(len(want)-off, 60_000)))
				if _, err := h.ReadAt(t.Context(), got, int64(off)); err != nil || !bytes.HasPrefix(want[off:], got) {
					t.Errorf("%d bytes at %d differ: %v", len(got), off, err)
				}
				if disk, at := served.BackingRange(h, int64(off), len(got)); disk != nil {
					onDisk.Add(1)
					if _, err := disk.ReadAt(got, at); err != nil || !bytes.HasPrefix(want[off:], got) {
						t.Errorf("%d bytes at %d differ in their backing file: %v", len(got), off, err)
					}
				}
			}
		})
	}
	readers.Wait()
	if onDisk.Load() == 0 {
		t.Error("no range has a backing file")
	}

	// Only a read of the damaged page can notice it.
	stored[len(stored)-50_000] ^= 1
	testkit.Must(t, os.WriteFile(path, stored, 0o600))
	_, file = openFixture(t, f.Dir).onlyFile()
	if size := must(file.Size(t.Context()))(t); size != int64(len(want)) {
		t.Errorf("the size is %d, want %d", size, len(want))
	}
	_, err := readFile(t, file)
	testkit.WantMessage(t, err, add.Path+`": column at: damaged Parquet file`)
}
