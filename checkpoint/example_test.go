package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/deltafs/deltafs/checkpoint"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

func ExampleWrite() {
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

	columns, err := schema.ParseDDL("number int")
	check(err)
	snapshot, err := txlog.New(store, checkpoint.Reader{}, txlog.Options{}).Commit(ctx, nil, &txlog.Transaction{
		Metadata: &txlog.Metadata{SchemaString: columns.JSON()},
		Adds:     []*txlog.Add{{Path: "first.parquet", Size: 512}},
	})
	check(err)
	check(checkpoint.Write(ctx, store, snapshot))

	// The checkpoint stands in for the commits up to it.
	check(os.Remove(filepath.Join(dir, "_delta_log", "00000000000000000000.json")))
	latest, err := txlog.New(store, checkpoint.Reader{}, txlog.Options{}).Latest(ctx)
	check(err)
	fmt.Println(latest.Version(), latest.NumFiles(), latest.Size())
	// Output: 0 1 512
}
