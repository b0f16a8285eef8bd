package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

func ExampleSnapshot_Scan() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "deltafs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	columns, err := schema.ParseDDL("number int, name string")
	if err != nil {
		log.Fatal(err)
	}
	opts := engine.Options{CacheDir: filepath.Join(dir, "cache")}
	table, err := engine.Create(ctx, filepath.Join(dir, "players"), engine.Definition{Schema: columns}, opts)
	if err != nil {
		log.Fatal(err)
	}
	rows := strings.NewReader("number,name\n9,Lacazette\n14,Aubameyang\n17,Iwobi\n23,Welbeck\n")
	input := engine.Input{Name: "players.csv", Data: rows, Size: rows.Size()}
	if _, err := table.Append(ctx, []engine.Input{input}, engine.AppendOptions{}); err != nil {
		log.Fatal(err)
	}

	snapshot, err := table.Latest(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for b, err := range snapshot.Scan(ctx, engine.ScanOptions{Columns: []string{"name"}, Where: "number > 10", Limit: 2}) {
		if err != nil {
			log.Fatal(err)
		}
		for i := range b.Len {
			fmt.Println(b.Row(i)...)
		}
	}
	// Output:
	// Aubameyang
	// Iwobi
}
