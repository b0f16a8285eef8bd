package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/convert"
	"github.com/deltafs/deltafs/txlog/schema"
)

// ConvertOptions configures Table.Convert.
type ConvertOptions struct {
	// PartitionTypes gives the types of some partition columns. The others have the
	// type that the files store, or else the first of long, date, boolean and string
	// that spells every value as its directory does.
	PartitionTypes schema.Schema
	// Progress is told how many files are done.
	Progress func(done, total int64)
}

// Convert makes a table of the Parquet files in the directory that [Source.Table]
// named, with their Hive partitions and statistics. It reads only their footers,
// and writes only the log. If a table is there, the error is fs.ErrExist. Files
// that cannot be taken as they are give a [*RejectedError].
func (t *Table) Convert(ctx context.Context, opts ConvertOptions) (Result, error) {
	result, err := convert.Convert(ctx, t.table, convert.Options(opts))
	return Result(result), publicError(err)
}
