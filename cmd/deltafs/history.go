package main

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

func historyCommand() command {
	return command{
		name: "history", operands: "TABLE", summary: "List a table's versions, and who made them",
		examples: []string{"deltafs history arsenal", "deltafs history arsenal --limit 1 --json"},
		define: func(flags *pflag.FlagSet) action {
			limit := flags.Uint32("limit", 0, "list only the newest `N` versions")
			asJSON := jsonFlag(flags)
			return readTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				entries, err := t.History(ctx, int(*limit))
				if err != nil {
					return err
				}
				if *asJSON {
					return s.writeJSON(entries)
				}
				rows := [][]string{{"VERSION", "TIME", "OPERATION", "+ROWS", "-ROWS", "+FILES", "-FILES", "SOURCE", "USER"}}
				for _, e := range entries {
					rows = append(rows, []string{
						strconv.FormatInt(e.Version, 10), formatTime(e.Timestamp), e.Operation,
						ifKnown(e.RowsAdded), ifKnown(e.RowsRemoved), ifKnown(e.FilesAdded), ifKnown(e.FilesRemoved), e.Source, e.User,
					})
				}
				return s.writeRows(rows)
			})
		},
	}
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func ifKnown(n *int64) string {
	if n == nil {
		return "?"
	}
	return strconv.FormatInt(*n, 10)
}
