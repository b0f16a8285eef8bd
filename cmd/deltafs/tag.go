package main

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

func tagCommand() command {
	return command{
		name: "tag", operands: "TABLE [NAME]", summary: "Name a version and keep it readable, or list the tags",
		details: `Without --version or --timestamp it names the latest version. A tag that exists moves. The vacuum and
log cleanup of deltafs keep a tagged version readable; those of other engines do not.`,
		examples: []string{"deltafs tag arsenal opening-day --version 1", "deltafs tag arsenal", "deltafs tag arsenal opening-day --delete"},
		define: func(flags *pflag.FlagSet) action {
			at := defineVersionFlags(flags)
			remove := flags.Bool("delete", false, "remove the tag")
			asJSON := jsonFlag(flags)
			return onTable(flags, func(ctx context.Context, s *streams, t *engine.Table, names []string) (err error) {
				if err := exclusive(flags, "delete", "version", "timestamp"); err != nil {
					return err
				}
				var result engine.Result
				switch {
				case len(names) == 0 && (*remove || flags.Changed("version") || flags.Changed("timestamp")):
					return usagef("NAME is missing")
				case len(names) == 0:
					return s.writeTags(ctx, t, *asJSON)
				case *remove:
					result, err = t.Untag(ctx, names[0])
				default:
					var snap *engine.Snapshot
					if snap, err = at.snapshot(ctx, t); err == nil {
						result, err = t.Tag(ctx, names[0], snap.Version())
					}
					if err == nil && !*asJSON {
						s.say("%s is version %d", names[0], snap.Version())
					}
				}
				if err != nil {
					return err
				}
				return s.writeResult(result, *asJSON)
			})
		},
	}
}

func (s *streams) writeTags(ctx context.Context, t *engine.Table, asJSON bool) error {
	latest, err := t.Latest(ctx)
	if err != nil {
		return err
	}
	tags := latest.Tags()
	if asJSON {
		return s.writeJSON(tags)
	}
	rows := [][]string{{"TAG", "VERSION"}}
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		rows = append(rows, []string{name, strconv.FormatInt(tags[name], 10)})
	}
	return s.writeRows(rows)
}
