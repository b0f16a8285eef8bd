// Package convert makes a table of a directory of Parquet files, in place.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"syscall"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// parallelRequests is how many listings or footers are read at once.
const parallelRequests = 16

// loadInstead is the remedy for files that only rewriting can bring into a table.
const loadInstead = "load the files into a new table with deltafs append, which rewrites them"

// Options is engine.ConvertOptions.
type Options struct {
	PartitionTypes schema.Schema
	Progress       func(done, total int64)
}

// A conversion gathers what the files of a directory say about their table.
type conversion struct {
	store      storage.Store
	files      []*dataFile
	partitions []string // the names of the partition columns
	columns    columnSet
	notes      []string
}

// A dataFile is one Parquet file of the directory.
type dataFile struct {
	name string
	info storage.Info
	// values has the text of its directory for each partition column.
	values []string
	rows   int64
	stats  string
	// stored has the statistics of the partition columns that the file holds too.
	stored []filestats.Column
}

// Convert commits version 0 of a table, which names the files that are in its
// directory. If there is a table already, the error is fs.ErrExist.
func Convert(ctx context.Context, t *table.Table, opts Options) (commit.Result, error) {
	exists := fmt.Errorf("%s is a table: %w", t.URL, fs.ErrExist)
	if _, err := t.Log.Latest(ctx); !errors.Is(err, txlog.ErrNoTable) {
		return commit.Result{}, cmp.Or(err, exists)
	}
	c := &conversion{store: t.Store}
	if err := c.findFiles(ctx); err != nil {
		return commit.Result{}, err
	}
	if err := c.splitPaths(); err != nil {
		return commit.Result{}, err
	}
	if err := c.readFooters(ctx, opts.Progress); err != nil {
		return commit.Result{}, err
	}
	tx, err := c.transaction(opts.PartitionTypes)
	if err != nil {
		return commit.Result{}, err
	}
	if err := c.syncDirectories(ctx); err != nil {
		return commit.Result{}, err
	}
	if _, err := t.Commit(ctx, nil, tx); errors.Is(err, txlog.ErrConflict) {
		return commit.Result{}, exists
	} else if err != nil {
		return commit.Result{}, err
	}
	result := commit.Result{Committed: true, FilesAdded: int64(len(c.files)), Notes: c.notes}
	for _, f := range c.files {
		result.RowsAdded += f.rows
	}
	return result, nil
}

func (c *conversion) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *conversion) readFooters(ctx context.Context, progress func(done, total int64)) error {
	return parallel.InOrder(ctx, len(c.files), parallelRequests,
		func(ctx context.Context, i int) (schema.Schema, error) { return c.readFooter(ctx, c.files[i]) },
		func(i int, columns schema.Schema) error {
			if progress != nil {
				progress(int64(i+1), int64(len(c.files)))
			}
			return c.columns.add(c.files[i].name, columns)
		})
}

// readFooter fills in the file's rows and statistics, and returns its columns.
func (c *conversion) readFooter(ctx context.Context, f *dataFile) (schema.Schema, error) {
	r, err := c.store.Open(ctx, f.name, f.info.Size)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.Size() != f.info.Size {
		return nil, refusal.New(refusal.Fault{File: f.name, Rule: "it is still being written"})
	}
	file, err := parquetio.OpenFooter(r, r.Size())
	if _, fromStore := errors.AsType[*fs.PathError](err); fromStore || errors.Is(err, storage.ErrUnavailable) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	} else if err != nil {
		return nil, refusal.New(refusal.Fault{File: f.name, Rule: err.Error(), Remedy: "move it away, or start its name with _ to leave it out"})
	}
	columns, err := file.Schema()
	if err == nil {
		columns = input.Nullable(columns)
		err = definition.CheckSchema(columns)
	}
	if err != nil {
		return nil, refusal.New(refusal.Fault{File: f.name, Rule: err.Error()})
	}
	if column, holds := file.Unportable(); column != "" {
		return nil, refusal.New(refusal.Fault{File: f.name, Column: column, Rule: "it holds " + holds + ", which Spark cannot read", Remedy: loadInstead})
	}
	stats := file.FooterStats()
	f.rows = file.NumRows()
	f.stats = filestats.Format(definition.StatsFields(rules.Shape{Schema: c.withoutPartitions(columns)}), f.rows, stats)
	for _, column := range stats {
		if c.partitionIndex(column.Path[0]) >= 0 {
			f.stored = append(f.stored, column)
		}
	}
	// The file's writer may not have synced it, and a commit may name only durable files.
	if disk := storage.LocalFile(r); disk != nil {
		if err := disk.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) {
			return nil, err
		}
	}
	return columns, nil
}

func (c *conversion) syncDirectories(ctx context.Context) error {
	dirs, seen := []string{""}, map[string]bool{".": true}
	for _, f := range c.files {
		for dir := path.Dir(f.name); !seen[dir]; dir = path.Dir(dir) {
			dirs, seen[dir] = append(dirs, dir), true
		}
	}
	return parallel.ForEach(ctx, len(dirs), parallelRequests, func(_ context.Context, i int) error { return storage.SyncDir(c.store, dirs[i]) })
}

func (c *conversion) transaction(declared schema.Schema) (*txlog.Transaction, error) {
	partitions, err := c.partitionColumns(declared)
	if err != nil {
		return nil, err
	}
	columns := c.columns.schema(c.note)
	for _, f := range partitions {
		if i := columns.Index(f.Name); i >= 0 {
			columns[i] = f
		} else {
			columns = append(columns, f)
		}
	}
	draft, err := definition.Define(definition.Table{Schema: columns, PartitionBy: partitions.Names()})
	if err != nil {
		return nil, err
	}
	tx := &txlog.Transaction{Operation: "CONVERT", Parameters: map[string]string{
		"numFiles": strconv.Itoa(len(c.files)), "partitionedBy": commit.Parameter(append([]string{}, draft.PartitionBy...)),
		"collectStats": "true", "sourceFormat": "parquet",
	}}
	for _, f := range c.files {
		values, err := c.partitionValues(f, partitions)
		if err != nil {
			return nil, err
		}
		tx.Adds = append(tx.Adds, &txlog.Add{
			// Under any other spelling, Spark's VACUUM would take the file for an orphan.
			Path:            partition.SparkPath(partition.EncodePath(f.name)),
			PartitionValues: values, Size: f.info.Size, ModificationTime: f.info.ModTime.UnixMilli(), DataChange: true, Stats: f.stats,
		})
	}
	if i := slices.IndexFunc(c.files, func(f *dataFile) bool { return isSpeltTwoWays(f.name) }); i >= 0 {
		c.note("the log spells paths such as %q as Spark does; delta-rs can read those files, but must not delete or update their rows", c.files[i].name)
	}
	return tx, draft.CommitIn(tx)
}

// isSpeltTwoWays reports whether Spark and delta-rs disagree on a name's form in the log.
func isSpeltTwoWays(name string) bool {
	encoded := partition.EncodePath(name)
	return partition.SparkPath(encoded) != encoded
}
