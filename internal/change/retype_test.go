package change

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/write"
)

const (
	withNames    = "delta.columnMapping.mode=name"
	withWidening = "delta.enableTypeWidening=true"
)

// alteration reads changes such as "type a=int", "rename a=b" and "drop a".
func alteration(steps ...string) definition.Alteration {
	a := definition.Alteration{Set: map[string]string{}, RenameColumns: map[string]string{}, SetTypes: map[string]string{}, AddConstraints: map[string]string{}}
	for _, step := range steps {
		verb, rest, _ := strings.Cut(step, " ")
		switch key, value, _ := strings.Cut(rest, "="); verb {
		case "drop":
			a.DropColumns = append(a.DropColumns, rest)
		case "uncheck":
			a.DropConstraints = append(a.DropConstraints, rest)
		default:
			map[string]map[string]string{"set": a.Set, "rename": a.RenameColumns, "type": a.SetTypes, "check": a.AddConstraints}[verb][key] = value
		}
	}
	return a
}

func (f *fixture) change(steps ...string) (commit.Result, error) {
	return Alter(f.t.Context(), f.Table, alteration(steps...))
}

func TestANewTypeKeepsAValueOrRefusesIt(t *testing.T) {
	// Each case is the two types, a value in JSON, and the row that it becomes or else a part of the refusal.
	for _, text := range []string{
		`string|double|"1.50"|1.5`, `string|long|"NA"|null`, `string|long|""|null`, `string|long|"007"|!leading zeros`,
		`string|long|"1.5"|!digits`, `string|double|"1,5"|!deltafs.csv.decimal`, `string|double|"0.12345678901234567891"|!digits`,
		`string|long|"x"|!not a value`, `string not null|long|"NA"|!NOT NULL`, `string|boolean|"yes"|true`,
		`string|date|"2020-02-29"|2020-02-29T00:00:00Z`, `string|date|"01/02/2020"|!dateFormat`, `string|date|"2020-02-29T10:00:00"|!date`,
		`long|double|9007199254740992|9.007199254740992e+15`, `long|double|9007199254740993|!digits`, `long|double|9223372036854775807|!digits`,
		`int|float|16777217|!digits`, `long|byte|128|!range`, `long|string|-5|-5`, `long|boolean|2|!not a value`, `boolean|int|true|1`,
		`double|long|1152921504606846976|1152921504606846976`, `double|long|2.0|2`, `double|long|2.5|!digits`, `double|long|"NaN"|!not a value`,
		`double|float|0.1|!digits`, `double|float|0.5|0.5`, `decimal(5,2)|long|1.25|!digits`, `decimal(5,2)|double|1.10|1.1`, `double|boolean|1.0|true`,
		`timestamp|date|"2020-01-01T00:00:01Z"|!time of day`, `date|timestamp|"1960-01-01"|1960-01-01T00:00:00Z`,
		`binary|string|"/w=="|!UTF-8`, `string|varchar(2)|"abc"|!do not fit`, `string|varchar(3)|"abc"|abc`, `long|date|1|!cannot become`,
	} {
		t.Run(text, func(t *testing.T) {
			c := strings.Split(text, "|")
			f := newTable(t, "v "+c[0])
			f.append(`{"v":` + c[2] + `}`)
			if refusal, refused := strings.CutPrefix(c[3], "!"); refused {
				f.refused(refusal)(f.change("type v=" + c[1]))
				return
			}
			want(t, "result", f.ok(f.change("type v="+c[1])), "rows +0 -0, files +1 -1")
			f.wantRows(c[3])
			want(t, "again", f.ok(f.change("type v="+c[1])), "nothing")
		})
	}
}

func TestIntegersSurviveAnyChainOfTypes(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 0))
	f, rows := newTable(t, "v long", withWidening), ""
	for range 50 {
		rows += fmt.Sprint(" ", random.IntN(1<<16)-1<<15)
	}
	f.append("v" + rows)
	types := []string{"short", "int", "long", "float", "double", "decimal(12,2)", "decimal(30,5)", "string"}
	for range 25 {
		f.ok(f.change("type v=" + types[random.IntN(len(types))]))
	}
	f.ok(f.change("type v=long"))
	f.wantRows(rows)
}

func TestARewriteKeepsRowIDsAndDeletions(t *testing.T) {
	for _, mapping := range []string{"none", "name", "id"} {
		f := newTable(t, "id int, p string, s struct<a string, l array<string>>", "p", withVectors, withFeed, withTracking, deltakey.MappingMode+"="+mapping)
		f.append(`{"id":1,"p":"1","s":{"a":"NA","l":["1","N/A"]}} {"id":2,"p":"1","s":{"a":"bad"}} {"id":3,"p":"NA"}`)
		f.refused(`line 2, column "s.a", value "bad"`)(f.change("type s.a=int"))
		f.ok(f.delete("id = 2"))
		ids := func() string {
			return sorted(f.read(f.adds(), scan.Options{Columns: f.snap().Schema()[:1], RowIDs: true}))
		}
		before := ids()
		f.refused("CHECK constraint k")(f.change("type p=long", "check k=p > 0"))
		result, err := f.change("type s.a=int", "type s.l.element=double", "type p=long")
		want(t, "result", f.ok(result, err), "rows +0 -0, files +2 -2")
		want(t, "note", result.Notes[1], "texts that stand for no value, such as NA, became null (3 of them)")
		f.wantRows("1,1,[null,[1,null]] 3,null,null")
		want(t, "row ids", ids(), before)
	}
}

func TestARewriteTakesInRowsThatComeMeanwhile(t *testing.T) {
	for row, rows := range map[string]string{"v 2": "1 2", "v x": ""} {
		f := newTable(t, "v string")
		f.append("v 1")
		a := alteration("type v=long")
		a.Progress = meanwhile(func() { open(t, f.URL).append(row) })
		if _, err := Alter(t.Context(), f.Table, a); (err != nil) != (rows == "") {
			t.Fatalf("%s: got error %v", row, err)
		} else if err == nil {
			f.wantRows(rows)
		}
		f.wantNoOrphans()
	}
}

func TestWideningRewritesNothing(t *testing.T) {
	f := newTable(t, "n int default 4, x float, m map<int,array<short>>")
	f.append(`{"n":1,"x":0.1,"m":{"1":[2]}}`)
	want(t, "result", f.ok(f.change("set "+withWidening, "type n=long", "type x=double", "type m.value.element=int", "check k=x > 0.1")), "rows +0 -0, files +0 -0")
	want(t, "result", f.ok(f.change("type n=decimal(22,1)")), "rows +0 -0, files +0 -0")
	s := f.snap().Schema()
	want(t, "record", string(s[0].Metadata[deltakey.TypeChanges]), `[{"fromType":"integer","toType":"long"},{"fromType":"long","toType":"decimal(22,1)"}]`)
	want(t, "record", string(s[2].Metadata[deltakey.TypeChanges]), `[{"fromType":"short","toType":"integer","fieldPath":"value.element"}]`)
	f.append("x 5")
	want(t, "a value beyond the old bound", f.ok(f.delete("x > 0.1 and x < 1")), "rows +0 -1, files +0 -1")
	want(t, "by default", f.ok(f.delete("n = 4")), "rows +0 -1, files +0 -1")
}

func TestRenameAndDrop(t *testing.T) {
	f := newTable(t, "a int, b int, p string, s struct<x varchar(1), y int, z varchar(2)>", "p", deltakey.StatsColumns+"=a,s.x,s.z")
	f.append(`{"a":1,"b":2,"p":"q","s":{"x":"x","y":3,"z":"zz"}}`)
	f.refused("--set " + withNames)(f.change("rename a=c"))
	steps := []string{"set " + withNames, "rename a=b", "rename b=a", "rename p=the part", "drop s.x", "rename s.z=s.w"}
	f.refused("CHECK constraint k")(f.change(append(steps, "check k=a = 1")...))
	f.ok(f.change(append(steps, "check k=a = 2 and `the part` = 'q' and s.w = 'zz'")...))
	want(t, "schema", strings.Join(f.snap().Schema().Names(), ","), "b,a,the part,s")
	want(t, "statistics", f.snap().Property(deltakey.StatsColumns), "b,s.w")
	f.wantRows("1,2,q,[3,zz]")
	f.refused("varchar(2)")(write.Append(t.Context(), f.Table, files(`{"s":{"w":"abc"}}`), write.AppendOptions{}))

	f.ok(f.change("uncheck k", "drop b", "type s.y=string", "rename s=t"))
	again := alteration()
	again.AddColumns = newTable(t, "b int").snap().Schema()
	f.ok(Alter(t.Context(), f.Table, again))
	f.wantRows("2,q,[3,zz],null")
}

func TestColumnChangesThatAreRefused(t *testing.T) {
	f := newTable(t, "a int, g int generated always as (a + 1), p int, i long generated always as identity, s struct<x int, y int>, "+
		"m map<string,int>, d string default 'x', o struct<x int>", "p", withNames, deltakey.ConstraintPrefix+"k=s.x > 0", deltakey.StatsColumns+"=d")
	for step, refusal := range map[string]string{
		"drop a": "generated column", "rename a=b": "generated column", "type a=long": "generated column", "type g=long": "generated",
		"type i=string": "generated", "drop p": "partitioned", "drop s.x": "constraint k", "rename s=t": "constraint k", "rename p=A": "one name",
		"rename p=": "empty", "drop nothing": "not among", "drop p.x": "no fields", "rename m.key=k": "fixed part", "type m.key=int": "keys",
		"type s=int": "s.x", "type p=number": "number", "type p=int not null": "p", "type d=int": "DEFAULT", "type d=binary": "", "drop o.x": "field",
	} {
		f.refused(refusal)(f.change(step))
	}
	f.refused("same change")(f.change("drop o", "rename o.x=y"))
	f.ok(f.change("drop a", "drop g", "rename s.y=z", "drop d"))
	want(t, "statistics", f.snap().Property(deltakey.StatsColumns), "")

	f = newTable(t, "v varchar(1)", deltakey.AppendOnly+"=true")
	f.append("v 1")
	want(t, "a longer varchar", f.ok(f.change("type v=varchar(2)")), "rows +0 -0, files +0 -0")
	f.append("v 22")
	f.refused("append-only")(f.change("type v=long"))
}
