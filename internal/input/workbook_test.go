package input

import (
	"archive/zip"
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	sampleStrings = `<sst><si><t>a</t></si><si><r><t>b</t></r><rPh><t>guide</t></rPh></si>` +
		`<si><r><rPr><b/></rPr><t>x_x000D_</t></r><r><!-- <t>no</t> --><t a='>' xml:space="preserve"> &amp;&#x20;<![CDATA[_x005F_]]>x0041&#95;</t></r></si></sst>`
	sampleStyles = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-409]d\-mmm\-yy;@"/></numFmts>` +
		`<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>`
	sampleSheet = `<x:worksheet><x:sheetData><x:row><x:c t="s"><x:v>0</x:v></x:c><x:c t="s"><x:v>1</x:v></x:c>` +
		`<x:c t="inlineStr"><x:is><x:t>d</x:t></x:is></x:c></x:row>` +
		`<x:row r="3"><x:c r="A3"><x:f>1+1</x:f><x:v>2</x:v></x:c><x:c t="s"><x:v>2</x:v></x:c><x:c s="1"><x:v>45322</x:v></x:c></x:row>` +
		`</x:sheetData></x:worksheet>`
)

// archive makes a workbook of the sample parts, of which some may be replaced.
func archive(t testing.TB, replaced map[string]string) Source {
	parts := map[string]string{
		"xl/workbook.xml": `<workbook><sheets><sheet name="One" r:id="1"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="1" Type="x/worksheet" Target="/xl/sheet.xml"/>` +
			`<Relationship Id="2" Type="x/styles" Target="styles.xml"/><Relationship Id="3" Type="x/sharedStrings" Target="strings.xml"/></Relationships>`,
		"xl/sheet.xml": sampleSheet, "xl/strings.xml": sampleStrings, "xl/styles.xml": sampleStyles,
	}
	maps.Copy(parts, replaced)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, text := range parts {
		part, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = part.Write([]byte(text))
		}
		testkit.Must(t, err)
	}
	w.Close()
	return sourceOf("f.xlsx", out.Bytes())
}

func TestRichTextEscapesPrefixesAndSavedResults(t *testing.T) {
	const want = "schema: a long, b string, d date\n[2,\"x\\r & _x0041_\",\"2024-01-31\"]\n"
	if got := describe(t, archive(t, nil), nil, false, nil); got != want {
		t.Error(got)
	}
}

func TestDamagedWorkbooksAreRefused(t *testing.T) {
	sheet := func(old, replacement string) map[string]string {
		return map[string]string{"xl/sheet.xml": strings.Replace(sampleSheet, old, replacement, 1)}
	}
	for want, parts := range map[string]map[string]string{
		"cut short":            sheet("</x:sheetData></x:worksheet>", ""),
		"out of order":         sheet(`r="3"`, `r="1"`),
		"16384 columns":        sheet(`r="A3"`, `r="ZZZZZZZZZZZZZZZ3"`),
		"does not exist":       sheet("<x:v>1<", "<x:v>9<"),
		"in place of a number": sheet("45322", "NaN"),
		"but 60 is not one":    sheet("45322", "60"),
		"unknown entity":       sheet(">d<", ">&nbsp;<"),
		"not valid UTF-8":      sheet(">d<", ">\xff<"),
		"limit of 1 MiB":       sheet("1+1", strings.Repeat("1", 2<<20)),
		"decompresses to more": {
			"xl/strings.xml": strings.Replace(sampleStrings, "x_x000D_", strings.Repeat("x", 500_000), 1),
			"xl/sheet.xml":   strings.Replace(sampleSheet, "</x:sheetData>", strings.Repeat(`<row><c/><c t="s"><v>2</v></c></row>`, 600)+"</x:sheetData>", 1),
		},
		"not an XLSX workbook": {"xl/workbook.xml": ""},
	} {
		opts := Options{Schema: testkit.Schema(t, "a int, b string, d date")}
		_, err := Read(t.Context(), archive(t, parts), opts, func(*Chunk) error { return nil })
		requireRefusal(t, err, want)
	}
}

const workbooksScript = `
import datetime as dt, os, sys
from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904
os.chdir(sys.argv[1])
def book(*sheets):
    b = Workbook()
    b.remove(b.active)
    for name, rows in sheets:
        sheet = b.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return b
typed = [["id", "sum", "day", "at", "ok", "clock", "zip", "code"],
         [1, 0.1 + 0.2, dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 10, 0, 1, 250000), True, dt.time(9, 30), 501, "12"]]
b = book(("Data", typed))
b.active["G2"].number_format = "00000"
b.save("typed.xlsx")
b.epoch = CALENDAR_MAC_1904
b.save("1904.xlsx")
data, notes = [["a", "b"], [1, " x "], [], [2]], [["Exported on Monday"], ["by cron"]]
b = book(("Notes", notes), ("Data", [["Report"], []] + [[None] + row for row in data]), ("Old", data), ("Empty", []))
b["Old"].sheet_state = "hidden"
b.save("untidy.xlsx")
book(("May", data), ("June", data[:2])).save("two.xlsx")
book(("Data", [["a", "b"], ["=1+1", "#DIV/0!"], [45322, "x"]])).save("broken.xlsx")
b = book(("Data", [["a", "b"], [1, "x"], [2]]))
b.active.merge_cells("B2:B3")
b.save("merged.xlsx")
book(("Data", [["a", "b"], [3, "x"], ["1 200", "y"]])).save("mixed.xlsx")
book(("Data", data[:1])).save("header.xlsx")
`

func TestWorkbooksFromAnotherWriter(t *testing.T) {
	dir := t.TempDir()
	testkit.Python(t, workbooksScript, dir)
	const typed = `"2024-01-31","2024-01-31T10:00:01.250000",true,"09:30:00","00501","12"]`
	const untidy = "skipped line 1: Report\nskipped sheet \"Notes\"\nskipped sheet \"Old\"\n[1,\"x\"]\n[2,null]\n"
	for _, c := range []struct{ file, table, sheet, want string }{
		{"typed", "", "", "schema: id long, sum double, day date, at timestamp_ntz, ok boolean, clock string, zip string, code string"},
		{"typed", "id int, sum decimal(5,2), day date, at timestamp_ntz, ok boolean, clock string, zip string, code string", "", "[1,0.30," + typed},
		{"1904", "", "", typed},
		{"untidy", "", "", untidy},
		{"untidy", "a int, b string", "", untidy},
		{"two", "a int, b string", "", `sheets ["May" "June"] could hold the rows`},
		{"two", "a int, b string", "june", "[1,\"x\"]\n"},
		{"two", "", "July", `no sheet "July"`},
		{"broken", "a int, b string", "", `line 2, column "a": the formula has no saved result`},
		{"broken", "a int, b string", "", `line 2, column "b": the cell holds the error #DIV/0!`},
		{"broken", "a date, b string", "", "not formatted as a date"},
		{"merged", "", "", "B2:B3 are merged"},
		{"mixed", "", "", `[1200,"y"]`},
		{"header", "", "", "no rows yet"},
	} {
		data, err := os.ReadFile(filepath.Join(dir, c.file+".xlsx"))
		testkit.Must(t, err)
		var fields schema.Schema
		if c.table != "" {
			fields = testkit.Schema(t, c.table)
		}
		if got := describe(t, sourceOf("f", data), fields, false, map[string]string{"deltafs.csv.sheet": c.sheet}); !strings.Contains(got, c.want) {
			t.Errorf("%s into %q: no %q in:\n%s", c.file, c.table, c.want, got)
		}
	}
}
