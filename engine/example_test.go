package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func csv(text string) []engine.Input {
	return []engine.Input{{Name: "players.csv", Data: strings.NewReader(text), Size: int64(len(text))}}
}

// Create a table, open it, append rows from memory, and scan some of them.
func Example() {
	ctx := context.Background()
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

func ExampleTable_Append() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	columns, err := schema.ParseDDL("number int not null, name string")
	check(err)
	table, err := engine.Create(ctx, dir, engine.Definition{Schema: columns}, engine.Options{})
	check(err)
	_, err = table.Alter(ctx, engine.Alteration{AddConstraints: map[string]string{"shirt": "number < 100"}})
	check(err)

	for _, text := range []string{"number,name\n10,Ozil\n", "number,name\n10,Ozil\n", "number,name\n340,Xhaka\n"} {
		result, err := table.Append(ctx, csv(text), engine.AppendOptions{Once: true})
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("version", result.Version, "added", result.RowsAdded, "skipped", result.Skipped)
	}
	// Output:
	// version 2 added 1 skipped []
	// version 2 added 0 skipped [players.csv]
	// players.csv, line 2, column "number", value "340": CHECK constraint shirt (number < 100) is false
}

func ExampleTable_Update() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	columns, err := schema.ParseDDL("number int, name string")
	check(err)
	options := engine.Options{CacheDir: filepath.Join(dir, "cache")}
	table, err := engine.Create(ctx, filepath.Join(dir, "players"), engine.Definition{Schema: columns}, options)
	check(err)

	_, err = table.Append(ctx, csv("number,name\n9,Lacazette\n14,Henry\n17,Iwobi\n"), engine.AppendOptions{})
	check(err)
	_, err = table.Delete(ctx, engine.DeleteOptions{Where: "name LIKE 'I%'"})
	check(err)
	_, err = table.Append(ctx, csv("number,name\n14,Aubameyang\n10,Ozil\n"), engine.AppendOptions{UpsertKeys: []string{"number"}})
	check(err)
	_, err = table.Update(ctx, engine.UpdateOptions{Set: []string{"name = upper(name)"}, Where: "number < 10"})
	check(err)
	_, err = table.Optimize(ctx, engine.OptimizeOptions{ZOrderBy: []string{"number"}})
	check(err)

	snapshot := table.Cached()
	fmt.Printf("version %d, %d file\n", snapshot.Version(), snapshot.NumFiles())
	check(snapshot.Render(ctx, os.Stdout, engine.CSV, engine.ScanOptions{}))
	// Output:
	// version 5, 1 file
	// number,name
	// 9,LACAZETTE
	// 10,Ozil
	// 14,Aubameyang
}

func ExampleSnapshot_Render() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	source, err := engine.OpenSource(ctx, dir, engine.Options{CacheDir: filepath.Join(dir, ".cache")})
	check(err)
	defer source.Close()

	table := source.Table("arsenal")
	_, err = table.Append(ctx, csv("number,name\n9,Lacazette\n17,Iwobi\n"), engine.AppendOptions{})
	check(err)
	check(table.Cached().Render(ctx, os.Stdout, engine.JSONL, engine.ScanOptions{Where: "number > 10"}))
	// Output: {"number":17,"name":"Iwobi"}
}

func ExampleSnapshot_Dataset() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	columns, _ := schema.ParseDDL("name string, country string")
	table, err := engine.Create(ctx, filepath.Join(dir, "players"),
		engine.Definition{Schema: columns, PartitionBy: []string{"country"}},
		engine.Options{CacheDir: filepath.Join(dir, "cache")})
	check(err)
	_, err = table.Append(ctx, csv("name,country\nIwobi,Nigeria\nLacazette,France\n"), engine.AppendOptions{})
	check(err)

	dataset, err := table.Cached().Dataset(engine.DatasetOptions{})
	check(err)
	partitions, _ := dataset.ReadDir("")
	for _, partition := range partitions {
		files, _ := dataset.ReadDir(partition.Name)
		r, err := files[0].File.Open(ctx)
		check(err)
		start := make([]byte, 4)
		_, err = r.ReadAt(ctx, start, 0)
		fmt.Println(partition.Name, len(files), string(start), err)
		r.Close()
	}
	// Output:
	// country=France 1 PAR1 <nil>
	// country=Nigeria 1 PAR1 <nil>
}
