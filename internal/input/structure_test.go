package input

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/testkit"
)

// repeatRow numbers a row from 0, as often as fills several blocks.
func repeatRow(format string, size int) (text string, rows int) {
	var b strings.Builder
	for ; b.Len() < size; rows++ {
		fmt.Fprintf(&b, format, rows)
	}
	return b.String(), rows
}

func TestStructureFarFromTheStart(t *testing.T) {
	const filler = "a value that makes the row long enough for a file of few rows"
	commas, count := repeatRow("%d,"+filler+"\n", 2*blockBytes)
	tabs := strings.ReplaceAll(commas, ",", "\t")
	manyTabs, _ := repeatRow("%d\t"+filler+"\n", quotingBytes+2*blockBytes)
	objects, objectCount := repeatRow("{\"a\":%d,\"b\":[\n{\"c\":\""+filler+"\"},\n{\"c\":null}\n]}\n", 2*blockBytes)
	for name, c := range map[string]struct {
		data, footer, want string
		rows               int
	}{
		"backslash":         {data: "a,b\n" + commas + `1,"x\"y"`, want: `[1,"x\"y"]`, rows: count + 1},
		"leading quote":     {data: "a\tb\n" + tabs + "1\t\"x\" y\n", want: `[1,"\"x\" y"]`, rows: count + 1},
		"joined lines":      {data: "a\tb\n" + manyTabs + "1\t\"x\n2\ty\"\n", want: "ambiguous quote"},
		"footer":            {data: "a,b\n" + commas + "Source: x,\n", want: "deltafs.csv.footer to 1"},
		"skipped footer":    {data: "a,b\n" + commas + "Source: x,\n", footer: "1", want: "schema: a long", rows: count},
		"index":             {data: ",b\n" + commas, want: "schema: b string", rows: count},
		"index with a gap":  {data: ",b\n" + commas + "7,x\n", want: "schema: column1 long", rows: count + 1},
		"late unnamed cell": {data: "a,b,\n" + strings.ReplaceAll(commas, "\n", ",\n") + "7,x,y\n", want: `[7,"x","y"]`, rows: count + 1},
		"objects":           {data: objects, want: "schema: a long", rows: objectCount},
	} {
		properties := map[string]string{}
		if c.footer != "" {
			properties["deltafs.csv.footer"] = c.footer
		}
		got := describe(t, sourceOf("f", []byte(c.data)), nil, false, properties)
		if rows := strings.Count(got, "\n["); !strings.Contains(got, c.want) || rows != c.rows {
			t.Errorf("%s: got %d rows, want %d and %q in\n%.300s", name, rows, c.rows, c.want, got)
		}
	}
}

func TestJSONLoadsHoweverItsLinesBreak(t *testing.T) {
	fields := testkit.Schema(t, "a double, b array<struct<c string>>")
	tokens := strings.Fields(`{ "a" : NaN , "b" : [ { "c" : "}{" } , { } ] }`)
	rapid.Check(t, func(t2 *rapid.T) {
		var text strings.Builder
		count := rapid.IntRange(1, 4).Draw(t2, "objects")
		for range count {
			for _, token := range tokens {
				text.WriteString(token + rapid.SampledFrom([]string{"", "", "", " ", "\n", "\r\n", "\n\n "}).Draw(t2, "space"))
			}
			text.WriteString("\n")
		}
		want := strings.Repeat(`["NaN",[{"c":"}{"},{"c":null}]]`+"\n", count)
		if got := describe(t, sourceOf("f", []byte(text.String())), fields, false, nil); got != want {
			t2.Fatalf("%q gave\n%s", text.String(), got)
		}
	})
}

func TestOpenDocumentIsToldToBeSavedAsXLSX(t *testing.T) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range []string{"mimetype", "content.xml"} {
		_, err := archive.Create(name)
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	want := "refused: f.ods: the file is an OpenDocument file, such as .ods; save it as .xlsx or CSV\n"
	if got := describe(t, sourceOf("f.ods", data.Bytes()), nil, false, nil); got != want {
		t.Error(got)
	}
}

func TestLinesOfALogHaveNoFooter(t *testing.T) {
	for _, properties := range []map[string]string{nil, {"deltafs.csv.footer": "1"}} {
		src := sourceOf("f", []byte("a,b\nx,1\nNote: y,\n"))
		src.Data = LogLines{src.Data}
		if got := describe(t, src, testkit.Schema(t, "a string, b int"), false, properties); got != "[\"x\",1]\n[\"Note: y\",null]\n" {
			t.Errorf("with %v, got\n%s", properties, got)
		}
	}
}
