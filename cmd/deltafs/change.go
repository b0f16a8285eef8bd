package main

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

// requireWhere keeps a forgotten flag or an empty variable from changing every row.
func requireWhere(where string) error {
	if strings.TrimSpace(where) == "" {
		return usagef("--where is required; for every row, give --where true")
	}
	return nil
}

func deleteCommand() command {
	return command{
		name: "delete", operands: "TABLE", summary: "Delete the rows that match a condition",
		examples: []string{`deltafs delete arsenal --where "name = 'Ozil'"`},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.DeleteOptions
			flags.StringVar(&opts.Where, "where", "", "delete the rows for which `EXPR` is true (required)")
			return changeTable(flags, "deleting", &opts.Progress, func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (engine.Result, error) {
				if err := requireWhere(opts.Where); err != nil {
					return engine.Result{}, err
				}
				return t.Delete(ctx, opts)
			})
		},
	}
}

func updateCommand() command {
	return command{
		name: "update", operands: "TABLE", summary: "Change the rows that match a condition",
		examples: []string{`deltafs update arsenal --set 'number=number + 1' --where "country = 'England'"`},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.UpdateOptions
			flags.StringArrayVar(&opts.Set, "set", nil, "assign `COL=EXPR`; may repeat (required)")
			flags.StringVar(&opts.Where, "where", "", "change the rows for which `EXPR` is true (required)")
			return changeTable(flags, "updating", &opts.Progress, func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (engine.Result, error) {
				if len(opts.Set) == 0 {
					return engine.Result{}, usagef("--set is required")
				}
				if err := requireWhere(opts.Where); err != nil {
					return engine.Result{}, err
				}
				return t.Update(ctx, opts)
			})
		},
	}
}

func optimizeCommand() command {
	return command{
		name: "optimize", operands: "TABLE", summary: "Pack small files and purge deletion vectors",
		details:  "It changes no row. The old files stay, for earlier versions, until vacuum deletes them.",
		examples: []string{"deltafs optimize arsenal", `deltafs optimize sales --where "day >= '2024-01-01'" --zorder-by customer`},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.OptimizeOptions
			flags.StringVar(&opts.Where, "where", "", "work only on the files that may match `EXPR`")
			flags.StringSliceVar(&opts.ZOrderBy, "zorder-by", nil, "cluster rows by these `NAMES`, separated by commas")
			return changeTable(flags, "optimizing", &opts.Progress, func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (engine.Result, error) {
				return t.Optimize(ctx, opts)
			})
		},
	}
}

func restoreCommand() command {
	return command{
		name: "restore", operands: "TABLE", summary: "Bring back an earlier version, as a new commit",
		examples: []string{"deltafs restore arsenal --version 1", "deltafs restore sales --timestamp 2024-05-01T12:00:00Z"},
		define: func(flags *pflag.FlagSet) action {
			at := defineVersionFlags(flags)
			return changeTable(flags, "restoring", new(progressFunc), func(ctx context.Context, _ *streams, t *engine.Table, _ []string) (engine.Result, error) {
				version, chosen, err := at.resolve(ctx, t)
				if err != nil {
					return engine.Result{}, err
				} else if !chosen {
					return engine.Result{}, usagef("give --version or --timestamp")
				}
				return t.Restore(ctx, version)
			})
		},
	}
}
