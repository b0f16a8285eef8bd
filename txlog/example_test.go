package txlog_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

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
	store, err := checkpoint.DirStore(dir)
	check(err)
	table := txlog.New(store, checkpoint.Reader{}, txlog.Options{})

	columns, err := schema.ParseDDL("number int, name string")
	check(err)
	first := &txlog.Add{Path: "first.parquet", Size: 512, DataChange: true}
	created, err := table.Commit(ctx, nil, &txlog.Transaction{
		Metadata: &txlog.Metadata{SchemaString: columns.JSON()},
		Adds:     []*txlog.Add{first},
	})
	check(err)

	// Two writers that start from one snapshot cannot both remove a file.
	remove := &txlog.Transaction{Operation: "DELETE", Removes: []*txlog.Remove{first.Remove(time.Now(), true)}}
	latest, err := table.Commit(ctx, created, remove)
	check(err)
	_, err = table.Commit(ctx, created, remove)

	fmt.Println(created.NumFiles(), latest.NumFiles(), errors.Is(err, txlog.ErrConflict))
	// Output: 1 0 true
}
