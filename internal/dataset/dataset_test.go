package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func requireRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func directories(t *testing.T, d *Dataset) (dirs []string) {
	for _, name := range walk(t, d, "") {
		dirs = append(dirs, path.Dir(name))
	}
	return slices.Compact(dirs)
}

func allFiles(t *testing.T, d *Dataset) (files []served.File) {
	for _, name := range walk(t, d, "") {
		files = append(files, must(d.Lookup(name))(t).File)
	}
	return files
}

// manyRows makes a file too large to be cached whole.
func manyRows() (rows [][]any) {
	for i := range 20_000 {
		rows = append(rows, []any{int64(i) * 0x5deece66d_1234 % (1 << 62)})
	}
	return rows
}

func TestDirectoriesComeFromPartitionValues(t *testing.T) {
	f := newFixture(t, "n int, s string, d decimal(4,2)", "s", "d")
	var adds []*txlog.Add
	for _, s := range []string{"a/b", "%20", "a b", "a+b", "x:y", "é", "", "..", "a"} {
		for _, d := range []string{"1.5", "1.50"} {
			adds = append(adds, f.store("n int", map[string]string{"s": s, "D": d}))
		}
	}
	f.Commit(&txlog.Transaction{Adds: adds})
	for _, add := range adds { // listing needs no data
		os.Remove(filepath.Join(f.Dir, add.Path))
	}
	d := f.dataset(Options{})
	requireRows(t, directories(t, d), "s=%2520/d=1.50", "s=../d=1.50", "s=__HIVE_DEFAULT_PARTITION__/d=1.50", "s=a/d=1.50",
		"s=a b/d=1.50", "s=a%2Fb/d=1.50", "s=a+b/d=1.50", "s=x%3Ay/d=1.50", "s=é/d=1.50")
	if n := len(allFiles(t, d)); n != len(adds) {
		t.Errorf("%d files, want %d", n, len(adds))
	}
	inOther := "s=a b/d=1.50/" + must(d.ReadDir("s=a/d=1.50"))(t)[0].Name
	for _, name := range []string{"s=b", "s=", "s=a/d=1.5", "d=1.50", "_metadata", "x.parquet", inOther} {
		_, lookupErr := d.Lookup(name)
		if _, err := d.ReadDir(name); !errors.Is(err, fs.ErrNotExist) || !errors.Is(lookupErr, fs.ErrNotExist) {
			t.Errorf("%s: %v and %v", name, lookupErr, err)
		}
	}
}

func TestBadPartitionValueIsAnError(t *testing.T) {
	f := newFixture(t, "n int, p int", "p")
	f.add("n int", map[string]string{"p": "seven"})
	testkit.WantMessage(t, testkit.ErrOf(New(f.Table, f.Snap, f.memory, Options{})), "seven")
}

func TestStoredPartitionColumnsGiveWayToTheLog(t *testing.T) {
	f := newFixture(t, "zip string, n int", "zip")
	f.add("zip string, n int", map[string]string{"zip": "007"}, []any{"stale", 1})
	f.add("n int", map[string]string{"zip": ""}, []any{2})
	requireRows(t, rowsOf(t, allFiles(t, f.dataset(Options{}))...), "[1]", "[2]")
	flat := f.dataset(Options{PartitionsAsColumns: true})
	requireRows(t, directories(t, flat), ".")
	requireRows(t, rowsOf(t, allFiles(t, flat)...), `["007",1]`, "[null,2]")
}

func TestValueTooLongForADirectoryMakesTheTreeFlat(t *testing.T) {
	f := newFixture(t, "n int, p string", "p")
	long := strings.Repeat("é", 127)
	f.add("n int", map[string]string{"p": "short"}, []any{1})
	before, _ := f.onlyFile()
	f.add("n int", map[string]string{"p": long}, []any{2})
	d := f.dataset(Options{})
	requireRows(t, directories(t, d), ".")
	requireRows(t, rowsOf(t, allFiles(t, d)...), `[1,"short"]`, `[2,"`+long+`"]`)
	requireRows(t, rowsOf(t, must(d.Lookup(before))(t).File), "[1]")
}

func TestServedNamesAreHarmless(t *testing.T) {
	for logPath, want := range map[string]string{
		"a=1/part-0-c000.snappy.parquet": "part-0-c000",
		"_hidden%20=x.bin":               "hiddenx20xx",
		"file:///t/...":                  "part",
		strings.Repeat("n", 300):         strings.Repeat("n", maxStem),
	} {
		if got := (treeFile{0xabc, &txlog.Add{Path: logPath}}).name(); got != want+".0000000000000abc.parquet" {
			t.Errorf("%s is served as %s", logPath, got)
		}
	}
}

func TestEmptySnapshotHoldsOneFile(t *testing.T) {
	name, file := newFixture(t, "n int, p string", "p").onlyFile()
	if data := must(readFile(t, file))(t); rowsOf(t, file) != nil || path.Dir(name) != "." || !bytes.Contains(data, []byte("\x01p")) {
		t.Errorf("%s holds %q", name, data)
	}
}

func TestRightFileIsServedAsItIs(t *testing.T) {
	f := newFixture(t, "n int")
	add := f.add("n int", nil, []any{1})
	name, file := f.onlyFile()
	if _, known := file.KnownSize(); known {
		t.Error("the size is known before the footer was read")
	}
	stored := filepath.Join(f.Dir, add.Path)
	if !bytes.Equal(must(readFile(t, file))(t), must(os.ReadFile(stored))(t)) {
		t.Error("the bytes differ")
	}
	h := must(file.Open(t.Context()))(t)
	defer h.Close()
	if !os.SameFile(must(h.Backing().Stat())(t), must(os.Stat(stored))(t)) {
		t.Error("the backing file is not the data file")
	}
	if _, err := os.Stat(f.Dir + ".cache"); err == nil {
		t.Error("the cache was written to")
	}
	f.add("n int", nil, []any{2})
	later := must(f.dataset(Options{}).Lookup(name))(t).File
	if size, _ := later.KnownSize(); size != add.Size || later.ID() != file.ID() {
		t.Errorf("the next version has it as %s of %d bytes", later.ID(), size)
	}
}

func TestNameFollowsVectorAndSchemaAndOldNamesStillOpen(t *testing.T) {
	f := newFixture(t, "n int, p int", "p")
	add := f.add("n int", map[string]string{"p": "1"}, []any{1}, []any{2})
	first, _ := f.onlyFile()
	f.setSchema("n int comment 'no matter', p int")
	if name, _ := f.onlyFile(); name != first {
		t.Errorf("a comment renamed %s to %s", first, name)
	}
	f.deleteRows(add, 0)
	second, _ := f.onlyFile()
	f.setSchema("n int, p int, more string")
	third, _ := f.onlyFile()
	f.Commit(&txlog.Transaction{Removes: []*txlog.Remove{f.Snap.File(add.Path).Remove(time.Now(), true)}})

	d := f.dataset(Options{})
	requireRows(t, directories(t, d), ".")
	if dir := must(d.Lookup("p=1"))(t); dir.File != nil || len(must(d.ReadDir("p=1"))(t)) > 0 {
		t.Error("the directory that has left is not an empty one")
	}
	requireRows(t, rowsOf(t, must(d.Lookup(first))(t).File), "[1]", "[2]")
	requireRows(t, rowsOf(t, must(d.Lookup(second))(t).File), "[2]")
	requireRows(t, rowsOf(t, must(d.Lookup(third))(t).File), "[2,null]")
}

func cacheEntries(t *testing.T, f *fixture) []string {
	all := must(filepath.Glob(f.Dir + ".cache/*/*"))(t)
	return slices.DeleteFunc(all, func(name string) bool { return strings.HasSuffix(name, ".note") })
}

func TestCacheHoldsOnlyWhatDiffersAndSizesOutliveIt(t *testing.T) {
	f := newFixture(t, "n long, added string")
	add := f.add("n long", nil, manyRows()...)
	_, file := f.onlyFile()
	copies := make([][]byte, 4)
	var readers sync.WaitGroup
	for i := range copies {
		readers.Go(func() { copies[i], _ = readFile(t, file) })
	}
	readers.Wait()
	entries := cacheEntries(t, f)
	if len(entries) != 1 || must(os.Stat(entries[0]))(t).Size() > add.Size/100 || len(rowsOf(t, file)) != 20_000 {
		t.Fatalf("the cache holds %q", entries)
	}

	os.Remove(entries[0])
	_, file = openFixture(t, f.Dir).onlyFile()
	if size := must(file.Size(t.Context()))(t); size != int64(len(copies[0])) || len(cacheEntries(t, f)) > 0 {
		t.Errorf("after eviction the size is %d, or took a rewrite", size)
	}
	for _, data := range copies {
		if !bytes.Equal(data, must(readFile(t, file))(t)) {
			t.Fatal("the bytes changed")
		}
		testkit.Must(t, os.Truncate(cacheEntries(t, f)[0], 20)) // a damaged entry is rebuilt
	}
}

func TestRewrittenFileHasABackingFile(t *testing.T) {
	f := newFixture(t, "n long")
	f.deleteRows(f.add("n long", nil, manyRows()...), 5)
	_, file := f.onlyFile()
	h := must(file.Open(t.Context()))(t)
	defer h.Close()
	data := must(readFile(t, file))(t)
	if h.Backing() == nil || !bytes.Equal(must(os.ReadFile(cacheEntries(t, f)[0]))(t), data) {
		t.Error("the cache's entry is not the file itself")
	}
}

func TestOpenFileOutlivesItsDataAndCache(t *testing.T) {
	f := newFixture(t, "n long, added int")
	f.add("n long", nil, manyRows()...)
	_, file := f.onlyFile()
	want := must(readFile(t, file))(t)
	h := must(file.Open(t.Context()))(t)
	defer h.Close()
	os.RemoveAll(filepath.Dir(f.Dir))
	got := make([]byte, len(want))
	if _, err := h.ReadAt(t.Context(), got, 0); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read other bytes: %v", err)
	}
}

func TestReplacedDataIsNotServedFromTheCache(t *testing.T) {
	f := newFixture(t, "n long")
	add := f.add("n int", nil, []any{1})
	_, file := f.onlyFile()
	requireRows(t, rowsOf(t, file), "[1]")
	other := f.store("n int", nil, []any{2})
	testkit.Must(t, os.Rename(filepath.Join(f.Dir, other.Path), filepath.Join(f.Dir, add.Path)))
	_, file = openFixture(t, f.Dir).onlyFile()
	requireRows(t, rowsOf(t, file), "[2]")
}

func TestUnreadableDataIsAnErrorThatNamesIt(t *testing.T) {
	for want, damage := range map[string]func(*fixture, *txlog.Add) error{
		"missing":         func(f *fixture, add *txlog.Add) error { return os.Remove(filepath.Join(f.Dir, add.Path)) },
		"the log says":    func(f *fixture, add *txlog.Add) error { return os.Truncate(filepath.Join(f.Dir, add.Path), 30) },
		"names row 9":     func(f *fixture, add *txlog.Add) error { f.deleteRows(add, 9); return nil },
		"cannot be read ": func(f *fixture, _ *txlog.Add) error { f.setSchema("n array<int>"); return nil },
	} {
		f := newFixture(t, "n int")
		add := f.add("n int", nil, []any{1})
		testkit.Must(t, damage(f, add))
		_, file := f.onlyFile()
		_, err := readFile(t, file)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, add.Path) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzReadExtents(f *testing.F) {
	var entry bytes.Buffer
	w := newSpliceWriter(&entry)
	fmt.Fprint(w, "new")
	testkit.Must(f, errors.Join(w.Reuse(4, 100), w.Defer(104, 50), w.finish()))
	f.Add(entry.Bytes())
	f.Fuzz(func(t *testing.T, entry []byte) {
		extents, _ := readExtents(bytes.NewReader(entry), int64(len(entry)))
		var start int64
		for _, e := range extents {
			if e.end <= start || e.source == fromEntry && e.end+e.shift > int64(len(entry)) {
				t.Fatalf("accepted %+v", extents)
			}
			start = e.end
		}
	})
}

func BenchmarkStatAndOpenSmallFiles(b *testing.B) {
	const ddl = "id long, name string, price double, day date"
	f := newFixture(b, ddl)
	adds := make([]*txlog.Add, 1000)
	for i := range adds {
		adds[i] = f.store(ddl, nil, []any{i, "x", 1.5, nil})
	}
	f.Commit(&txlog.Transaction{Adds: adds})
	b.ReportAllocs()
	for b.Loop() {
		f.memory = new(Memory)
		for _, e := range must(f.dataset(Options{}).ReadDir(""))(b) {
			must(e.File.Size(b.Context()))(b)
			must(e.File.Open(b.Context()))(b).Close()
		}
	}
}
