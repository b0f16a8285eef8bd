package engine_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// zipOf packs names and contents, which alternate.
func zipOf(files ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(files, 2) {
		f, _ := w.Create(pair[0])
		_, _ = f.Write([]byte(pair[1]))
	}
	_ = w.Close()
	return out.String()
}

// loadAndShow appends to a table with these columns, or to none, and describes the outcome.
func loadAndShow(t *testing.T, columns string, inputs ...engine.Input) string {
	t.Helper()
	source, err := engine.OpenSource(t.Context(), filepath.Join(t.TempDir(), "t"), engine.Options{CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	table := source.Table("")
	var opts engine.AppendOptions
	if columns != "" {
		columns, headerless := strings.CutSuffix(columns, " without header")
		opts.Create = &engine.Definition{Schema: testkit.Schema(t, columns)}
		if headerless {
			opts.Create.Properties = map[string]string{"deltafs.csv.header": "false"}
		}
	}
	result, err := table.Append(t.Context(), inputs, opts)
	if _, refused := errors.AsType[*engine.RejectedError](err); refused {
		return "refused: " + err.Error()
	} else if err != nil || !result.Committed {
		return fmt.Sprint("no commit: ", err)
	}
	snap, err := table.Latest(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for b, err := range snap.Scan(t.Context(), engine.ScanOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range b.Len {
			rows = append(rows, fmt.Sprint(b.Row(i)))
		}
	}
	return fmt.Sprintf("%s: %s; notes %q", snap.Schema(), strings.Join(rows, ""), result.Notes)
}

func TestDirectoriesAndZips(t *testing.T) {
	const one = "n\n1\n"
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(make([]byte, 16<<20))
	_ = w.Close()
	var manyPacked []string
	for i := range 17 {
		manyPacked = append(manyPacked, fmt.Sprint(i, ".gz"), packed.String())
	}
	whole := zipOf("f", one)
	for _, c := range []struct {
		name, columns string
		files         []string // paths and contents
		want          string
	}{
		{"types", "", []string{"a=1/b=1.234/c=true/d=007/e=1,000/f=01-02-2024/f.csv", one}, "n long, a long, b double, c boolean, d string, e string, f string: [1 1 1.234 true 007 1,000 01-02-2024]"},
		{"times", "", []string{"d=2024-03-01/t=2024-03-01 12%3A00%3A00/z=2024-03-01%2012%3A00%3A00%2B00/f", one}, "n long, d date, t timestamp_ntz, z timestamp:"},
		{"one type for all", "", []string{"a=1/f", one, "a=x/f", one}, "n long, a string: [1 1][1 x]"},
		{"nulls", "", []string{"a=__HIVE_DEFAULT_PARTITION__/f", one, "a=NULL/f", one, "a=/f", one, "a=2/f", one}, "a long: [1 <nil>][1 <nil>][1 <nil>][1 2]"},
		{"text stays", "n int, a string", []string{"a= NULL/f", one, "a=NULL/f", one}, "[1  NULL][1 NULL]"},
		{"zeros", "month int not null, n int", []string{"month=03/f", one}, "[3 1]; notes []"},
		{"the file's type", "", []string{"a=1/f.json", `{"a":"1"}`}, "a string: [1]"},
		{"absent keys", "", []string{"a=1/f.json", "{\"n\":1}\n{\"n\":2,\"a\":1}"}, "[1 1][2 1]"},
		{"agreement by value", "n decimal(3,1)", []string{"n=1.0/f", one}, "[1.0]"},
		{"disagreement", "", []string{"n=2/f", one}, "differs from that of the file's directory, n=2"},
		{"null disagrees", "", []string{"a=1/f.json", `{"n":1,"a":null}`}, "differs"},
		{"directories disagree", "", []string{"a=1/A=2/f", one}, "a=1 and A=2 disagree"},
		{"wrong type", "n int, a date", []string{"a=x/f", one}, "in the directory a=x: not a value"},
		{"not text", "", []string{"a=%FF/f", one}, "not UTF-8"},
		{"not null", "n int, a int not null", []string{"a=/f", one}, "refused"},
		{"ignored", "n int", []string{"a=1/f", one, "a=2/f", one}, `[1][1]; notes ["a=1/f and other files: ignored the directories a=…`},
		{"no header", "a int, m int, n int without header", []string{"a=1/f", "2,3\n", "a=4/f", "4,5,6\n"}, "[1 2 3][4 5 6]"},
		{"not direct", "", []string{"a=1/x/b=2/f", one}, `n long, b long: [1 2]; notes ["b=2/f: ignored the directories a=…, which do not`},

		{"zip", "", []string{"a=1/x.zip", zipOf(`b=2\f`, one, "_c=3/f", one, "__MACOSX/._f", "x", "_SUCCESS", "{}", "empty", "")}, "[1 1 3 <nil>][1 1 <nil> 2]; notes []"},
		{"zip with a value", "", []string{"a=1.zip", zipOf("a=1/f", one, "g", one)}, "[1 1][1 1]"},
		{"zip with leftovers", "", []string{"x", zipOf("f", one, "g.tmp", one, "_temporary/0/f", one, "_temporary/1/f", one)}, `[1]; notes ["skipped x/_temporary and 1 more"]`},
		{"zip of leftovers", "", []string{"x", zipOf("_f", one)}, "only names that are skipped: x/_f"},
		{"empty zip", "", []string{"x", zipOf()}, "no commit: <nil>"},
		{"zip in a zip", "", []string{"x", zipOf("a=1/y", whole, "a=2/../a=3/y", whole)}, "[1 1][1 3]"},
		{"deep zip", "", []string{"x", zipOf("y", zipOf("z", whole))}, "nest deeper"},
		{"expanding zip", "", []string{"x", zipOf(manyPacked...)}, "more than the limit"},
		{"repeated name", "", []string{"x", zipOf("f", one, "./f", one)}, "two files of this name"},
		{"cut zip", "", []string{"x.zip", whole[:len(whole)-9]}, "the zip is damaged"},
		{"zipped table", "", []string{"x", zipOf("t/_delta_log/0.json", "{}", "t/f", one)}, "is a table"},
		{"document", "", []string{"x.ods", zipOf("mimetype", one)}, "refused"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var inputs []engine.Input
			for file := range slices.Chunk(c.files, 2) {
				inputs = append(inputs, engine.Input{Name: path.Base(file[0]), Dir: path.Dir(file[0]), Data: strings.NewReader(file[1]), Size: int64(len(file[1]))})
			}
			if got := loadAndShow(t, c.columns, inputs...); !strings.Contains(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
	tree := fstest.MapFS{"c=3/f.csv": {Data: []byte(one)}, "c=4/f.zip": {Data: []byte(whole)}, "c=4/.f.crc": {Data: []byte("x")}}
	if got := loadAndShow(t, "", engine.Input{Dir: "a=1", Name: "b=2", FS: tree}); !strings.HasSuffix(got, "[1 1 2 3][1 1 2 4]; notes []") {
		t.Errorf("a directory gives %s", got)
	}
}

func TestALinkInADirectoryDoublesNoRow(t *testing.T) {
	for target, want := range map[string]string{"a/f.csv": "loaded twice", "a": "loaded twice", "../outside.csv": "4242"} {
		dir := filepath.Join(t.TempDir(), "in")
		testkit.Must(t, errors.Join(
			os.MkdirAll(dir+"/a", 0o777), os.WriteFile(dir+"/a/f.csv", []byte("id\n1\n"), 0o666),
			os.WriteFile(dir+"/../outside.csv", []byte("id\n4242\n"), 0o666), os.Symlink(target, dir+"/newest"),
		))
		if got := loadAndShow(t, "", engine.Input{Name: "in", FS: os.DirFS(dir)}); !strings.Contains(got, want) {
			t.Errorf("with a link to %s: got %s, want %q", target, got, want)
		}
	}
}
