package rowview

import (
	"bytes"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func TestSelectionsDoNotShareCachedBytes(t *testing.T) {
	dir := t.TempDir()
	tbl := tabletest.Open(t, dir)
	metadata := &txlog.Metadata{SchemaString: fakeColumns.JSON()}
	file := func(text string) []*txlog.Add {
		return []*txlog.Add{tabletest.WriteFile(t, dir, text, testkit.Batch(t, fakeColumns, []any{1, text}, []any{2, text + text}))}
	}
	first := must(tbl.Log.Commit(t.Context(), nil, &txlog.Transaction{Metadata: metadata, Adds: file("a")}))
	second := must(tbl.Log.Commit(t.Context(), first, &txlog.Transaction{Adds: file("b")}))
	old, rows := must(Rows(tbl, first, "csv")), must(Rows(tbl, second, "csv"))
	changes, text := must(Changes(t.Context(), tbl, 0, 1, "csv")), []string{"text"}
	for _, c := range []struct {
		spec  Spec
		query scan.Query
		want  string
	}{
		{rows, scan.Query{Columns: text}, "text a aa b bb "},
		{rows, scan.Query{Columns: text, Where: "n = 1"}, "text a b "},
		{rows, scan.Query{Columns: text, Where: "n = 2"}, "text aa bb "},
		{rows, scan.Query{Columns: []string{"n", "n"}, Where: "n = 2"}, "n,n 2,2 2,2 "},
		{old, scan.Query{Columns: text, Limit: 3}, "text a aa "},
		{rows, scan.Query{Columns: text, Limit: 3}, "text a aa b "},
		{changes, scan.Query{Columns: text, Where: "_commit_version = 1"}, "text b bb "},
		{changes, scan.Query{Columns: text, Limit: 3}, "text a aa b "},
	} {
		c.spec.Query = c.query
		var streamed bytes.Buffer
		must(0, c.spec.Write(t.Context(), &streamed))
		want := strings.ReplaceAll(c.want, " ", "\n")
		if got := string(sizeAndRead(t, c.spec.File())); got != want || streamed.String() != want {
			t.Errorf("%+v: the file is %q and the stream %q, want %q", c.query, got, &streamed, want)
		}
	}
}
