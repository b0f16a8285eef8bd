package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// keptRows is a KeepBadRows that holds the files in memory.
type keptRows map[string]string

func (k keptRows) keep(files []engine.BadRows) (undo func(), err error) {
	for _, f := range files {
		data, err := io.ReadAll(f.Data)
		if err != nil {
			return nil, err
		}
		k[f.Path] = string(data)
	}
	return func() { clear(k) }, nil
}

func textInput(name, text string) []engine.Input {
	return []engine.Input{{Name: name, Data: strings.NewReader(text), Size: int64(len(text))}}
}

func createWith(t *testing.T, columns string, properties map[string]string) *engine.Table {
	table, err := engine.Create(t.Context(), t.TempDir(), engine.Definition{Schema: testkit.Schema(t, columns), Properties: properties}, engine.Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	t.Cleanup(func() { table.Close() })
	return table
}

// Whatever the format and the fault, the good rows commit, and the others load once they are corrected.
func TestBadRowsCanBeCorrectedAndLoaded(t *testing.T) {
	const tooLarge, breaksCheck, failsCheck = 3_000_000_000, -777_777, 555_555
	correct := strings.NewReplacer(fmt.Sprint(tooLarge), "1", fmt.Sprint(breaksCheck), "1", fmt.Sprint(failsCheck), "1")
	rapid.Check(t, func(r *rapid.T) {
		values := append(rapid.SliceOfN(rapid.SampledFrom([]int{1, 1, tooLarge, breaksCheck, failsCheck}), 0, 8).Draw(r, "values"), 1)
		format := rapid.SampledFrom([]engine.Format{"csv", "tsv", "jsonl", "json", "parquet", "xlsx"}).Draw(r, "format")
		var objects, want []string
		var bad int64
		for id, v := range values {
			objects = append(objects, fmt.Sprintf(`{"id":%d,"n":%d,"s":"a,\"é\"\nb"}`, id, v))
			if v != 1 {
				bad++
			}
		}
		file := "[" + strings.Join(objects, ",") + "]"
		loose := createWith(t, "id long, n long, s string", nil)
		if format != "json" {
			var view bytes.Buffer
			_, err := loose.Append(t.Context(), textInput("f.json", file), engine.AppendOptions{})
			testkit.Must(r, errors.Join(err, loose.Cached().Render(t.Context(), &view, format, engine.ScanOptions{})))
			file = view.String()
		}
		right := createWith(t, "id long, n int, s string", nil)
		testkit.Must(r, testkit.ErrOf(right.Append(t.Context(), textInput("f.json", correct.Replace("["+strings.Join(objects, ",")+"]")), engine.AppendOptions{})))
		want, _ = scannedRows(t, right)

		table := createWith(t, "id long, n int, s string", map[string]string{"delta.constraints.c": "n > 0 AND 1 / (n - 555555) < 1"})
		kept := keptRows{}
		opts := engine.AppendOptions{MaxErrors: new(max(0, bad-1)), KeepBadRows: kept.keep}
		if rapid.Bool().Draw(r, "upsert") {
			opts.UpsertKeys = []string{"id"}
		}
		if bad > 0 {
			_, err := table.Append(t.Context(), textInput("f."+string(format), file), opts)
			if _, refused := errors.AsType[*engine.RejectedError](err); !refused || len(kept) > 0 {
				r.Fatalf("one bad row too many gave %v, and kept %q", err, kept)
			}
		}
		opts.MaxErrors = &bad
		result, err := table.Append(t.Context(), textInput("f."+string(format), file), opts)
		if err != nil || result.RowsRejected != bad || result.RowsAdded != int64(len(values))-bad {
			r.Fatalf("%d bad rows gave %+v, %v", bad, result, err)
		}
		for name, text := range kept {
			if _, err := table.Append(t.Context(), textInput(name, correct.Replace(text)), engine.AppendOptions{}); err != nil {
				r.Fatalf("%q: %v", text, err)
			}
		}
		got, err := scannedRows(t, table)
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			r.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestBadRowsAreKeptAsWritten(t *testing.T) {
	many := strings.Repeat("1,good\n", 100_000) // several blocks
	for _, c := range []struct{ title, name, file, set, kept, refusal string }{
		{title: "titles and line ends", name: "f.csv", file: "Report\r\nid;s\r\n1;a\r\nx; \"b\"\"\r\nc\"\r\n2;a\r\n3;\"d\"e\r\n4;a;b", kept: "id;s\r\nx; \"b\"\"\r\nc\"\r\n3;\"d\"e\r\n4;a;b\n"},
		{title: "a large file", name: "f.csv", file: "id,s\nx,1\n" + many + "y,2\n" + many, kept: "id,s\nx,1\ny,2\n"},
		{title: "another encoding", name: "f.csv", file: "id,s\n1,a\nx,\xe4\n", set: "encoding=windows-1251", kept: "\ufeffid,s\nx,д\n"},
		{title: "damaged JSON", name: "f.jsonl", file: "{\"id\":1}\n{\"id\":\n{\"other\":2}\n", kept: "{\"id\":\n{\"other\":2}\n"},
		{title: "an index", name: "f.csv", file: ",id,s\n0,1,a\n1,x,b\n2,3,c\n", kept: "id,s\nx,b\n"},
		{title: "a footer", name: "f.csv", file: "id,s\n1,a\nx,b\nTotal,1\n", set: "footer=1", kept: "id,s\nx,b\n(a line for deltafs.csv.footer to skip)\n"},
		{title: "a wrong header", name: "f.csv", file: "id,other\n1,a\n", refusal: "other"},
		{title: "an open quote", name: "f.csv", file: "id,s\n1,a\nx,b\n2,\"c\n3,d\n", refusal: "never closed"},
		{title: "no good row", name: "f.csv", file: "id,s\nx,a\n", refusal: "no row is good"},
	} {
		properties := map[string]string{"deltafs.csv.maxErrors": "5"}
		if name, value, ok := strings.Cut(c.set, "="); ok {
			properties["deltafs.csv."+name] = value
		}
		kept := keptRows{}
		_, err := createWith(t, "id long, s string", properties).Append(t.Context(), textInput(c.name, c.file), engine.AppendOptions{KeepBadRows: kept.keep})
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) || kept[c.name] != c.kept {
			t.Errorf("%s: kept %q, with the error %v", c.title, kept, err)
		}
	}
}

func TestBadRowsThatNobodyKeepsRefuseTheFile(t *testing.T) {
	table := createWith(t, "id long", map[string]string{"deltafs.csv.maxErrors": "5"})
	full := func([]engine.BadRows) (func(), error) { return nil, errors.New("the disk is full") }
	for _, opts := range []engine.AppendOptions{{}, {KeepBadRows: full}} {
		if result, err := table.Append(t.Context(), textInput("f.csv", "id\n1\nx\n"), opts); err == nil || result.Committed {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}
