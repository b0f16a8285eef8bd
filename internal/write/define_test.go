package write

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestNewTablesGetTheLowestProtocol(t *testing.T) {
	for spec, want := range map[string]string{
		"a int not null":                              "{1 2 [] []}",
		"a int; delta.appendOnly=true":                "{1 2 [] []}",
		"a int; delta.constraints.c=a > 0":            "{1 3 [] []}",
		"a int; delta.enableChangeDataFeed=TRUE":      "{1 4 [] []}",
		"a int, b int generated always as (a)":        "{1 4 [] []}",
		"a int; delta.columnMapping.mode=name":        "{2 5 [] []}",
		"a timestamp_ntz":                             "{3 7 [timestampNtz] [appendOnly invariants timestampNtz]}",
		"a int; delta.enableDeletionVectors=false":    "{1 2 [] []}",
		"a int; delta.enableRowTracking=true":         "{1 7 [] [appendOnly domainMetadata invariants rowTracking]}",
		"a int; delta.feature.V2CHECKPOINT=supported": "{3 7 [v2Checkpoint] [appendOnly invariants v2Checkpoint]}",
		"a int; delta.enableInCommitTimestamps=true":  "{1 7 [] [appendOnly inCommitTimestamp invariants]}",
		"a int default 1; delta.minWriterVersion=2":   "{1 7 [] [allowColumnDefaults appendOnly invariants]}",
	} {
		parts := strings.Split(spec, "; ")
		snap := create(t, parts[0], parts[1:]...).snap()
		if got := fmt.Sprint(*snap.Protocol()); got != want {
			t.Errorf("%s: protocol %s, want %s", spec, got, want)
		}
		for key := range snap.Metadata().Configuration {
			wantEqual(t, "stored "+key, key == deltakey.MinReaderVersion || key == deltakey.MinWriterVersion || strings.HasPrefix(key, deltakey.FeaturePrefix), false)
		}
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"a int; b":                  `cannot partition by "b"`,
		"a int; a":                  "every column",
		"a int, b int, c int; a; A": "twice",
		"a int, b array<int>; b":    "array<integer>",
		"a int, b long generated always as identity; b":                        "identity",
		"a int generated always as identity":                                   "must be long",
		"a long generated always as identity (increment by 0)":                 "not 0",
		"a long default 1 generated always as identity":                        "both",
		"a int generated always as (nope)":                                     "nope",
		"a int, b int generated always as (a), c int generated always as (b)":  "generated too",
		"a int, b int default a":                                               "cannot be evaluated",
		"a int default 'x'":                                                    "DEFAULT 'x'",
		"a varchar(1) default 'xy'":                                            "do not fit",
		"s struct<a int default 1>":                                            "nested",
		"_Change_Type int; delta.enableChangeDataFeed=true":                    "_Change_Type",
		"a int; delta.constraints.c=a + 1":                                     "boolean",
		"a int; delta.constraints.a b=a > 1":                                   "letters, digits",
		"a int; delta.apendOnly=true":                                          "did you mean delta.appendOnly?",
		"a int; delta.somethingElse=1":                                         "reserved",
		"a int; delta.appendOnly=yes":                                          "want true or false",
		"a int; delta.checkpointInterval=0":                                    "from 1",
		"a int; delta.logRetentionDuration=soon":                               "soon",
		"a int; delta.targetFileSize=99999999999t":                             "128mb",
		"a int; delta.parquet.compression.codec=gzip":                          "snappy or zstd",
		"a int; delta.columnMapping.maxColumnId=7":                             "cannot be changed",
		"a int, p int; p; delta.dataSkippingStatsColumns=a,p":                  `no column "p"`,
		"a int; delta.enableIcebergCompatV2=true":                              "unsupported",
		"a int; delta.feature.catalogManaged=supported":                        "catalogManaged",
		"a int; delta.enableRowTracking=true; delta.rowTrackingSuspended=true": "both",
		"a int; deltafs.view.newline=cr":                                       "lf or crlf",
		"a int; deltafs.csv.timezone=Nowhere/Land":                             "Nowhere",
	} {
		parts := strings.Split(spec, "; ")
		f := vacant(t)
		wantError(t, definition.Create(t.Context(), f.Table, definitionOf(t, parts[0], parts[1:]...)), want)
		_, err := f.Log.Latest(t.Context())
		wantEqual(t, "no table", errors.Is(err, txlog.ErrNoTable), true)
	}
}

func TestSchemasBuiltInCodeAreChecked(t *testing.T) {
	long := schema.Type{Kind: schema.Long}
	for want, s := range map[string]schema.Schema{
		"at least one":  nil,
		"needs a name":  {{Name: "\xff", Type: long}},
		"have one name": {{Name: "s", Type: schema.StructOf(schema.Field{Name: "a", Type: long}, schema.Field{Name: "A", Type: long})}},
		"with 0 fields": {{Name: "l", Type: schema.Type{Kind: schema.Array}}},
		"decimal(50,2)": {{Name: "d", Type: schema.DecimalOf(50, 2)}},
	} {
		wantError(t, definition.Create(t.Context(), vacant(t).Table, definition.Table{Schema: s}), want)
	}
}

func TestCreateRefusesAnExistingTable(t *testing.T) {
	err := definition.Create(t.Context(), create(t, "a int").Table, definitionOf(t, "b int"))
	wantEqual(t, "exists", errors.Is(err, fs.ErrExist), true)
}

func TestPropertiesAreStoredAsOtherEnginesReadThem(t *testing.T) {
	f := create(t, "a int", "DELTA.APPENDONLY=True", "delta.targetFileSize=1 MiB", "delta.logRetentionDuration=2 Days", "Owner=Me")
	create(t, "a int", "deltafs.csv.trim=false", "deltafs.csv.emptyRows=keep", "deltafs.csv.sheet=Two", "deltafs.view.null=NA")
	wantEqual(t, "properties", commit.Parameter(f.snap().Metadata().Configuration),
		`{"Owner":"Me","delta.appendOnly":"true","delta.logRetentionDuration":"interval 2 days","delta.targetFileSize":"1048576"}`)
	same := definition.Alteration{Set: map[string]string{"delta.appendOnly": "true"}, Unset: []string{"never.set"}}
	wantEqual(t, "a change that changes nothing", f.alter(same).Committed, false)
	f.alter(definition.Alteration{Unset: []string{"delta.appendonly", "Owner", deltakey.TargetFileSize}})
	wantEqual(t, "properties left", len(f.snap().Metadata().Configuration), 1)
}

func TestAlterKeepsAnotherEnginesSchemaText(t *testing.T) {
	f := create(t, "a int")
	metadata := f.snap().Metadata().Clone()
	metadata.SchemaString = strings.ReplaceAll(metadata.SchemaString, ",", ", ")
	tabletest.Commit(t, f.Table, &txlog.Transaction{Metadata: metadata})
	wantEqual(t, "an empty change commits", f.alter(definition.Alteration{}).Committed, false)
	f.alter(definition.Alteration{Set: map[string]string{"owner": "me"}})
	wantEqual(t, "schema", f.snap().Metadata().SchemaString, metadata.SchemaString)
}

func TestBadAlterationsAreRefused(t *testing.T) {
	f := create(t, "a int, _commit_version int", "delta.columnMapping.mode=name", "delta.constraints.c=a > 0")
	f.append("a\n1\n5\n")
	set := func(key, value string) definition.Alteration {
		return definition.Alteration{Set: map[string]string{key: value}}
	}
	add := func(ddl string) definition.Alteration {
		return definition.Alteration{AddColumns: definitionOf(t, ddl).Schema}
	}
	for want, change := range map[string]definition.Alteration{
		"from name to id":           set(deltakey.MappingMode, "id"),
		"from name to none":         {Unset: []string{deltakey.MappingMode}},
		"cannot be changed":         {Unset: []string{deltakey.MaxColumnID}},
		"never lowered":             {Unset: []string{"delta.feature.columnMapping"}},
		"did you mean":              {Unset: []string{"delta.appendOny"}},
		"_commit_version":           set(deltakey.ChangeFeed, "true"),
		`has a column "A" already`:  add("A long"),
		"cannot be NOT NULL":        add("b int not null"),
		"cannot have a default":     add("b int default 1"),
		`no constraint "d"`:         {DropConstraints: []string{"d"}},
		"exists already":            {AddConstraints: map[string]string{"C": "a > -1"}},
		`line 2, column "a", value`: set("delta.constraints.small", "a < 5"),
		"(b > 0) is null":           {AddColumns: add("b int").AddColumns, AddConstraints: map[string]string{"d": "b > 0"}},
		"(1 = 2) is false":          {AddConstraints: map[string]string{"never": "1 = 2"}},
	} {
		_, err := definition.Alter(t.Context(), f.Table, change)
		wantError(t, err, want)
	}
	wantEqual(t, "version", f.snap().Version(), 1)
	_, err := definition.Alter(t.Context(), create(t, "a int").Table, set(deltakey.MappingMode, "id"))
	wantError(t, err, "from none to id")
}

func TestAlterReplacesAConstraintAndAddsAColumn(t *testing.T) {
	f := create(t, "p int, a int", "p", "delta.constraints.c=a > 0")
	f.append("p,a\n1,1\n2,5\n")
	f.alter(definition.Alteration{
		DropConstraints: []string{"c"},
		AddConstraints:  map[string]string{"c": "p > 0 and a < 9 and b is null"},
		AddColumns:      definitionOf(t, "b string").Schema,
	})
	f.append("p,a\n1,-1\n")
	f.refuse(plain, text("p,a\n1,9\n"), "a < 9")
	f.wantRows("[1,1,null] [2,5,null] [1,-1,null]")
}

func TestSwitchingOnColumnMappingKeepsOldFilesReadable(t *testing.T) {
	f := create(t, "p int, s struct<a int>", "p")
	f.append(`{"p":1,"s":{"a":2}}`)
	f.alter(definition.Alteration{Set: map[string]string{deltakey.MappingMode: "name"}, AddColumns: definitionOf(t, "b int").Schema})
	f.append(`{"p":3,"s":{"a":4},"b":5}`)
	f.wantRows("[1,[2],null] [3,[4],5]")
	wantEqual(t, "last id", f.snap().Property(deltakey.MaxColumnID), "4")
	wantEqual(t, "new name", strings.HasPrefix(f.snap().Schema()[2].PhysicalName(), "col-"), true)
}

func TestSwitchingOnRowTrackingNumbersExistingFiles(t *testing.T) {
	f := create(t, "n int")
	f.append("n\n1\n2\n")
	bare := *f.adds()[0]
	bare.Stats, bare.DataChange = "", false
	tabletest.Commit(t, f.Table, &txlog.Transaction{Adds: []*txlog.Add{&bare}})
	f.append("n\n3\n")
	f.alter(definition.Alteration{Set: map[string]string{deltakey.RowTracking: "true"}})
	f.append("n\n4\n")
	f.wantRows("[1] [2] [3] [4]")
	var ids []int64
	for _, add := range f.adds() {
		ids = append(ids, *add.BaseRowID, *add.DefaultRowCommitVersion)
	}
	wantEqual(t, "ids and versions", fmt.Sprint(ids), "[0 4 2 4 3 5]")
	wantEqual(t, "tags", string(f.lastCommit().Info.Extra["tags"]), `{"delta.rowTracking.preserved":"true"}`)
	_, err := definition.Alter(t.Context(), f.Table, definition.Alteration{AddColumns: definitionOf(t, "`"+f.snap().Property(deltakey.RowIDColumn)+"` int").Schema})
	wantError(t, err, "row tracking reserves")
}
