package engine_test

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine"
)

func TestASavePassesOverBlankRowsHoweverTheyAreWritten(t *testing.T) {
	for columns, rows := range map[string]string{
		"id int, name string":          `{"id":1,"name":"a"}` + "\n{}\n" + `{"id":2,"name":"b"}`,
		"id int not null, name string": `{"id":1,"name":"a"}` + "\n" + `{"id":2,"name":"b"}`,
	} {
		e := newEditedTable(t, columns, engine.Definition{}, rows)
		e.save("id,name\r\n1,x\r\n,\r\n2,b\r\n", 1, 1) // as by Python's csv module
		e.save("id,name\n1,x\n,\n,\n", 0, 1)           // a row that was cleared in a spreadsheet
		for _, text := range []string{"id,name\n,\n,\n", "id,name\r\n,\r\n"} {
			if _, err := e.load(text, engine.AppendOptions{Save: e.copy}); err == nil || !strings.Contains(err.Error(), "no rows") {
				t.Errorf("%s: saving %q gave %v", columns, text, err)
			}
		}
	}
}
