package main

import (
	"context"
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
		},
		define: func(flags *pflag.FlagSet) action {
			var def engine.Definition
			columns := flags.String("schema", "", "the `COLUMNS`, as in SQL (required)")
			flags.StringSliceVar(&def.PartitionBy, "partition-by", nil, "partition by these `NAMES`, separated by commas")
			flags.Var((*pairs)(&def.Properties), "property", "set a table property; may repeat")
			return changeTable(flags, "creating", new(progressFunc), func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (_ engine.Result, err error) {
				if *columns == "" {
					return engine.Result{}, usagef("--schema is required")
				}
				if def.Schema, err = schema.ParseDDL(*columns); err != nil {
					return engine.Result{}, usagef("%v", err)
				}
				return t.Create(ctx, def)
			})
		},
	}
}

func alterCommand() command {
	return command{
		name: "alter", operands: "TABLE", summary: "Change a table's properties, columns or constraints",
		details: "Every flag may repeat, and all the changes make one commit. A new constraint must hold for every row.",
		examples: []string{
			"deltafs alter arsenal --add-column 'next_club string'",
			"deltafs alter arsenal --add-constraint 'shirt=number between 1 and 99'",
			"deltafs alter arsenal --set deltafs.csv.dateFormat=dd/MM/yyyy",
		},
		define: func(flags *pflag.FlagSet) action {
			var change engine.Alteration
			flags.Var((*pairs)(&change.Set), "set", "set a table property")
			flags.StringArrayVar(&change.Unset, "unset", nil, "remove the property `KEY`")
			columns := flags.StringArray("add-column", nil, "add a nullable `COLUMN`, given as in SQL")
			flags.Var((*pairs)(&change.AddConstraints), "add-constraint", "add a CHECK constraint, given as `NAME=EXPR`")
			flags.StringArrayVar(&change.DropConstraints, "drop-constraint", nil, "drop the constraint `NAME`")
			return changeTable(flags, "checking", &change.Progress, func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (_ engine.Result, err error) {
				if len(*columns) > 0 {
					if change.AddColumns, err = schema.ParseDDL(strings.Join(*columns, ", ")); err != nil {
						return engine.Result{}, usagef("%v", err)
					}
				} else if len(change.Set)+len(change.Unset)+len(change.AddConstraints)+len(change.DropConstraints) == 0 {
					return engine.Result{}, usagef("give at least one change")
				}
				return t.Alter(ctx, change)
			})
		},
	}
}
