package write

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// foreign returns a table whose definition another engine has committed.
func foreign(t *testing.T, schemaString string, properties map[string]string) *fixture {
	t.Helper()
	f := vacant(t)
	_, err := f.Commit(t.Context(), nil, &txlog.Transaction{Metadata: &txlog.Metadata{SchemaString: schemaString, Configuration: properties}})
	must(t, err)
	return f
}

func TestWhatSparkRefusesIsRefused(t *testing.T) {
	const stats = "; delta.dataSkippingStatsColumns="
	for spec, want := range map[string]string{
		"a boolean" + stats + "a":                         "of type boolean",
		"a array<int>" + stats + "a":                      "of type array",
		"a int" + stats + "a,A":                           "twice",
		"s struct<a int>" + stats + "s.a,s":               `"s.a" twice`,
		"l array<struct<x int not null>>":                 `"l.element.x" cannot be NOT NULL`,
		"s struct<m map<struct<x int not null>, int>>":    `"s.m.key.x" cannot be NOT NULL`,
		"a int; delta.autoOptimize.autoCompact=auto":      "want true or false",
		"id long generated always as identity, `a b` int": `the name "a b"`,
		"a int; " + deltakey.ProtectedBefore + "=0":       "cannot be changed",
	} {
		parts := strings.Split(spec, "; ")
		wantError(t, definition.Create(t.Context(), vacant(t).Table, definitionOf(t, parts[0], parts[1:]...)), want)
	}
	create(t, "id long generated always as identity, n int").refuse(merge, text("a b\n1\n"), `the name "a b"`)
	create(t, "id long generated always as identity, `a b` array<map<int, int>>", "delta.columnMapping.mode=name")

	manifests := foreign(t, testkit.Schema(t, "a int").JSON(), map[string]string{deltakey.SymlinkManifest: "true"})
	_, err := definition.Alter(t.Context(), manifests.Table, definition.Alteration{Set: map[string]string{deltakey.DeletionVectors: "true"}})
	wantError(t, err, "cannot both be true")
}

func TestStatsColumnsAreStoredAsSparkParsesThem(t *testing.T) {
	f := create(t, "Id int, `x-y` int, größe int, s struct<ok boolean>", "delta.dataSkippingStatsColumns=id, x-y, größe, S.OK")
	wantEqual(t, "property", f.snap().Property(deltakey.StatsColumns), "Id,`x-y`,`größe`,s.ok")
}

func TestAnotherEnginesNotNullInAnArrayIsKept(t *testing.T) {
	f := foreign(t, testkit.Schema(t, "l array<struct<x int not null>>").JSON(), nil)
	f.refuse(plain, text(`{"l":[{"x":1},{"x":2}]}`+"\n{}\n"+`{"l":[{"x":null}]}`), `line 3, column "l.element.x"`)
	f.load(merge, text(`{"l":[null,{"x":1,"y":2}]}`))
	f.wantRows("[[null,[1,2]]]")
}

func TestAUserDefinedTypeStaysWhole(t *testing.T) {
	const point = `{"type":"udt","class":"x.Point","sqlType":{"type":"struct","fields":[{"name":"x","type":"long","nullable":false,"metadata":{}}]}}`
	f := foreign(t, `{"type":"struct","fields":[{"name":"p","type":`+point+`,"nullable":true,"metadata":{}}],"new":1}`, nil)
	f.alter(definition.Alteration{Set: map[string]string{deltakey.MappingMode: "name"}, AddColumns: testkit.Schema(t, "a int")})
	f.load(merge, text(`{"p":{"x":1},"b":2}`+"\n"+`{"p":null}`))
	f.refuse(merge, text(`{"p":{"x":1,"y":2}}`), "user-defined")
	f.wantRows("[[1],null,2] [null,null,null]")
	stored := f.snap().Metadata().SchemaString
	wantEqual(t, stored, strings.Contains(stored, point) && strings.HasSuffix(stored, `"new":1}`), true)
	wantEqual(t, "last id", f.snap().Property(deltakey.MaxColumnID), "3")
	wantEqual(t, "statistics of p", strings.Contains(f.adds()[0].Stats, `"p"`), false)
}

func TestTypesThatAreOnlyReadCannotBeAdded(t *testing.T) {
	for _, name := range []string{"interval day", "geometry(OGC:CRS84)"} {
		s, err := schema.Parse(`{"type":"struct","fields":[{"name":"b","type":"` + name + `"}]}`)
		must(t, err)
		_, err = definition.Alter(t.Context(), create(t, "a int").Table, definition.Alteration{AddColumns: s})
		wantEqual(t, name, errors.Is(err, errors.ErrUnsupported), true)
	}
}

func TestPartitionColumnsAreMaterialized(t *testing.T) {
	f := create(t, "p int, a int", "p", "delta.feature.materializePartitionColumns=supported")
	f.append("p,a\n7,1\n8,2\n")
	f.wantRows("[7,1] [8,2]")
	for i, add := range f.adds() {
		data, err := os.ReadFile(filepath.Join(f.URL, add.Path))
		must(t, err)
		stored, err := parquetio.Open(bytes.NewReader(data), int64(len(data)))
		must(t, err)
		columns, err := stored.Schema()
		must(t, err)
		wantEqual(t, "columns", columns.String(), "a integer, p integer")
		wantEqual(t, "statistics of p", strings.Contains(add.Stats, `"p"`), false)
		both := create(t, "p int, a int")
		both.load(plain, file("in.parquet", string(data)))
		both.wantRows([]string{"[7,1]", "[8,2]"}[i])
	}
}
