package write

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

const formulaInputs = "n int, größe int, s string, d date, ts timestamp, m map<string,int>, l array<struct<f int>>, "

func TestStoredFormulas(t *testing.T) {
	for column, want := range map[string]string{
		"string generated always as (n+1)":             "CAST(n+1 AS string)",
		"int generated always as (n / 2)":              "CAST(n / 2 AS int)",
		"long generated always as (n * 2 -- twice\n)":  "CAST(n * 2 AS bigint)",
		"date generated always as (cast(ts as date))":  "cast(ts as date)",
		"int generated always as (größe + l[0].f)":     "`größe` + l[0].f",
		"int generated always as (element_at(m, 'k'))": "element_at(m, 'k')",
		"date generated always as (d + 1)":             "d + 1",
		"char(9) generated always as (n::text)":        "CAST(n AS string)",
		"string default 'it''s'":                       `'it\'s'`,
		"long default 0":                               "0",
		"date default null":                            "null",
		"date default '2020-01-31'":                    "CAST('2020-01-31' AS date)",
		"date default current_timestamp()":             "CAST(current_timestamp() AS date)",
	} {
		f := create(t, formulaInputs+"g "+column)
		g := f.snap().Schema()[7]
		got, ok := g.Text(deltakey.Generated)
		if !ok {
			got, _ = g.Text(deltakey.Default)
		}
		wantEqual(t, column, got, want)
		f.append("n\n3\n")
	}
}

func TestWhatSparkRefusesInAGeneratedColumn(t *testing.T) {
	for text, cause := range map[string]string{
		"current_date": "clock", "now()": "clock", "unix_timestamp()": "clock", "current_timestamp()": "current_timestamp",
		"split_part(s, '.', 1)": "split_part", "nullif(n, 1)": "nullif", "s ilike 'a'": "ilike", "s like any ('a', 'b')": "LIKE",
		"n between 1 and 2": "BETWEEN", "ts + interval 1 day": "interval", "d - d > interval 1 day": "interval",
		"m['k']": "element_at", "m.k": "element_at", "size(l.f)": "array", "extract(second from ts)": "part of a time",
	} {
		f := vacant(t)
		err := definition.Create(t.Context(), f.Table, definitionOf(t, formulaInputs+"g string generated always as ("+text+")"))
		wantError(t, err, `column "g"`, cause, "not allowed there by Spark")
	}
}

func TestStoredConditions(t *testing.T) {
	def := definitionOf(t, formulaInputs+"x int", "delta.constraints.a=größe > 0")
	def.Schema[0] = def.Schema[0].With(deltakey.Invariants, `{"expression":{"expression":"cast(n as text) = '1'"}}`)
	f := createFrom(t, def)
	f.alter(definition.Alteration{AddConstraints: map[string]string{"b": "s = 'it''s'"}})
	invariant, _ := f.snap().Schema()[0].Text(deltakey.Invariants)
	wantEqual(t, "invariant", invariant, `{"expression":{"expression":"cast(n as string) = '1'"}}`)
	wantEqual(t, "a", f.snap().Property("delta.constraints.a"), "`größe` > 0")
	wantEqual(t, "b", f.snap().Property("delta.constraints.b"), `s = concat('it', chr(39), 's')`)
	f.append("n,größe,s\n1,1,it's\n")
	f.refuse(plain, text("n,größe,s\n1,1,its\n"), "CHECK constraint b")

	_, err := definition.Alter(t.Context(), f.Table, definition.Alteration{AddConstraints: map[string]string{"c": "m.k is null"}})
	wantError(t, err, "write ['k']")
}

func TestTheTimeZoneServesEveryRule(t *testing.T) {
	f := create(t, "ts timestamp, since timestamp default '2020-01-01 00:00'", "deltafs.timezone=Asia/Tokyo", "delta.constraints.early=hour(ts) < 9")
	f.append("ts\n2020-01-01T23:00:00Z\n")
	f.refuse(plain, text("ts\n2020-01-01T01:00:00Z\n"), "early")
	f.wantRows("[2020-01-01T23:00:00Z,2019-12-31T15:00:00Z]")
	_, err := definition.Alter(t.Context(), f.Table, definition.Alteration{Set: map[string]string{deltakey.TimeZone: "Asia/Tokio"}})
	wantError(t, err, "unknown time zone")
}

func TestLengthsInAStructAreDeclaredWhereSparkLooks(t *testing.T) {
	f := create(t, "s struct<a char(2), n long, b varchar(3)>")
	declared, _ := f.snap().Schema()[0].Text(deltakey.SizedType)
	wantEqual(t, "declared type", declared, "struct<`a`:char(2),`n`:long,`b`:varchar(3)>")

	f = create(t, "s struct<a char(2)>, n int, g int generated always as (n)")
	_, found := f.snap().Schema()[0].Text(deltakey.SizedType)
	wantEqual(t, "declared beside a generated column", found, false)
	f.refuse(plain, text(`{"s":{"a":"abc"}}`), "char(2)")
}

// redefine commits a definition as another writer would, without any check.
func (f *fixture) redefine(ddl string, properties map[string]string) {
	metadata := f.snap().Metadata().Clone()
	metadata.SchemaString, metadata.Configuration = testkit.Schema(f.t, ddl).JSON(), properties
	tabletest.Commit(f.t, f.Table, &txlog.Transaction{Metadata: metadata})
}

func TestMendSQL(t *testing.T) {
	const ddl = "größe int, n int, s string default 'a''b', half int generated always as (n / 2), fine int generated always as (n  + 1)"
	f := create(t, ddl, "delta.constraints.c=true")
	wantEqual(t, "faults in a new table", len(definition.UnportableSQL(f.snap())), 0)
	f.redefine(ddl, map[string]string{
		"delta.constraints.a": "größe > 0", "delta.constraints.b": "cast(n as text) <> ''", "delta.constraints.c": "s <> 'it''s'",
		"delta.constraints.spark": `s <> 'it' 's' and s <> '' and s <> '\'' and n :: string <> ""`, "note": "größe",
	})
	mended, err := definition.MendSQL(t.Context(), f.Table)
	must(t, err)
	wantEqual(t, "mended", strings.Join(mended, "; "),
		"CHECK constraint a (größe > 0); CHECK constraint b (cast(n as text) <> ''); CHECK constraint c (s <> 'it''s'); "+
			"the expression of column s ('a''b'); the expression of column half (n / 2)")
	half, _ := f.snap().Schema()[3].Text(deltakey.Generated)
	wantEqual(t, "half", half, "CAST(n / 2 AS int)")
	wantEqual(t, "c", f.snap().Property("delta.constraints.c"), `s <> concat('it', chr(39), 's')`)
	wantEqual(t, "faults left", len(definition.UnportableSQL(f.snap())), 0)
}

func TestAStoredDoubledQuoteIsRefusedUntilRepaired(t *testing.T) {
	const columns = "s string, g string generated always as (concat(s, %s))"
	for _, c := range []struct{ writerMeant, stored, rows string }{
		{`'it\'s'`, `'it''s'`, `["a","ait's"] [null,null] ["b","bit's"]`},
		{`'its'`, `'it''s'`, `["a","aits"] [null,null] ["b","bits"]`},
		{`'x'`, `"x"""`, `["a","ax"] [null,null] ["b","bx"]`},
	} {
		f := create(t, fmt.Sprintf(columns, c.writerMeant))
		f.append("s\na\n")
		f.redefine(fmt.Sprintf(columns, c.stored), nil)
		f.append(`{"s":null}`) // both readings give null
		f.refuse(plain, text("s\nb\n"), "doubled quote", "verify --repair")
		_, err := definition.MendSQL(t.Context(), f.Table)
		must(t, err)
		f.append("s\nb\n")
		f.wantRows(c.rows)
	}

	f := create(t, "n int, s string default 'x'")
	f.redefine("n int, s string default 'it''s'", nil)
	f.append("n,s\n1,a\n")
	f.refuse(plain, text("n\n2\n"), "doubled quote")
	_, err := definition.MendSQL(t.Context(), f.Table)
	must(t, err)
	f.append("n\n2\n")
	f.wantRows(`[1,"a"] [2,"it's"]`)
}

func TestAnExpressionWithoutItsFeatureGeneratesNothing(t *testing.T) {
	f := create(t, "a int, b int")
	log := filepath.Join(f.URL, deltakey.LogDir, "00000000000000000001.json")
	leaked := fmt.Sprintf(`{"metaData":{"id":%q,"format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[],"configuration":{}}}`,
		f.snap().Metadata().ID, testkit.Schema(t, "a int, b int generated always as (a + 1)").JSON())
	must(t, os.WriteFile(log, []byte(leaked+"\n"), 0o600))
	f.append("a,b\n1,5\n")
	f.alter(definition.Alteration{Set: map[string]string{"note": "x"}})
	f.append("a\n2\n")
	f.wantRows("[1,5] [2,null]")
	wantEqual(t, "writer version", f.snap().Protocol().MinWriterVersion, 2)
}
