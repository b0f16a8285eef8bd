package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Create a table, open it, append rows from memory, and scan some of them.
func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	columns, err := schema.ParseDDL("number int, name string")
	check(err)
	_, err = engine.Create(ctx, dir, engine.Definition{Schema: columns}, engine.Options{})
	check(err)

	table, err := engine.Open(ctx, dir, engine.Options{})
	check(err)

	rows := batch.New(columns)
	check(rows.AppendRow(9, "Lacazette"))
	check(rows.AppendRow(14, "Aubameyang"))
	check(rows.AppendRow(17, "Iwobi"))
	_, err = table.AppendBatches(ctx, func(yield func(*batch.Batch, error) bool) { yield(rows, nil) })
	check(err)

	snapshot, err := table.Latest(ctx)
	check(err)
	for b, err := range snapshot.Scan(ctx, engine.ScanOptions{Columns: []string{"name"}, Where: "number > 10"}) {
		check(err)
		for i := range b.Len {
			fmt.Println(b.Row(i)...)
		}
	}
	// Output:
	// Aubameyang
	// Iwobi
}
