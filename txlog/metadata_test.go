package txlog

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

// Databricks pipelines create a table first, and give it a schema later.
func TestATableWithoutASchemaIsEmptyUntilItHasFiles(t *testing.T) {
	store := txlogtest.NewStore()
	putCommit(store, 0, `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`, `{"metaData":{"id":"t"}}`)
	if columns := reopen(t, store).Schema(); len(columns) != 0 {
		t.Errorf("the columns are %s", columns)
	}
	putCommit(store, 1, "add a")
	_, err := New(store, nil, Options{}).Latest(t.Context())
	if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "no schema") {
		t.Errorf("got %v, want a damaged log with no schema", err)
	}
}

func TestCheckComparesSchemasByMeaning(t *testing.T) {
	for column, faults := range map[string]int{"id": 0, "other": 2} {
		store := txlogtest.NewStore()
		putCommit(store, 0, "start")
		respelt := strings.Replace(startLines, `\"name\":\"id\"`, `\"metadata\": {}, \"name\": \"`+column+`\"`, 1)
		putCheckpoint(store, 0, respelt)
		_, metadata, _ := strings.Cut(respelt, `"metaData"`)
		store.Put(logDir+"/"+checksumName(0), []byte(`{"metadata"`+metadata), time.Now())
		if got := must(New(store, nil, Options{}).Check(t.Context()))(t); len(got) != faults {
			t.Errorf("with the column %s, the faults are %v", column, got)
		}
	}
}
