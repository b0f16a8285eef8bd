package main

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/ways"
)

// defineOverwriteFlags declares the kinds of overwrite that have no directory in
// incoming/. Its result checks them against the ways that were chosen.
func defineOverwriteFlags(flags *pflag.FlagSet, opts *engine.AppendOptions) func(chosen []ways.Way) error {
	flags.StringVar(&opts.Where, "where", "", "with --overwrite, replace only the rows that match `COND`, as every input row must")
	flags.BoolVar(&opts.OverwriteSchema, "overwrite-schema", false, "replace all the table's rows, and its columns too")
	return func(chosen []ways.Way) error {
		for _, w := range chosen {
			if opts.OverwriteSchema && w.Name != "overwrite" && w.Name != "once" {
				return usagef("--overwrite-schema and --%s exclude each other", cmp.Or(w.Flag, w.Name))
			}
		}
		switch {
		case !flags.Changed("where"):
			return nil
		case strings.TrimSpace(opts.Where) == "": // as from a variable that is not set
			return usagef("--where needs a condition")
		case !opts.Overwrite && !opts.OverwriteSchema:
			return usagef("--where needs --overwrite")
		}
		return exclusive(flags, "where", "overwrite-schema")
	}
}
