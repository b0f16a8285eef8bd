package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

func catCommand() command {
	return command{
		name: "cat", operands: "TABLE", summary: "Print a table's rows, or its changes",
		examples: []string{
			"deltafs cat arsenal",
			"deltafs cat arsenal --version 0 --format jsonl",
			`deltafs cat arsenal --columns name --where "country = 'England'" --limit 10`,
			"deltafs cat arsenal --count --where 'number < 12'",
			"deltafs cat arsenal --changes 1-5",
			"deltafs cat arsenal --changes 5- --follow --format jsonl",
			"deltafs cat staff --views views.toml --view payroll",
		},
		define: func(flags *pflag.FlagSet) action {
			var scan engine.ScanOptions
			at := defineVersionFlags(flags)
			format := choiceFlag(flags, "format", "csv", "write `FORMAT`", rowFormats...)
			flags.StringSliceVar(&scan.Columns, "columns", nil, "print only these `NAMES`, separated by commas")
			flags.StringVar(&scan.Where, "where", "", "print only the rows for which `EXPR` is true")
			flags.Int64Var(&scan.Limit, "limit", 0, "stop after `N` rows")
			count := flags.Bool("count", false, "print the number of rows instead")
			changes := flags.String("changes", "", "print what the versions `A-B` inserted and deleted; A is one version, and A- all from there on")
			follow := flags.Bool("follow", false, "with --changes A-, wait for more commits and print theirs too")
			refresh := flags.Duration("refresh", time.Second, "with --follow, look for commits every `DURATION`")
			chosenView := defineViewFlags(flags)
			return readTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				if err := exclusive(flags, "changes", "version", "timestamp"); err != nil {
					return err
				}
				for _, other := range []string{"changes", "columns", "limit", "format", "view"} {
					if err := exclusive(flags, "count", other); err != nil {
						return err
					}
				}
				view, err := chosenView()
				if err != nil {
					return err
				} else if view != nil {
					*format = string(view.Format())
				}
				switch binary := *format == "parquet" || *format == "xlsx"; {
				case binary && isTerminal(s.out):
					return usagef("%s is not for a terminal: redirect the output", *format)
				case scan.Limit < 0:
					return usagef("--limit cannot be negative")
				case scan.Limit == 0 && flags.Changed("limit"):
					scan.Where = "false" // to the engine, a limit of zero is none
				}
				switch {
				case *follow && !strings.HasSuffix(*changes, "-"):
					return usagef("--follow needs --changes with a first version and no last, such as --changes 5-")
				case flags.Changed("refresh") && (!*follow || *refresh <= 0):
					return usagef("--refresh needs --follow, and a time above zero")
				case !*follow || scan.Limit == 0 && flags.Changed("limit"):
					*refresh = 0
				}
				if flags.Changed("changes") {
					return catChanges(ctx, s.out, t, *changes, engine.Format(*format), scan, *refresh)
				}
				snap, err := at.snapshot(ctx, t)
				if err != nil {
					return err
				}
				if *count {
					return catCount(ctx, s.out, snap, scan.Where)
				}
				if view != nil {
					return snap.RenderNamedView(ctx, s.out, view, scan)
				}
				return snap.Render(ctx, s.out, engine.Format(*format), scan)
			})
		},
	}
}

func catCount(ctx context.Context, w io.Writer, snap *engine.Snapshot, where string) error {
	n, err := snap.Count(ctx, where)
	if err == nil {
		_, err = fmt.Fprintln(w, n)
	}
	return err
}

func catChanges(ctx context.Context, w io.Writer, t *engine.Table, span string, format engine.Format, scan engine.ScanOptions, refresh time.Duration) error {
	a, b, isRange := strings.Cut(span, "-")
	if !isRange {
		b = a
	}
	first, firstErr := strconv.ParseInt(a, 10, 64)
	if firstErr == nil && isRange && b == "" {
		return t.FollowChanges(ctx, w, first, format, scan, refresh)
	}
	last, lastErr := strconv.ParseInt(b, 10, 64)
	if firstErr != nil || lastErr != nil || last < first {
		return usagef("--changes takes a version such as 3 or a range such as 1-5 or 5-, not %q", span)
	}
	return t.RenderChanges(ctx, w, first, last, format, scan)
}
