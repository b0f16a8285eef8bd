package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

func createCommand() command {
	return command{
		name: "create", operands: "TABLE", summary: "Create an empty table",
		details: `The types are boolean, byte, short, int, long, float, double, decimal(P,S), string, varchar(N),
binary, date, timestamp, timestamp_ntz, variant, array<T>, map<K,V> and struct<NAME T, ...>.
A column may add NOT NULL, DEFAULT EXPR, GENERATED ALWAYS AS (EXPR) or GENERATED ALWAYS AS IDENTITY.`,
		examples: []string{
			"deltafs create arsenal --schema 'number int, name string not null, country string'",
			"deltafs create sales --schema 'day date, total decimal(12,2)' --partition-by day --property delta.enableChangeDataFeed=true",
			"deltafs create next_season --schema @mnt/arsenal/schema.json",
		},
		define: func(flags *pflag.FlagSet) action {
			var def engine.Definition
			columns := flags.String("schema", "", "the `COLUMNS`, as in SQL, or @FILE for a schema.json (required)")
			flags.StringSliceVar(&def.PartitionBy, "partition-by", nil, "partition by these `NAMES`, separated by commas")
			flags.Var((*pairs)(&def.Properties), "property", "set a table property; may repeat")
			return changeTable(flags, "creating", new(progressFunc), func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (_ engine.Result, err error) {
				if *columns == "" {
					return engine.Result{}, usagef("--schema is required")
				}
				if name, inFile := strings.CutPrefix(*columns, "@"); inFile {
					if def.Schema, err = readSchema(name); err != nil {
						return engine.Result{}, fmt.Errorf("--schema %s: %w", *columns, err)
					}
				} else if def.Schema, err = schema.ParseDDL(*columns); err != nil {
					return engine.Result{}, usagef("%v", err)
				}
				return t.Create(ctx, def)
			})
		},
	}
}

const maxSchemaBytes = 16 << 20

// readSchema reads a file of columns, in the log's JSON or in SQL.
func readSchema(name string) (schema.Schema, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSchemaBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("a schema may have at most %s", formatSize(maxSchemaBytes))
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if strings.HasPrefix(text, "{") {
		return schema.Parse(text)
	}
	return schema.ParseDDL(text)
}

func alterCommand() command {
	return command{
		name: "alter", operands: "TABLE", summary: "Change a table's properties, columns or constraints",
		details: `Every flag may repeat, and all the changes make one commit. A new constraint must hold for every row.
Renaming and dropping need column mapping. A new type rewrites the table's files, unless type widening
covers it, and is refused if a value would change. A nested field is named as in address.city.`,
		examples: []string{
			"deltafs alter arsenal --add-column 'next_club string'",
			"deltafs alter arsenal --set-type number=double",
			"deltafs alter arsenal --set delta.columnMapping.mode=name --rename-column name=player --drop-column country",
			"deltafs alter arsenal --add-constraint 'shirt=number between 1 and 99'",
			"deltafs alter arsenal --set deltafs.csv.dateFormat=dd/MM/yyyy",
		},
		define: func(flags *pflag.FlagSet) action {
			var change engine.Alteration
			flags.Var((*pairs)(&change.Set), "set", "set a table property")
			flags.StringArrayVar(&change.Unset, "unset", nil, "remove the property `KEY`")
			columns := flags.StringArray("add-column", nil, "add a nullable `COLUMN`, given as in SQL")
			flags.Var((*pairs)(&change.RenameColumns), "rename-column", "rename a column, given as `OLD=NEW`")
			flags.StringArrayVar(&change.DropColumns, "drop-column", nil, "drop the column `NAME`")
			flags.Var((*pairs)(&change.SetTypes), "set-type", "change a column's type, given as `NAME=TYPE`")
			flags.Var((*pairs)(&change.AddConstraints), "add-constraint", "add a CHECK constraint, given as `NAME=EXPR`")
			flags.StringArrayVar(&change.DropConstraints, "drop-constraint", nil, "drop the constraint `NAME`")
			return changeTable(flags, "altering", &change.Progress, func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (_ engine.Result, err error) {
				if len(*columns) > 0 {
					if change.AddColumns, err = schema.ParseDDL(strings.Join(*columns, ", ")); err != nil {
						return engine.Result{}, usagef("%v", err)
					}
				} else if len(change.Set)+len(change.Unset)+len(change.AddConstraints)+len(change.DropConstraints)+
					len(change.RenameColumns)+len(change.DropColumns)+len(change.SetTypes) == 0 {
					return engine.Result{}, usagef("give at least one change")
				}
				return t.Alter(ctx, change)
			})
		},
	}
}
