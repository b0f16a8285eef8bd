package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// drawLayout returns the keys of a view of all the columns, whose patterns lose nothing.
func drawLayout(t *rapid.T, columns schema.Schema) (keys string, isFixed bool) {
	pick := func(key string, choices ...string) string {
		choice := rapid.SampledFrom(choices).Draw(t, key)
		if choice != "" {
			keys += key + " = " + choice + "\n"
		}
		return choice
	}
	keys = "columns = ['" + strings.Join(rapid.Permutation(columns.Names()).Draw(t, "order"), "', '") + "']\n"
	switch pick("format", "'fixed'", "'fixed'", "'csv'", "'tsv'", "'jsonl'", "'parquet'") {
	case "'jsonl'", "'parquet'":
		return keys, false
	case "'fixed'":
		isFixed, keys = true, keys+"widths = ["+strings.Repeat("400, ", len(columns))+"]\n"
		pick("sign", "", "'leading'", "'trailing'", "'overpunch'")
		pick("newline", "", "'crlf'", "'none'")
		pick("encoding", "'ibm037'", "", "'latin1'", "'ibm1047'")
	case "'csv'":
		pick("delimiter", "", "';'", "'|'")
		fallthrough
	default:
		pick("null", "", "'NULL'")
		pick("newline", "", "'crlf'")
		pick("escapeFormulas", "", "true")
		pick("encoding", "'ibm037'", "", "'latin1'", "'utf-16'")
	}
	pick("header", "", "true", "false")
	pick("dateFormat", "", "'yyyyMMdd'", "'d MMM yyyy'")
	pick("booleans", "", "['Y', 'N']", "['0', '1']")
	if pick("timestampFormat", "", "'dd/MM/yyyy HH.mm.ss.SSSSSS XXX'", "'yyyyMMddHHmmssSSSSSS'") != "'yyyyMMddHHmmssSSSSSS'" {
		pick("timezone", "", "'Europe/Paris'")
	}
	if slices.ContainsFunc(columns, func(f schema.Field) bool { return f.Type.Kind == schema.Float || f.Type.Kind == schema.Double }) {
		pick("decimal", "", "'comma'")
	} else {
		pick("decimal", "'implied'", "", "'comma'")
	}
	return keys, isFixed
}

// drawWritable draws a value that every encoding has and, if isFixed, that its padding does not hide.
func drawWritable(t *rapid.T, f schema.Field, isFixed bool) any {
	switch value := testkit.DrawValue(t, f).(type) {
	case string:
		text := strings.Map(func(r rune) rune { return r % 256 }, value)
		if isFixed {
			text = strings.NewReplacer("\n", "n", "\r", "r").Replace(text) + "."
		}
		return text
	case []byte:
		return append(value, 0)
	case float32, float64:
		if text := fmt.Sprint(value); isFixed && (text == "NaN" || strings.HasSuffix(text, "Inf")) {
			return drawWritable(t, f, isFixed)
		}
		return value
	default:
		return value
	}
}

func TestAViewLoadsBackAsItsOwnRows(t *testing.T) {
	t.Parallel()
	e, ctx, tables := newEnv(t), t.Context(), 0
	e.write("views.toml", "")
	e.mount("--views", "views.toml", "--refresh", "0")
	source, err := engine.OpenSource(ctx, e.src, engine.Options{CacheDir: t.TempDir()})
	must(t, err)
	defer source.Close()
	rapid.Check(t, func(t *rapid.T) {
		columns := testkit.DrawSchema(t, 0)
		keys, isFixed := drawLayout(t, columns)
		rows := make([][]any, rapid.IntRange(1, 6).Draw(t, "rows"))
		for i := range rows {
			for _, f := range columns {
				rows[i] = append(rows[i], drawWritable(t, f, isFixed))
			}
		}
		tables++
		name, written := fmt.Sprint("t", tables), testkit.Batch(t, columns, rows...)
		table, dir := source.Table(name), filepath.Join(e.mnt, name)
		_, err := table.Create(ctx, engine.Definition{Schema: columns})
		must(t, err)
		_, err = table.AppendBatches(ctx, func(yield func(*batch.Batch, error) bool) { yield(written, nil) })
		must(t, err)
		stored := func() (rows []string) {
			snap, err := table.Latest(ctx)
			must(t, err)
			for b, err := range snap.Scan(ctx, engine.ScanOptions{}) {
				must(t, err)
				rows = append(rows, testkit.Rows(b)...)
			}
			return slices.Sorted(slices.Values(rows))
		}
		want := slices.Sorted(slices.Values(slices.Repeat(stored(), 2)))

		e.write("views.toml", "[v]\nextension = 'out'\n"+keys)
		info, err := os.Stat(dir + "/views/v/latest.out")
		must(t, err)
		text, err := os.ReadFile(dir + "/views/v/latest.out")
		must(t, err)
		err = os.WriteFile(dir+"/incoming/as/v/again.out", text, 0o644)
		if got := stored(); err != nil || info.Size() != int64(len(text)) || !slices.Equal(got, want) {
			reason, _ := os.ReadFile(dir + "/rejected/again.out.error")
			t.Fatalf("%s\n%s%d bytes: %q\n%v %s\ngot  %q\nwant %q", columns, keys, info.Size(), text, err, reason, got, want)
		}
	})
}
