package input

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

var update = flag.Bool("update", false, "rewrite the expected output of the cases in testdata")

func sourceOf(name string, data []byte) Source {
	return Source{Name: name, Data: bytes.NewReader(data), Size: int64(len(data))}
}

// readRows returns each row as a JSON array, with - for a column that the file lacks.
func readRows(t testing.TB, src Source, fields schema.Schema, properties map[string]string) (rows []string, report Report, err error) {
	return readRowsWith(t, src, Options{Schema: fields, Properties: properties})
}

func readRowsWith(t testing.TB, src Source, opts Options) (rows []string, report Report, err error) {
	report, err = Read(t.Context(), src, opts, func(c *Chunk) (err error) {
		for row := range c.Batch.Len {
			line := []byte("[")
			for i, column := range c.Batch.Columns {
				if i > 0 {
					line = append(line, ',')
				}
				if column == nil || c.Missing != nil && len(c.Missing[i]) > 0 && c.Missing[i][row] {
					line = append(line, '-')
				} else if column.Len != c.Batch.Len {
					return fmt.Errorf("column %d has %d values in a batch of %d", i, column.Len, c.Batch.Len)
				} else if line, err = jsonl.AppendValue(line, column, row); err != nil {
					return err
				}
			}
			rows = append(rows, string(line)+"]")
		}
		return nil
	})
	return rows, report, err
}

// describe loads a file and tells the outcome. It infers a schema if there is none, or if merge is set.
func describe(t testing.TB, src Source, fields schema.Schema, merge bool, properties map[string]string) string {
	var lines []string
	var err error
	var cache Cache
	defer cache.Close()
	src.Data = cache.Wrap(src.Data)
	if !HasRows(src, fields, properties) {
		return "no rows yet\n"
	}
	if fields == nil || merge {
		if fields, err = Infer(t.Context(), []Source{src}, fields, properties); err != nil {
			return "refused: " + err.Error() + "\n"
		}
		lines = append(lines, "schema: "+fields.String())
	}
	var notes Notes
	rows, report, err := readRowsWith(t, src, Options{Schema: fields, Properties: properties, Notes: &notes})
	if err != nil {
		return "refused: " + err.Error() + "\n"
	}
	for _, skipped := range report.SkippedLines {
		lines = append(lines, "skipped "+skipped)
	}
	for _, note := range notes.notes {
		if !slices.Contains(lines, note.text) {
			lines = append(lines, "note: "+note.text)
		}
	}
	return strings.Join(append(lines, rows...), "\n") + "\n"
}

// textCase is one case of a file in testdata:
//
//	=== what it shows
//	table: a int, b string    optional; "merge:" in its place adds new columns
//	set: decimal=comma        a deltafs.csv.* property, or a whole name
//	name: f.tsv               the file's name, if it matters
//	| a,b                     the file, in which <0d> is a byte and <EOF> an end without LF
//	the expected output
type textCase struct {
	title, name, table string
	merge              bool
	properties         map[string]string
	data               []byte
	head, want         string
}

var byteEscape = regexp.MustCompile(`<[0-9a-f]{2}>`)

func parseCase(text string) textCase {
	title, body, _ := strings.Cut(text, "\n")
	c := textCase{title: title, name: "f", properties: map[string]string{}, head: "=== " + title + "\n"}
	for line := range strings.Lines(body) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch key {
		case "table:", "merge:":
			c.table, c.merge = value, key == "merge:"
		case "name:":
			c.name = value
		case "set:":
			name, setting, _ := strings.Cut(value, "=")
			if !strings.Contains(name, ".") {
				name = codec.SettingsPrefix + name
			}
			c.properties[name] = setting
		case "|":
			c.data = append(c.data, value+"\n"...)
		default:
			c.want += strings.TrimPrefix(line, "\n")
			continue
		}
		c.head += line
	}
	c.data = byteEscape.ReplaceAllFunc(bytes.TrimSuffix(c.data, []byte("<EOF>\n")), func(escape []byte) []byte {
		n, _ := strconv.ParseUint(string(escape[1:3]), 16, 8)
		return []byte{byte(n)}
	})
	return c
}

func loadCases(t testing.TB, path string) (cases []textCase) {
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	for _, part := range strings.Split(string(text), "=== ")[1:] {
		cases = append(cases, parseCase(part))
	}
	return cases
}

func TestTextCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		var rewritten []string
		for _, c := range loadCases(t, path) {
			var fields schema.Schema
			if c.table != "" {
				fields = testkit.Schema(t, c.table)
			}
			got := describe(t, sourceOf(c.name, c.data), fields, c.merge, c.properties)
			if rewritten = append(rewritten, c.head+got); got != c.want && !*update {
				t.Errorf("%s: %s\ngot:\n%swant:\n%s", path, c.title, got, c.want)
			}
		}
		if *update {
			testkit.Must(t, os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644))
		}
	}
}
