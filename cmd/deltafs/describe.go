package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

func describeCommand() command {
	return command{
		name: "describe", operands: "TABLE", summary: "Show a table's schema, features and size, and where its bytes are",
		examples: []string{"deltafs describe arsenal", "deltafs describe arsenal --json"},
		define: func(flags *pflag.FlagSet) action {
			asJSON := jsonFlag(flags)
			return readTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				d, err := t.Describe(ctx)
				if err != nil {
					return err
				} else if *asJSON {
					return s.writeJSON(d)
				}
				columns, err := schema.Parse(string(d.Schema))
				if err != nil {
					return err
				}
				return s.writeRows(descriptionRows(d, columns))
			})
		},
	}
}

func descriptionRows(d engine.Description, columns schema.Schema) (rows [][]string) {
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, value})
		}
	}
	add("location", d.Location)
	add("id", d.ID)
	add("name", d.Name)
	add("comment", d.Comment)
	add("version", fmt.Sprintf("%d, committed %s", d.Version, formatTime(d.Timestamp)))
	add("schema", columns.String())
	if len(d.PartitionColumns) > 0 {
		add("partitioned by", fmt.Sprintf("%s (%s)", strings.Join(d.PartitionColumns, ", "), count(d.Partitions, "partition")))
	}
	add("protocol", fmt.Sprintf("reader %d, writer %d", d.ReaderVersion, d.WriterVersion))
	add("features", strings.Join(d.FeaturesInUse, ", "))
	add("read-only", d.ReadOnly)
	for _, key := range slices.Sorted(maps.Keys(d.Properties)) {
		add("property", key+"="+d.Properties[key])
	}
	add("rows", ifKnown(d.Rows))
	add("files", fmt.Sprintf("%d (%d small)", d.Files, d.SmallFiles))
	if d.DeletionVectors > 0 {
		add("deletion vectors", fmt.Sprintf("%d, hiding %s", d.DeletionVectors, count(d.DeletedRows, "row")))
	}
	add("live", formatSize(d.Bytes.Live))
	add("kept for history", formatSize(d.Bytes.History))
	add("reclaimable now", formatSize(d.Bytes.Reclaimable))
	if d.Bytes.Unreferenced > 0 {
		add("not in the log", formatSize(d.Bytes.Unreferenced))
	}
	add("log", formatSize(d.Bytes.Log))
	for _, advice := range d.Advice {
		add("advice", advice)
	}
	return rows
}
