package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

func ExampleTable_Append() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	columns, err := schema.ParseDDL("number int not null, name string")
	if err != nil {
		log.Fatal(err)
	}
	table, err := engine.Create(ctx, dir, engine.Definition{Schema: columns}, engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := table.Alter(ctx, engine.Alteration{AddConstraints: map[string]string{"shirt": "number < 100"}}); err != nil {
		log.Fatal(err)
	}

	for _, csv := range []string{"number,name\n10,Ozil\n", "number,name\n10,Ozil\n", "number,name\n340,Xhaka\n"} {
		input := engine.Input{Name: "players.csv", Data: strings.NewReader(csv), Size: int64(len(csv))}
		result, err := table.Append(ctx, []engine.Input{input}, engine.AppendOptions{Once: true})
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
