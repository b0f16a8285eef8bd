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

func ExampleSnapshot_Dataset() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	columns, _ := schema.ParseDDL("name string, country string")
	table, err := engine.Create(ctx, filepath.Join(dir, "players"),
		engine.Definition{Schema: columns, PartitionBy: []string{"country"}},
		engine.Options{CacheDir: filepath.Join(dir, "cache")})
	if err != nil {
		log.Fatal(err)
	}
	rows := strings.NewReader("name,country\nIwobi,Nigeria\nLacazette,France\n")
	if _, err := table.Append(ctx, []engine.Input{{Name: "rows.csv", Data: rows, Size: rows.Size()}}, engine.AppendOptions{}); err != nil {
		log.Fatal(err)
	}

	dataset, err := table.Cached().Dataset(engine.DatasetOptions{})
	if err != nil {
		log.Fatal(err)
	}
	partitions, _ := dataset.ReadDir("")
	for _, partition := range partitions {
		files, _ := dataset.ReadDir(partition.Name)
		r, err := files[0].File.Open(ctx)
		if err != nil {
			log.Fatal(err)
		}
		start := make([]byte, 4)
		_, err = r.ReadAt(ctx, start, 0)
		fmt.Println(partition.Name, len(files), string(start), err)
		r.Close()
	}
	// Output:
	// country=France 1 PAR1 <nil>
	// country=Nigeria 1 PAR1 <nil>
}
