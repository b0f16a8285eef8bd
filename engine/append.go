package engine

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/change"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/write"
)

// Input is a file to load: Parquet, CSV, TSV, JSONL, a JSON array or XLSX,
// plain or compressed with gzip or zstd.
type Input struct {
	// Name is the file's name without its directory. It appears in messages
	// and in the commit, and settles the format where the content does not.
	Name string
	// Dir, if set, is the directories that the file came in. If one of them
	// is COLUMN=VALUE and the file lacks that column of the table, it is
	// refused, where otherwise the column would be null. It is also refused
	// if a new table, or MergeSchema, would go without the column.
	Dir string
	// Data is the content. It may be read more than once, and concurrently.
	Data io.ReaderAt
	Size int64
}

// AppendOptions choose how [Table.Append] writes. The zero value appends.
type AppendOptions struct {
	// MergeSchema adds the columns and nested fields that the table lacks, as
	// nullable.
	MergeSchema bool
	// Overwrite replaces all the rows of the table.
	Overwrite bool
	// Once leaves out each input whose name and content were loaded before
	// with Once.
	Once bool
	// UpsertKeys makes the input replace the rows that have the same values in
	// these columns. It excludes the three options above.
	UpsertKeys []string
	// Create defines the table if there is none yet, in place of inference.
	Create *Definition
	// CommitID identifies the commit to [Table.FindCommit]. It is random if
	// empty.
	CommitID string
	// Progress, if set, is told how many bytes of the input have been read.
	Progress func(done, total int64)
}

// Append loads the inputs as one commit, or not at all. If there is no table
// it creates one, with the columns that the inputs have. Inputs that hold no
// rows commit nothing, even with Overwrite.
//
// Refused rows give a [*RejectedError]. After [ErrOutcomeUnknown], ask
// [Table.FindCommit] before trying again. Other writers may commit meanwhile:
// appends never make each other fail, and if the table's definition changes
// the inputs are checked against the new one.
func (t *Table) Append(ctx context.Context, inputs []Input, opts AppendOptions) (Result, error) {
	var sniffed input.Cache
	defer sniffed.Close()
	sources := make([]input.Source, len(inputs))
	for i, in := range inputs {
		in.Data = sniffed.Wrap(in.Data)
		sources[i] = input.Source(in)
	}
	result, err := t.load(ctx, sources, opts)
	return Result(result), publicError(err)
}

func (t *Table) load(ctx context.Context, sources []input.Source, opts AppendOptions) (commit.Result, error) {
	if len(opts.UpsertKeys) > 0 {
		if opts.MergeSchema || opts.Overwrite || opts.Once {
			return commit.Result{}, errors.New("an upsert cannot be combined with merge-schema, overwrite or once")
		}
		return change.Upsert(ctx, t.table, sources, change.UpsertOptions{Keys: opts.UpsertKeys, CommitID: opts.CommitID, Progress: opts.Progress})
	}
	return write.Append(ctx, t.table, sources, write.AppendOptions{
		MergeSchema: opts.MergeSchema,
		Overwrite:   opts.Overwrite,
		Once:        opts.Once,
		Create:      (*definition.Table)(opts.Create),
		CommitID:    opts.CommitID,
		Progress:    opts.Progress,
	})
}

// AppendBatches appends rows from memory as [Table.Append] does those of a
// Parquet file: columns match by name, and all the batches are one commit.
// They must have one schema, and each may be reused once the next is asked for.
func (t *Table) AppendBatches(ctx context.Context, batches iter.Seq2[*batch.Batch, error]) (Result, error) {
	return t.AppendBatchesWith(ctx, batches, AppendOptions{})
}

// AppendBatchesWith is [Table.AppendBatches] with any option but Once, which
// goes by a file's name and bytes.
func (t *Table) AppendBatchesWith(ctx context.Context, batches iter.Seq2[*batch.Batch, error], opts AppendOptions) (Result, error) {
	if opts.Once {
		return Result{}, errors.New("once needs files, and cannot be used with batches")
	}
	result, err := write.LoadBatches(ctx, t.table, batches, func(sources []input.Source) (commit.Result, error) { return t.load(ctx, sources, opts) })
	return Result(result), publicError(err)
}

// HasRows reports, cheaply, whether the input is more than an empty file or a
// header, by the definition of the table as last read. A damaged input counts
// as having rows, so that appending it gives the reason.
func (t *Table) HasRows(in Input) bool {
	if snap := t.table.Log.Cached(); snap != nil {
		return input.HasRows(input.Source(in), snap.Schema(), snap.Metadata().Configuration)
	}
	return input.HasRows(input.Source(in), nil, nil)
}
