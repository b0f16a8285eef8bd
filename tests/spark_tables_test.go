package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestSparksTablesReadAndTakeAnAppend(t *testing.T) {
	t.Parallel()
	tables := testkit.Shared(t, "spark", "tables")
	entries, err := os.ReadDir(tables)
	must(t, err)
	e := newEnv(t)
	e.mount("--refresh", "0")
	padding := regexp.MustCompile(` +"`) // Spark pads a char when it reads it
	rows := func(jsonl string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(padding.ReplaceAllString(jsonl, `"`), func(r rune) bool { return r == '\n' }))
	}
	for _, entry := range slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !entry.IsDir() }) {
		name := entry.Name()
		t.Run(name, func(t *testing.T) {
			e := e.in(t)
			e.vars = append(e.vars, "t="+name)
			must(t, os.CopyFS(filepath.Join(e.src, name), os.DirFS(filepath.Join(tables, name))))
			wantRows := func(jsonl string) {
				t.Helper()
				if got := e.sh(`cat mnt/$t/latest.jsonl`); !slices.Equal(rows(got), rows(jsonl)) {
					t.Fatalf("got:\n%s\nwant:\n%s", got, jsonl)
				}
			}
			before := `{"id":1,"f":{"type":1,"size":null,"indices":null,"values":[1.0,2.0]}}`
			more := `{"id":2,"f":{"type":1,"size":null,"indices":null,"values":[0.5]}}` + "\n" + `{"id":3,"f":null}`
			if name != "vector" { // which has no file of expected rows
				expected, err := os.ReadFile(filepath.Join(tables, name+".expected.jsonl"))
				must(t, err)
				before, more = string(expected), string(expected)
			}
			wantRows(before)
			e.write("more.jsonl", more)
			switch name {
			case "interval":
				e.wantFailure(`deltafs append src/$t more.jsonl`, "interval year to month", "not written")
				e.wantFailure(`cp more.jsonl mnt/$t/incoming/`)
				wantRows(before)
				return
			case "generated_partition_la_zone":
				e.sh(`deltafs alter src/$t --set deltafs.timezone=America/Los_Angeles`)
				e.write("more.jsonl", `{"id":4,"ts":"2020-02-01T07:30:00Z"}`)
				more = `{"id":4,"ts":"2020-02-01T07:30:00.000000Z","day":"2020-01-31","h":23,"ym":"2020-01","k":11}`
			}
			e.sh(`cp more.jsonl mnt/$t/incoming/`)
			wantRows(before + "\n" + more)
			e.sh(`deltafs verify src/$t`)
		})
	}
}
