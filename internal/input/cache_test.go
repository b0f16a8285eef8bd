package input

import (
	"bytes"
	"io"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestACachedFileIsSniffedOnce(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, "a long, b string"), []any{int64(1), "x"}, []any{int64(2), "y"})
	for _, name := range []string{"latest.csv", "latest.jsonl", "latest.xlsx", "latest.parquet"} {
		var cache Cache
		src := render(t, name, rows, nil)
		src.Data = cache.Wrap(src.Data)
		kept := func() *file { return src.Data.(*cachedData).file }
		if !HasRows(src, nil, nil) {
			t.Fatal(name, "has no rows")
		}
		first := kept()
		got := describe(t, src, nil, false, map[string]string{"delta.appendOnly": "true"})
		if want := describe(t, render(t, name, rows, nil), nil, false, nil); got != want || first == nil || kept() != first {
			t.Errorf("%s, opened as %p and then %p, gives\n%swant\n%s", name, first, kept(), got, want)
		}
	}
}

func TestACachedFileFollowsNewSettings(t *testing.T) {
	var cache Cache
	const text = "a;b,c,d\n1;x,y,z\n2;x\n"
	src := sourceOf("f", []byte(text))
	src.Data = cache.Wrap(src.Data)
	HasRows(src, nil, map[string]string{"deltafs.csv.delimiter": ","})
	properties := map[string]string{"deltafs.csv.delimiter": ";"}
	if got, want := describe(t, src, nil, false, properties), describe(t, sourceOf("f", []byte(text)), nil, false, properties); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestACacheDoesNotGrowWithTheNumberOfFiles(t *testing.T) {
	var cache Cache
	wide := bytes.Repeat(append(bytes.Repeat([]byte("x,"), 4000), '\n'), 4)
	var all []io.ReaderAt
	for range 100 {
		src := sourceOf("f", wide)
		src.Data = cache.Wrap(src.Data)
		HasRows(src, nil, nil)
		all = append(all, src.Data)
	}
	kept := 0
	for _, data := range all {
		if f := data.(*cachedData).file; f != nil {
			kept += f.memory
		}
	}
	if kept < cacheBytes/2 || kept > cacheBytes+cache.latest.file.memory {
		t.Errorf("it keeps %d bytes", kept)
	}
}
