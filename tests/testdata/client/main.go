// Client opens a table, appends to it and prints its rows, through package engine alone.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/deltafs/deltafs/engine"
)

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, location string) error {
	table, err := engine.Open(ctx, location, engine.Options{})
	if err != nil {
		return err
	}
	rows := strings.NewReader("id,name\n3,three\n")
	result, err := table.Append(ctx, []engine.Input{{Name: "new.csv", Data: rows, Size: rows.Size()}}, engine.AppendOptions{})
	if err != nil {
		return err
	}
	snapshot, err := table.Snapshot(ctx, result.Version)
	if err != nil {
		return err
	}
	for batch, err := range snapshot.Scan(ctx, engine.ScanOptions{Where: "id > 1"}) {
		if err != nil {
			return err
		}
		for i := range batch.Len {
			fmt.Println(batch.Row(i)...)
		}
	}
	return nil
}
