package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

func convertCommand() command {
	return command{
		name: "convert", operands: "DIR", summary: "Make a table of a directory of Parquet files, in place",
		details: `It reads only the files' footers, and writes only the log. COLUMN=VALUE directories become partition
columns. Stop the programs that write to DIR first: a file that comes later is not part of the table.`,
		examples: []string{"deltafs convert exports", "deltafs convert s3://lake/sales --partition-types 'year int, month int'"},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.ConvertOptions
			types := flags.String("partition-types", "", "the types of these partition `COLUMNS`, as in SQL (default inferred)")
			asJSON, store := jsonFlag(flags), defineStoreFlags(flags, "warn")
			return func(ctx context.Context, s *streams, operands []string) (err error) {
				if *types != "" {
					if opts.PartitionTypes, err = schema.ParseDDL(*types); err != nil {
						return usagef("%v", err)
					}
				}
				source, dir, err := store.open(ctx, s, operands[0])
				if err != nil {
					return err
				}
				defer source.Close()
				defer refreshMount(operands[0])
				result, err := withProgress(s, "converting", &opts.Progress, func() (engine.Result, error) { return source.Table(dir).Convert(ctx, opts) })
				if err != nil {
					return err
				}
				return s.writeResult(result, *asJSON)
			}
		},
	}
}

func cloneCommand() command {
	return command{
		name: "clone", operands: "SOURCE DEST", summary: "Copy a table with its history, or bring a copy up to date",
		details: `DEST is a new or empty directory in any store, or an earlier copy, which gets only what is new.
An interrupted clone carries on when it is run again. A copy that has commits of its own is refused.`,
		examples: []string{"deltafs clone sales /backup/sales", "deltafs clone s3://lake/sales sales"},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.CloneOptions
			asJSON, store := jsonFlag(flags), defineStoreFlags(flags, "warn")
			return func(ctx context.Context, s *streams, operands []string) error {
				var tables [2]*engine.Table
				for i, operand := range operands {
					source, dir, err := store.open(ctx, s, operand)
					if err != nil {
						return err
					}
					defer source.Close()
					tables[i] = source.Table(dir)
				}
				defer refreshMount(operands[1])
				result, err := withProgress(s, "copying", &opts.Progress, func() (engine.CloneResult, error) { return tables[0].Clone(ctx, tables[1], opts) })
				if errors.Is(err, engine.ErrNoTable) {
					return fmt.Errorf("%s: %w", operands[0], err)
				} else if err != nil {
					return err
				}
				return s.writeClone(result, *asJSON)
			}
		},
	}
}

func (s *streams) writeClone(r engine.CloneResult, asJSON bool) error {
	if asJSON {
		return s.writeJSON(r)
	}
	for _, note := range r.Notes {
		s.say("note: %s", note)
	}
	if r.Files == 0 {
		s.say("nothing to copy; the copy is at version %d", r.Version)
	} else {
		s.say("copied %s in %s; the copy is at version %d", count(r.Versions, "version"), count(r.Files, "file"), r.Version)
	}
	return nil
}
