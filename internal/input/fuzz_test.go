package input

import (
	"errors"
	"slices"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/testkit"
)

// loadsOrIsRefused checks that any bytes give whole batches or a rejection, and nothing else.
func loadsOrIsRefused(t *testing.T, src Source) {
	check := func(err error) {
		if _, ok := errors.AsType[*refusal.Error](err); err != nil && !ok {
			t.Fatal(err)
		}
	}
	table := testkit.Schema(t, "a int, b string, c decimal(9,2), d date, t timestamp, f float, "+
		"s struct<a int, b array<date>>, m map<int, string>, v variant")
	_, report, err := readRows(t, src, table, nil)
	if check(err); err == nil && report.Rows > 0 && !HasRows(src, table, nil) {
		t.Fatalf("%d rows were not announced", report.Rows)
	}
	for _, existing := range []int{0, len(table)} {
		fields, err := Infer(t.Context(), []Source{src}, table[:existing], nil)
		if check(err); err == nil {
			_, _, err = readRows(t, src, fields, nil)
			check(err)
		}
	}
}

func addCases(f *testing.F, paths ...string) {
	for _, path := range paths {
		for _, c := range loadCases(f, path) {
			f.Add(c.data)
		}
	}
}

func FuzzCSV(f *testing.F) {
	addCases(f, "testdata/layout.txt", "testdata/values.txt", "testdata/inference.txt", "testdata/structure.txt")
	f.Fuzz(func(t *testing.T, data []byte) { loadsOrIsRefused(t, sourceOf("f.csv", data)) })
}

func FuzzJSON(f *testing.F) {
	addCases(f, "testdata/json.txt", "testdata/inference.txt", "testdata/structure.txt")
	f.Fuzz(func(t *testing.T, data []byte) { loadsOrIsRefused(t, sourceOf("f.json", data)) })
}

// FuzzXLSX varies the parts, since a change to the archive would only fail its checksum.
func FuzzXLSX(f *testing.F) {
	f.Add(sampleSheet, sampleStrings, sampleStyles)
	f.Fuzz(func(t *testing.T, sheet, shared, styles string) {
		loadsOrIsRefused(t, archive(t, map[string]string{"xl/sheet.xml": sheet, "xl/strings.xml": shared, "xl/styles.xml": styles}))
	})
}

func FuzzStrictScannersAgreeWithTheConverter(f *testing.F) {
	for _, seed := range []string{
		"", "0", "-0", "12345678", "123456789", "1234567.8", "12345678.", "1.2.3", ".5", "-128", "1.234", "999999.99", "123456789012345678", "0.000000000001", "TRUE", "falsE", " x", "2024-02-29",
		"2024-02-29 23:59:59", "0001-01-01T00:00:00.5Z", "2024-01-31 10:00:00.000758-05:30", "2024-01-31T10:00:00+18",
	} {
		f.Add([]byte(seed))
	}
	fields := testkit.Schema(f, "a byte, b long, c float, d double, e decimal(8,2), f decimal(38,20), g boolean, "+
		"h date, i timestamp, j timestamp_ntz, k string")
	settings := &codec.Settings{Decimal: '.'}
	f.Fuzz(func(t *testing.T, text []byte) {
		text = slices.Clip(text)
		roomy := append(text, "1.3456789"...)[:len(text)]
		digits, scale, negative, ok := scanNumber(text)
		if d, s, n, byWords := scanNumber(roomy); ok != byWords || ok && (d != digits || s != scale || n != negative) {
			t.Fatalf("%q is %d at scale %d by bytes, and %d at scale %d by words", text, digits, scale, d, s)
		}
		for _, field := range fields {
			fast, slow := batch.New(fields[fields.Index(field.Name):][:1]), batch.NewColumn(field.Type)
			s := &columnCells{data: roomy, cells: []codec.Cell{{End: uint32(len(text))}}, starts: []int32{0}}
			if fast.Len = fastPathFor(field.Type, settings, trustAll)(fast.Columns[0], s); fast.Len == 0 {
				continue
			}
			var reader cellReader
			reader.settings = settings
			fault := reader.cell(slow, &boundColumn{target: newTarget(field, "")}, text, codec.Bare)
			if fault != nil || !slices.Equal(testkit.Rows(fast), testkit.Rows(&batch.Batch{Columns: []*batch.Column{slow}, Len: 1})) {
				t.Fatalf("%q as %s: %v quickly, but slowly %+v, %v", text, field.Type, fast.Row(0), slow, fault)
			}
		}
	})
}
