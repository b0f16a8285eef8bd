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

func ExampleTable_Update() {
	ctx := context.Background()
	check := func(_ engine.Result, err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	csv := func(text string) []engine.Input {
		return []engine.Input{{Name: "players.csv", Data: strings.NewReader(text), Size: int64(len(text))}}
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	columns, err := schema.ParseDDL("number int, name string")
	if err != nil {
		log.Fatal(err)
	}
	options := engine.Options{CacheDir: filepath.Join(dir, "cache")}
	table, err := engine.Create(ctx, filepath.Join(dir, "players"), engine.Definition{Schema: columns}, options)
	if err != nil {
		log.Fatal(err)
	}

	check(table.Append(ctx, csv("number,name\n9,Lacazette\n14,Henry\n17,Iwobi\n"), engine.AppendOptions{}))
	check(table.Delete(ctx, engine.DeleteOptions{Where: "name LIKE 'I%'"}))
	check(table.Append(ctx, csv("number,name\n14,Aubameyang\n10,Ozil\n"), engine.AppendOptions{UpsertKeys: []string{"number"}}))
	check(table.Update(ctx, engine.UpdateOptions{Set: []string{"name = upper(name)"}, Where: "number < 10"}))
	check(table.Optimize(ctx, engine.OptimizeOptions{ZOrderBy: []string{"number"}}))

	snapshot := table.Cached()
	fmt.Printf("version %d, %d file\n", snapshot.Version(), snapshot.NumFiles())
	if err := snapshot.Render(ctx, os.Stdout, engine.CSV, engine.ScanOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// version 5, 1 file
	// number,name
	// 9,LACAZETTE
	// 10,Ozil
	// 14,Aubameyang
}
