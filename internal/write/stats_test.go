package write

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

// boundsOf returns the minimum and maximum of the column v in a file's statistics, as JSON.
func boundsOf(t *testing.T, add *txlog.Add) string {
	var stats struct{ MinValues, MaxValues map[string]json.RawMessage }
	must(t, json.Unmarshal([]byte(add.Stats), &stats))
	return string(stats.MinValues["v"]) + " to " + string(stats.MaxValues["v"])
}

func TestBoundsNeverHideARow(t *testing.T) {
	a31, top := strings.Repeat("a", 31), strings.Repeat("\U0010FFFF", 32)
	for _, c := range []struct{ kind, values, want string }{
		{"timestamp", "2020-01-01T00:00:00.000758Z", `"2020-01-01T00:00:00.000Z" to "2020-01-01T00:00:00.001Z"`},
		{"timestamp", "1969-12-31T23:59:59.999758Z", `"1969-12-31T23:59:59.999Z" to "1970-01-01T00:00:00.000Z"`},
		{"timestamp_ntz", "0001-01-01T00:00:00\n9999-12-31T23:59:59.999999", `"0001-01-01T00:00:00.000" to `},
		{"date", "0001-01-01\n9999-12-31", `"0001-01-01" to "9999-12-31"`},
		{"string", a31 + "😀", `"` + a31 + `😀" to "` + a31 + `😀"`},
		{"string", a31 + "😀z", `"` + a31 + `😀" to "` + a31 + `😁"`},
		{"string", a31 + "b😀", `"` + a31 + `b" to "` + a31 + `c"`},
		{"string", top + "a", `"` + top + `" to `},
		{"double", "1.5\nNaN", " to "},
		{"double", "1.5\n-Infinity", " to "},
		{"double", "0", "0.0 to 0.0"},
		{"double", "-0.0", "-0.0 to -0.0"},
		{"double", "1\n0\n-0.0", "-0.0 to 1.0"},
		{"float", "-1\n-0.0\n0", "-1.0 to 0.0"},
		{"float", "0.1", "0.10000000149011612 to 0.10000000149011612"},
		{"decimal(18,0)", "999999999999999999", "999999999999999999 to 999999999999999999"},
		{"decimal(38,20)", "-0.00000000000000000001\n1", "-0.00000000000000000001 to 1.00000000000000000000"},
		{"long", "9007199254740993", "9007199254740993 to 9007199254740993"},
		{"boolean", "true\nfalse", "false to true"},
		{"binary", "AAEC", " to "},
	} {
		f := create(t, "v "+c.kind)
		f.append("v\n" + c.values + "\n")
		wantEqual(t, c.kind+" "+c.values, boundsOf(t, f.adds()[0]), c.want)
	}
}

func TestWhichColumnsGetStatistics(t *testing.T) {
	const ddl = "p int, l array<int>, s struct<a int, `b.c` int>, z int"
	for _, c := range []struct{ setting, clustering, want string }{
		{"owner=me", "", `"s":{"a":0,"b.c":1},"z":1`},
		{deltakey.IndexedColumns + "=2", "", `"s":{"a":0}`},
		{deltakey.IndexedColumns + "=0", "", ""},
		{deltakey.IndexedColumns + "=-1", "", `"s":{"a":0,"b.c":1},"z":1`},
		{deltakey.StatsColumns + "=Z, s.`b.c`", "", `"s":{"b.c":1},"z":1`},
		{deltakey.StatsColumns + "=s", "", `"s":{"a":0,"b.c":1}`},
		{deltakey.IndexedColumns + "=0", `[["s","a"]]`, `"s":{"a":0}`},
		{deltakey.IndexedColumns + "=0", `["z"]`, `"z":1`},
	} {
		f := create(t, ddl, "p", c.setting, "delta.feature.domainMetadata=supported")
		if c.clustering != "" {
			domain := &txlog.DomainMetadata{Domain: deltakey.ClusteringDomain, Configuration: `{"clusteringColumns":` + c.clustering + "}"}
			tabletest.Commit(t, f.Table, &txlog.Transaction{Domains: []*txlog.DomainMetadata{domain}})
		}
		f.append(`{"p":1,"l":[1],"s":{"a":2}}`)
		_, nulls, _ := strings.Cut(f.adds()[0].Stats, `"nullCount":{`)
		wantEqual(t, c.setting, strings.TrimSuffix(nulls, "}}"), c.want)
	}
}

func TestTheLogUsesPhysicalNames(t *testing.T) {
	f := create(t, "p int, v int", "p", deltakey.MappingMode+"=name")
	f.append("p,v\n1,2\n")
	add, s := f.adds()[0], f.snap().Schema()
	wantEqual(t, "partition", add.PartitionValues[s[0].PhysicalName()], "1")
	wantEqual(t, "statistics", strings.ReplaceAll(add.Stats, s[1].PhysicalName(), "V"),
		`{"numRecords":1,"minValues":{"V":2},"maxValues":{"V":2},"nullCount":{"V":0}}`)
}
