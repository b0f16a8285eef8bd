package txlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestRequiredProtocolIsTheLowest(t *testing.T) {
	for _, test := range []struct {
		current                 *Protocol
		columns, property, want string
	}{
		{want: `1 2`},
		{property: "delta.constraints.c=id > 0", want: `1 3`},
		{property: "delta.enableChangeDataFeed=TRUE", want: `1 4`},
		{property: "delta.columnMapping.mode=name", want: `2 5`},
		{columns: "id bigint generated always as identity", want: `1 6`},
		{property: "delta.enableRowTracking=true", want: `1 7 ["appendOnly","domainMetadata","invariants","rowTracking"]`},
		{columns: "s struct<a:array<timestamp_ntz>>", want: `3 7 ["timestampNtz"] ["appendOnly","invariants","timestampNtz"]`},
		{current: newProtocol(1, 7, nil), columns: "s struct<t struct<a int not null>>", want: `1 7 ["invariants"]`},
		{current: newProtocol(1, 7, nil), columns: "m map<int, int>", want: `1 7 []`},
		{
			current: newProtocol(1, 7, nil), property: "delta.enableVariantShredding=true",
			want: `3 7 ["variantShredding","variantType"] ["variantShredding","variantType"]`,
		},
		{property: "delta.minReaderVersion=3", want: `3 7 [] ["appendOnly","invariants"]`},
		{current: &Protocol{MinReaderVersion: 1, MinWriterVersion: 4}, want: `1 4`},
		{
			current: &Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{}}, property: "delta.columnMapping.mode=id",
			want: `2 7 ["columnMapping"]`,
		},
		{
			current: &Protocol{MinReaderVersion: 2, MinWriterVersion: 5}, property: "delta.checkpointPolicy=v2",
			want: `3 7 ["columnMapping","v2Checkpoint"] ["appendOnly","changeDataFeed","checkConstraints","columnMapping","generatedColumns","invariants","v2Checkpoint"]`,
		},
		{
			current: newProtocol(3, 7, []string{"variantType-preview"}), columns: "v variant",
			want: `3 7 ["variantType-preview"] ["variantType-preview"]`,
		},
		{property: "delta.enableIcebergCompatV2=true", want: `writer feature "icebergCompatV2" is not supported`},
		{property: "delta.feature.teleport=supported", want: `writer feature "teleport" is not supported`},
		{property: "delta.minWriterVersion=8", want: `writer version 8 is not supported`},
	} {
		key, value, _ := strings.Cut(test.property, "=")
		metadata := &Metadata{SchemaString: testSchema, Configuration: map[string]string{key: value}}
		if test.columns != "" {
			metadata.SchemaString = must(schema.ParseDDL(test.columns))(t).JSON()
		}
		p, err := RequiredProtocol(test.current, metadata)
		got := strings.Trim(regexp.MustCompile(`,?"\w+":`).ReplaceAllString(string(must(json.Marshal(p))(t)), " "), "{ }")
		if errors.Is(err, errors.ErrUnsupported) {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s %s: got %s (%v), want %s", test.columns, test.property, got, err, test.want)
		}
	}
}

func TestMappingModeCountsOnlyWithItsFeature(t *testing.T) {
	metadata := &Metadata{SchemaString: testSchema, Configuration: map[string]string{deltakey.MappingMode: "name"}}
	for reader, want := range map[int]schema.Mapping{1: schema.MapNone, 2: schema.MapByName} {
		if got := must(define(&Protocol{MinReaderVersion: reader, MinWriterVersion: 5}, metadata, false))(t).mapping; got != want {
			t.Errorf("reader version %d: mapping %v", reader, got)
		}
	}
}

func TestDocsListTheFeatureTable(t *testing.T) {
	word := map[bool]string{true: "yes", false: "no"}
	var want []string
	for _, f := range Features() {
		want = append(want, fmt.Sprintf("| `%s` | %s | %s |", f.Name, word[f.Read], word[f.Write]))
	}
	page := string(must(os.ReadFile("../docs/protocol.md"))(t))
	if got := regexp.MustCompile("(?m)^\\| `\\S+` \\| (yes|no) \\| (yes|no) \\|").FindAllString(page, -1); !slices.Equal(got, want) {
		t.Errorf("docs/protocol.md lists:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
