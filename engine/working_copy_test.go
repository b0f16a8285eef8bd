package engine_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// editedTable is a table with a working copy, whose file is text.
type editedTable struct {
	*engine.Table
	t    *testing.T
	copy *engine.WorkingCopy
	text string
}

func newEditedTable(t *testing.T, columns string, def engine.Definition, rows string) *editedTable {
	source, err := engine.OpenSource(t.Context(), t.TempDir(), engine.Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	t.Cleanup(func() { source.Close() })
	table := source.Table("")
	def.Schema, err = schema.ParseDDL(columns)
	testkit.Must(t, err)
	e := &editedTable{Table: table, t: t}
	_, err = e.load(rows, engine.AppendOptions{Create: &def})
	testkit.Must(t, err)
	e.checkOut(engine.CSV)
	return e
}

func (e *editedTable) load(text string, opts engine.AppendOptions) (engine.Result, error) {
	return e.Append(e.t.Context(), []engine.Input{{Name: "rows", Data: strings.NewReader(text), Size: int64(len(text))}}, opts)
}

func (e *editedTable) checkOut(format engine.Format) {
	snap, err := e.Latest(e.t.Context())
	testkit.Must(e.t, err)
	var text strings.Builder
	e.copy, err = snap.CheckOut(e.t.Context(), &text, format)
	testkit.Must(e.t, err)
	e.text = text.String()
}

// save saves text, which must add and remove so many rows.
func (e *editedTable) save(text string, added, removed int) {
	e.t.Helper()
	r, err := e.load(text, engine.AppendOptions{Save: e.copy})
	if err != nil || r.RowsAdded != int64(added) || r.RowsRemoved != int64(removed) || r.Committed != (added+removed > 0) {
		e.t.Fatalf("got %+v and %v, want %d rows added and %d removed by %.200q", r, err, added, removed, text)
	}
	e.text = text
}

func (e *editedTable) wantRows(want ...string) {
	e.t.Helper()
	other := *e
	other.checkOut(engine.CSV)
	got := strings.Split(strings.TrimSuffix(other.text, "\n"), "\n")[1:]
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		e.t.Fatalf("the table has %q, want %q", got, want)
	}
}

func TestSavesCountEqualRows(t *testing.T) {
	features := map[string]string{
		"delta.enableDeletionVectors": "true", "delta.enableChangeDataFeed": "true", "delta.enableRowTracking": "true", "delta.columnMapping.mode": "name",
	}
	for seed, def := range []engine.Definition{{}, {PartitionBy: []string{"p"}, Properties: features}} {
		dice := rand.New(rand.NewPCG(uint64(seed), 0))
		e := newEditedTable(t, "n int, p string", def, "n,p\n1,a\n1,a\n")
		held, others := map[string]int{"1,a": 2}, []string(nil)
		for range 12 {
			before, rows, added, removed := maps.Clone(held), []string{"1,a"}, 0, 0
			held = map[string]int{"1,a": 1}
			for range dice.IntN(8) {
				row := []string{"1,a", "1,b", "2,", ",a"}[dice.IntN(4)]
				held[row]++
				rows = append(rows, row)
			}
			for row, count := range held {
				added += max(count-before[row], 0)
			}
			for row, count := range before {
				removed += max(count-held[row], 0)
			}
			_, err := e.load("n,p\n1,b\n", engine.AppendOptions{})
			testkit.Must(t, err)
			others = append(others, "1,b")
			e.save("n,p\n"+strings.Join(rows, "\n")+"\n", added, removed)
			e.wantRows(append(rows, others...)...)
		}
	}
}

func TestSavesKeepIdentitiesAndComputeGeneratedColumns(t *testing.T) {
	e := newEditedTable(t, "id long generated always as identity, n int, twice int generated always as (n * 2), c char(3)", engine.Definition{}, "n,c\n1,a\n2,b\n")
	e.save(strings.Replace(e.text, "1,1,2", "1,5,2", 1)+",7,,c\n", 2, 1)
	e.wantRows(`1,5,10,a`, `2,2,4,b`, `3,7,14,c`)
	e.save(e.text, 0, 0)
	e.save(strings.NewReplacer("1,5,2", "1,6,2", ",7,,c\n", "").Replace(e.text), 1, 2)
	e.wantRows(`1,6,12,a`, `2,2,4,b`)
	for _, id := range []string{"2", "99"} {
		_, err := e.load(e.text+id+",8,,d\n", engine.AppendOptions{Save: e.copy})
		if _, refused := errors.AsType[*engine.RejectedError](err); !refused {
			t.Errorf("a new row with the identity %s gave %v", id, err)
		}
	}
}

func TestAnUntouchedCopyCommitsNothing(t *testing.T) {
	const rows = `{"s":"NA","f":0.1,"d":1e-320,"w":"12345678901234567890.123","b":"AAE=","m":{"k":[1,null]},"v":{"b":1.50,"a":[]},"day":"0001-01-01"}
{"s":"","f":"NaN","d":-0.0,"b":"","m":{},"v":"text"}
{"s":" =1+1\r\n\u0001_x0041_ ","v":1e300}
{"s":"s","n":9223372036854775807,"at":"2024-03-01T12:00:05.123456Z","clock":"1899-12-31T23:59:59.999999"}
{"n":-9007199254740993,"at":"0001-01-01T00:00:00Z","clock":"9999-12-31T23:59:59.999999"}
{"at":"2024-03-01T12:00:05.123Z","clock":"1900-02-28T00:00:00.001","day":"1900-03-01","d":"Infinity"}
{}
{"s":"-----"}
{"s":"Total"}
`
	for _, properties := range []map[string]string{nil, {
		"deltafs.view.header": "false", "deltafs.view.delimiter": ";", "deltafs.view.null": "NA", "deltafs.view.escapeFormulas": "true",
		"deltafs.csv.decimal": "comma", "deltafs.csv.footer": "1",
	}} {
		e := newEditedTable(t, "s string, f float, d double, w decimal(30,3), b binary, m map<string,array<int>>, v variant, day date, "+
			"n long, at timestamp, clock timestamp_ntz",
			engine.Definition{Properties: properties}, rows)
		e.save(e.text, 0, 0)
		e.checkOut(engine.XLSX)
		e.save(e.text, 0, 0)
	}
}
