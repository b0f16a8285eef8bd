package engine_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/deltafs/deltafs/engine"
)

func ExampleSnapshot_Render() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	source, err := engine.OpenSource(ctx, dir, engine.Options{CacheDir: filepath.Join(dir, ".cache")})
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()

	table := source.Table("arsenal")
	rows := strings.NewReader("number,name\n9,Lacazette\n17,Iwobi\n")
	if _, err := table.Append(ctx, []engine.Input{{Name: "players.csv", Data: rows, Size: rows.Size()}}, engine.AppendOptions{}); err != nil {
		log.Fatal(err)
	}
	if err := table.Cached().Render(ctx, os.Stdout, engine.JSONL, engine.ScanOptions{Where: "number > 10"}); err != nil {
		log.Fatal(err)
	}
	// Output: {"number":17,"name":"Iwobi"}
}
