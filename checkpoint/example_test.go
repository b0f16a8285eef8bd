package checkpoint_test

import (
	"context"
	"fmt"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func ExampleWrite() {
	ctx := context.Background()
	store := txlogtest.NewStore() // any checkpoint.Store will do
	columns, _ := schema.ParseDDL("number int")
	snapshot, _ := txlog.New(store, nil, txlog.Options{}).Commit(ctx, nil, &txlog.Transaction{
		Metadata: &txlog.Metadata{SchemaString: columns.JSON()},
		Adds:     []*txlog.Add{{Path: "first.parquet", Size: 512}},
	})
	if err := checkpoint.Write(ctx, store, snapshot); err != nil {
		fmt.Println(err)
	}

	// The checkpoint stands in for the commits up to it.
	store.Remove("_delta_log/00000000000000000000.json")
	latest, _ := txlog.New(store, checkpoint.Reader{}, txlog.Options{}).Latest(ctx)
	fmt.Println(latest.Version(), latest.NumFiles(), latest.Size())
	// Output: 0 1 512
}
