package engine

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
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
	inputs = slices.Clone(inputs)
	for i := range inputs {
		inputs[i].Data = sniffed.Wrap(inputs[i].Data)
	}
	if len(opts.UpsertKeys) > 0 {
		if opts.MergeSchema || opts.Overwrite || opts.Once {
			return Result{}, errors.New("an upsert cannot be combined with merge-schema, overwrite or once")
		}
		return t.upsert(ctx, inputs, opts)
	}
	result, err := write.Append(ctx, t.table, sourcesOf(inputs), write.AppendOptions{
		MergeSchema: opts.MergeSchema,
		Overwrite:   opts.Overwrite,
		Once:        opts.Once,
		Create:      (*definition.Table)(opts.Create),
		CommitID:    opts.CommitID,
		Progress:    opts.Progress,
	})
	return Result(result), publicError(err)
}

// AppendBatches appends rows from memory as [Table.Append] does those of a
// Parquet file: columns match by name, and all the batches are one commit.
// They must have one schema, and each may be reused once the next is asked for.
func (t *Table) AppendBatches(ctx context.Context, batches iter.Seq2[*batch.Batch, error]) (Result, error) {
	result, err := write.AppendBatches(ctx, t.table, batches)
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

// FindCommit looks for the commit with an [AppendOptions.CommitID] among the
// versions from since on.
func (t *Table) FindCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error) {
	if version, found, err = t.table.Log.FindCommit(ctx, id, since); found {
		err = t.table.SyncLog()
	}
	return version, found && err == nil, err
}

func sourcesOf(inputs []Input) []input.Source {
	sources := make([]input.Source, len(inputs))
	for i, in := range inputs {
		sources[i] = input.Source(in)
	}
	return sources
}
