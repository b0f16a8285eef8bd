package txlog_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func Example() {
	ctx := context.Background()
	var store txlog.Store = txlogtest.NewStore() // any Store will do
	log := txlog.New(store, nil, txlog.Options{})

	columns, _ := schema.ParseDDL("number int, name string")
	first := &txlog.Add{Path: "first.parquet", Size: 512, DataChange: true}
	created, _ := log.Commit(ctx, nil, &txlog.Transaction{
		Metadata: &txlog.Metadata{SchemaString: columns.JSON()},
		Adds:     []*txlog.Add{first},
	})

	// Two writers that start from one snapshot cannot both remove a file.
	remove := &txlog.Transaction{Operation: "DELETE", Removes: []*txlog.Remove{first.Remove(time.Now(), true)}}
	latest, _ := log.Commit(ctx, created, remove)
	_, err := log.Commit(ctx, created, remove)

	fmt.Println(created.NumFiles(), latest.NumFiles(), errors.Is(err, txlog.ErrConflict))
	// Output: 1 0 true
}
