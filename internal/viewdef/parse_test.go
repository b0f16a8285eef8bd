package viewdef

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

var mistakes = map[string]string{
	"[a]\nformat = fixed":                       `line 2: text needs quotes, as in format = "fixed"`,
	"[a]\r\ndelimiter = ; # x\r\n":              `line 2: text needs quotes, as in delimiter = ";"`,
	"[a]\ndateFormat = 'YYYYMMDD'":              "want a pattern such as yyyyMMdd",
	"[a]\ndateFormat = '%d.%y'":                 "want a pattern such as yyyyMMdd",
	"[a]\ndateFormat = 'yyyyMMDD'":              "the day of the month is dd",
	"[a]\ntimestampFormat = 'yyyyMMdd HH:MM'":   "the minute is mm",
	"[a]\ntimestampFormat = 'yyyymmdd HHmm'":    "the month is MM",
	"[a]\ntimestampFormat = 'HH:mm:SS'":         "the second is ss",
	"[a]\ntimestampFormat = 'yyyyMMdd hh:mm'":   "write HH",
	"[a]\nencoding = 'ebcdic'":                  "ibm037",
	"[a]\n[b]\n\n[a]":                           "line 4: ",
	"[a]\nheader = true\nheader = false":        "line 3: ",
	"format = 'csv'":                            "line 1: format: want a view",
	"\n[[a]]":                                   "line 2: a: want a view",
	"['a/b']":                                   "line 1: a/b: want up to 60",
	"[a]\n[b]\n# note\ndelimeter = ';'":         "line 4: b.delimeter: there is no such key; did you mean delimiter?",
	"\nb.format = 'xml'":                        "line 2: b.format: want one of csv",
	"\nb = {format = 'xml'}":                    "line 2: b.format: want one of csv",
	"[a]\n[a.b]":                                "line 2: a.b: there is no such key",
	"[a]\nencoding = 'klingon'":                 "line 2: a.encoding: unknown encoding",
	"[a]\nnull = 'a;'\ndelimiter = ';'":         "line 2: a.null: ",
	"[a]\nwhere = 'id >'":                       "line 2: a.where: expression",
	"[a]\nwhere = 'day = current_date'":         "depends on the current time",
	"[a]\ncolumns = ['now() as t']":             "depends on the current time",
	"[a]\ncolumns = [\n'id',\n'uper(n) as n']":  `line 2: a.columns: expression "uper(n)": unknown function`,
	"[a]\ncolumns = ['id', 'n as ID']":          "occurs twice",
	"[a]\ncolumns = 'id'":                       "want a list",
	"[a]\ndateFormat = 'dd/mm/yyyy'":            "mm is the minute",
	"[a]\ntimezone = 'Mars'":                    "line 2: a.timezone: want a zone",
	"[a]\nbooleans = ['Y', 'Y']":                "two different words",
	"[a]\ntables = ['[']":                       "line 2: a.tables",
	"[a]\nnewline = 'none'":                     "want lf or crlf",
	"[a]\nwidths = [1]":                         "line 2: a.widths: it has no meaning in the format csv",
	"[a]\ndecimal = 'comma'\nformat = 'jsonl'":  "line 2: a.decimal: it has no meaning in the format jsonl",
	"[a]\nformat = 'fixed'\nsign = 'leading'":   "line 2: a.format: it needs columns and widths",
	fixedStart + "widths = [1]":                 "line 4: a.widths: it has 1 entries, and columns has 2",
	fixedStart + "widths = [1, 0]":              "widths of 1 or more",
	fixedWhole + "encoding = 'utf-16le'":        "a space is one byte",
	fixedWhole + "unsigned = ['c']":             `line 5: a.unsigned: the view has no column "c"`,
	fixedWhole + "types = ['int', 'money']":     "line 5: a.types",
	"[a]\n#" + strings.Repeat(" ", maxFileSize): "longer than the limit",
	"x = " + strings.Repeat("[", 100_000):       "line 1: ",
}

const (
	fixedStart = "[a]\nformat = 'fixed'\ncolumns = ['a', 'b']\n"
	fixedWhole = fixedStart + "widths = [1, 2]\n"
)

func TestAMistakeNamesItsLine(t *testing.T) {
	for text, want := range mistakes {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %.200v, want %q", text, err, want)
		}
	}
}

func TestUnusualPatternsAreNoMistakes(t *testing.T) {
	for _, pattern := range []string{"yyDDD", "yyyy-MM-dd DDD", "dd MMM yy hh:mm a", "HH:mm dd.MM.yyyy", "dd HH:mm", "HH:mm dd MMM", "yyyyMMddHH", "mm:ss.SS"} {
		if _, err := Parse([]byte("[a]\ntimestampFormat = '" + pattern + "'")); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestWhichTablesShowAView(t *testing.T) {
	table := testkit.Schema(t, "id long, `net pay` int, tags array<int>")
	for keys, want := range map[string]bool{
		"":                                    true,
		"columns = ['ID', 'net pay', '1']":    true,
		"columns = ['`net pay` * 2 as x']":    true,
		"where = 'exists(tags, x -> x > id)'": true,
		"where = 'id between 1 and 2 and id in (1) and case when id is null then tags[0] else -1 end = cast(id as int)'": true,
		"columns = ['id', 'gross pay']":       false,
		"columns = ['upper(name) as id']":     false,
		"where = 'age > 1'":                   false,
		"tables = ['hr/*']\ncolumns = ['no']": true,
		"tables = ['*', 'sales/*']":           false,
	} {
		views, err := Parse([]byte("[v]\n" + keys))
		testkit.Must(t, err)
		if got := views["v"].Shows("hr/staff", table); got != want {
			t.Errorf("%s: got %t", keys, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add(text[:min(len(text), 200)])
	}
	table := testkit.Schema(f, "a int, b string")
	f.Fuzz(func(t *testing.T, text string) {
		views, _ := Parse([]byte(text))
		for _, v := range views {
			if out, err := v.Bind(table); err == nil && len(out.Schema) != len(v.Fields(table)) {
				t.Errorf("it writes %s, and reads other fields", out.Schema)
			}
		}
	})
}
