package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/change"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/write"
)

// Input is a file to load: Parquet, CSV, TSV, JSONL, a JSON array or XLSX,
// plain or compressed with gzip or zstd. It may also be a zip or a directory
// of such files.
type Input struct {
	// Name is the file's name without its directory. It appears in messages
	// and in the commit, and settles the format where the content does not.
	Name string
	// Dir, if set, is the directories that the file came in, with slashes. Those
	// named COLUMN=VALUE that directly enclose it give it these columns, as in
	// Hive. A table that lacks one, and does not gain it, ignores it with a note.
	Dir string
	// Data is the content. It may be read more than once, and concurrently.
	Data io.ReaderAt
	Size int64
	// FS, in place of Data and Size, makes the input a directory, such as
	// [os.DirFS] gives. Its files must implement [io.ReaderAt].
	FS fs.FS
}

func (in Input) source() input.Source {
	return input.Source{Name: in.Name, Dir: in.Dir, Data: in.Data, Size: in.Size}
}

func (in Input) addTo(ctx context.Context, files *input.Files) error {
	if in.FS != nil {
		return files.AddDir(ctx, in.Dir, in.Name, in.FS)
	}
	return files.Add(ctx, in.source())
}

// AppendOptions choose how [Table.Append] writes. The zero value appends.
// Overwrite and the five lists of columns exclude each other.
type AppendOptions struct {
	// MergeSchema adds the columns and nested fields that the table lacks, as
	// nullable.
	MergeSchema bool
	// Overwrite replaces all the rows of the table.
	Overwrite bool
	// Where, a SQL condition, limits Overwrite to the rows that match. Every
	// row of the input must match too.
	Where string
	// OverwriteSchema is Overwrite that also gives the table the inputs' columns
	// in place of its own. It excludes Where and MergeSchema.
	OverwriteSchema bool
	// Once leaves out each input whose name and content were loaded before
	// with Once. Inputs that overwrite or replace rows are left out only if all were.
	Once bool
	// UpsertKeys makes the input replace the rows that have the same values in
	// these columns.
	UpsertKeys []string
	// ReplaceColumns makes the input replace all the rows that share these
	// columns' values with any of its rows. Here null equals null.
	ReplaceColumns []string
	// BeforeReplace, if set, is told each distinct value of ReplaceColumns, as
	// text, before the commit and perhaps more than once. An error ends the load.
	BeforeReplace func(value string) error
	// DeleteKeys deletes the rows that have the input's values in these columns.
	// It excludes MergeSchema.
	DeleteKeys []string
	// UpdateKeys sets the input's other columns in the rows that have its values
	// in these. A key that the table lacks is refused.
	UpdateKeys []string
	// ApplyKeys takes the input as a table's changes, each row with its
	// _change_type, and applies the last change to each key of these columns.
	ApplyKeys []string
	// Create defines the table if there is none yet, in place of inference.
	Create *Definition
	// KeepBadRows lets the load commit its good rows if no more are bad than the
	// table's deltafs.csv.maxErrors allows. It is given the bad rows before the
	// commit, and must store them. Its undo, which may be nil, is called if nothing
	// commits, and before a further call that has more of them. ReplaceColumns
	// and ApplyKeys allow no bad row.
	KeepBadRows func([]BadRows) (undo func(), err error)
	// MaxErrors, if set, takes the place of that property. A negative one is no limit.
	MaxErrors *int64
	// Properties, if they are deltafs.csv.*, say how to read these inputs, whatever
	// the table's own say. All are stored if the load creates the table, and none otherwise.
	Properties map[string]string
	// As names one of Views, in whose layout the inputs are read. The table's own
	// deltafs.csv.* and deltafs.view.* then play no part, but for maxErrors.
	As    string
	Views Views
	// Save makes the one input the new content of a working copy. Only the difference
	// commits: the rows that the copy has lost are deleted, and those it has gained inserted.
	// It is refused if it has no rows or other columns, or if a row to delete is gone.
	Save *WorkingCopy
	// Spreadsheet says that a spreadsheet wrote the CSV to save, so that
	// whatever reads as a number counts as unchanged if 15 digits agree.
	Spreadsheet bool
	// CommitID identifies the commit to [Table.FindCommit]. It is random if
	// empty.
	CommitID string
	// UserName, if set, is recorded in the commit in place of [Options.UserName].
	UserName string
	// Progress, if set, is told how many bytes of the input have been read.
	Progress func(done, total int64)
}

// Append loads the inputs as one commit, or not at all. If there is no table
// it creates one, with the columns that the inputs have, unless they are to delete
// or update rows. Inputs that hold no rows commit nothing, even with Overwrite.
//
// Refused rows give a [*RejectedError]. After [ErrOutcomeUnknown], ask
// [Table.FindCommit] before trying again. Other writers may commit meanwhile:
// appends never make each other fail, and if the table's definition changes
// the inputs are checked against the new one.
func (t *Table) Append(ctx context.Context, inputs []Input, opts AppendOptions) (Result, error) {
	if opts.UserName != "" {
		t = &Table{table: t.table.As(opts.UserName)}
	}
	if opts.Save != nil {
		return t.save(ctx, inputs, opts)
	}
	settings, err := definition.ReadSettings(opts.Properties)
	if err != nil {
		return Result{}, err
	}
	files := input.Files{Cache: input.Cache{Settings: settings}}
	defer files.Close()
	if opts.As != "" {
		view, err := opts.Views.Find(opts.As)
		if err != nil {
			return Result{}, publicError(refusal.New(refusal.Fault{Rule: err.Error()}))
		}
		files.Cache.View = view.view
	}
	for _, in := range inputs {
		if err := in.addTo(ctx, &files); err != nil {
			return Result{}, publicError(err)
		}
	}
	result, err := t.loadGoodRows(ctx, files.Sources, opts)
	return Result(result), publicError(t.explainNewTable(err))
}

func (t *Table) load(ctx context.Context, sources []input.Source, opts AppendOptions) (commit.Result, error) {
	plain := write.AppendOptions{
		MergeSchema:     opts.MergeSchema,
		Overwrite:       opts.Overwrite || opts.OverwriteSchema,
		OverwriteSchema: opts.OverwriteSchema,
		Once:            opts.Once,
		Create:          (*definition.Table)(opts.definition()),
		CommitID:        opts.CommitID,
		Progress:        opts.Progress,
	}
	var chosen []change.LoadOptions
	for mode, keys := range [][]string{
		change.UpsertKeys: opts.UpsertKeys, change.DeleteKeys: opts.DeleteKeys, change.UpdateKeys: opts.UpdateKeys,
		change.ApplyKeys: opts.ApplyKeys, change.ReplaceValues: opts.ReplaceColumns,
	} {
		if len(keys) > 0 {
			chosen = append(chosen, change.LoadOptions{AppendOptions: plain, Mode: change.Mode(mode), Keys: keys, BeforeReplace: opts.BeforeReplace})
		}
	}
	switch {
	case len(chosen) > 1 || len(chosen) == 1 && plain.Overwrite:
		return commit.Result{}, errors.New("overwrite, upsert, replace, delete, update and apply cannot be combined")
	case opts.MergeSchema && (opts.OverwriteSchema || len(opts.DeleteKeys) > 0):
		return commit.Result{}, errors.New("merge-schema cannot be combined with overwrite-schema or delete")
	case opts.Where != "" && (!opts.Overwrite || opts.OverwriteSchema):
		return commit.Result{}, errors.New("a condition needs overwrite, and cannot be combined with overwrite-schema")
	case opts.Where != "":
		return change.Load(ctx, t.table, sources, change.LoadOptions{AppendOptions: plain, Mode: change.ReplaceWhere, Where: opts.Where})
	case len(chosen) == 1:
		return change.Load(ctx, t.table, sources, chosen[0])
	}
	return write.Append(ctx, t.table, sources, plain)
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
	result, err := write.LoadBatches(ctx, t.table, batches, func(sources []input.Source) (commit.Result, error) { return t.loadGoodRows(ctx, sources, opts) })
	return Result(result), publicError(err)
}

// HasRows reports, cheaply, whether the input is more than an empty file or a
// header, by the definition of the table as last read. A damaged input counts
// as having rows, so that appending it gives the reason. So does a zip or a directory.
func (t *Table) HasRows(in Input) bool {
	if in.FS != nil {
		return true
	}
	sources := []input.Source{in.source()}
	_, end := t.startLoad(context.Background(), sources)
	defer end()
	if snap := t.table.Log.Cached(); snap != nil {
		return input.HasRows(sources[0], snap.Schema(), snap.Metadata().Configuration)
	}
	return input.HasRows(sources[0], nil, nil)
}
