package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/deltafs/deltafs/internal/maintain"
	"github.com/deltafs/deltafs/txlog"
)

// VacuumOptions configures Table.Vacuum. The zero value is the safe default.
type VacuumOptions struct {
	// Retain is how long a file is kept after the log removed it. Nil means the
	// table's delta.deletedFileRetentionDuration, and less than that needs Force.
	Retain *time.Duration
	// OrphanAge is the age at which a file that the log never named goes. Until
	// then it may be another writer's work in progress. Nil means 7 days.
	OrphanAge *time.Duration
	// DryRun reports the files and deletes none.
	DryRun bool
	// Force allows a Retain below that of the table. Without Retain, or with
	// OrphanAge, it also deletes what would be Spared.
	Force bool
	// Progress is told how many files are done.
	Progress func(done, total int64)
}

// VacuumResult reports the files that a vacuum deleted or, in a dry run, would delete.
type VacuumResult struct {
	// Files are sorted, and relative to the table's root.
	Files  []string `json:"files"`
	Bytes  int64    `json:"bytes"`
	DryRun bool     `json:"dry_run"`
	// Spared are the files that the log does not name and that stay only because
	// they are older than the table, so that none of its writers can have left them.
	Spared []string `json:"spared,omitempty"`
}

// Vacuum deletes the data, deletion vector and change files that no retained
// version needs. It commits nothing, and leaves alone hidden files and nested
// tables. After an error the result still lists what went.
func (t *Table) Vacuum(ctx context.Context, opts VacuumOptions) (VacuumResult, error) {
	gone, err := maintain.Vacuum(ctx, t.table, maintain.VacuumOptions(opts))
	return VacuumResult{Files: append([]string{}, gone.Files...), Bytes: gone.Bytes, DryRun: opts.DryRun, Spared: gone.Spared}, err
}

// CheckpointResult reports what Table.Checkpoint did.
type CheckpointResult struct {
	Version int64 `json:"version"`
	// LogFilesDeleted counts the files that had passed delta.logRetentionDuration.
	LogFilesDeleted int `json:"log_files_deleted"`
}

// Checkpoint writes a checkpoint of the latest version, then cleans the log.
func (t *Table) Checkpoint(ctx context.Context) (CheckpointResult, error) {
	version, deleted, err := maintain.Checkpoint(ctx, t.table)
	return CheckpointResult{Version: version, LogFilesDeleted: deleted}, err
}

// Restore commits a new version with the rows, schema and properties of an
// earlier one. It fails before committing if a file that it needs is gone.
func (t *Table) Restore(ctx context.Context, version int64) (Result, error) {
	result, err := maintain.Restore(ctx, t.table, version)
	return Result(result), err
}

// VerifyOptions configures Table.Verify.
type VerifyOptions struct {
	// Deep also decodes every row, and checks the statistics against them.
	Deep bool
	// Progress is told how many data files are done.
	Progress func(done, total int64)
	// Repair mends the files that Spark's VACUUM would delete because of how the log
	// spells their paths. It copies them to new names, in a commit that changes no rows.
	// It also respells the SQL in the table's definition that Spark fails on or misreads.
	Repair bool
}

// VerifyResult lists what is wrong with a table. A sound one has no faults.
type VerifyResult struct {
	// Version is the latest version, or -1 if that cannot be read.
	Version int64 `json:"version"`
	// Files counts the data files checked.
	Files  int           `json:"files"`
	Faults []txlog.Fault `json:"faults"`
	// Repaired are the files that Repair replaced, in the commit of Version. They are not among the faults.
	// The log's directory stands for the definition.
	Repaired []string `json:"repaired,omitempty"`
}

// Verify checks every file of the log, and the sizes, footers and deletion
// vectors of the latest version's files. The error is for a check that cannot run.
func (t *Table) Verify(ctx context.Context, opts VerifyOptions) (VerifyResult, error) {
	report, err := maintain.Verify(ctx, t.table, maintain.VerifyOptions(opts))
	return VerifyResult(report), err
}

// Description sums up the latest version of a table.
type Description struct {
	Location  string    `json:"location"`
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Comment   string    `json:"comment,omitempty"`
	Version   int64     `json:"version"`
	Timestamp time.Time `json:"timestamp"`
	// Schema is in Delta's JSON form, which schema.Parse reads.
	Schema           json.RawMessage   `json:"schema"`
	PartitionColumns []string          `json:"partition_columns"`
	Properties       map[string]string `json:"properties"`

	ReaderVersion int `json:"reader_version"`
	WriterVersion int `json:"writer_version"`
	// Features are those that the protocol allows. FeaturesInUse leaves out
	// the ones that bind only writers and are switched off.
	Features      []string `json:"features"`
	FeaturesInUse []string `json:"features_in_use"`
	// ReadOnly says why deltafs cannot write to the table, and is empty if it can.
	ReadOnly string `json:"read_only,omitempty"`

	Files      int `json:"files"`
	SmallFiles int `json:"small_files"`
	Partitions int `json:"partitions"`
	// Rows is nil if a file lacks statistics.
	Rows            *int64 `json:"rows"`
	DeletionVectors int    `json:"deletion_vectors"`
	DeletedRows     int64  `json:"deleted_rows"`

	Bytes Usage `json:"bytes"`
	// Advice says, in a sentence each, when optimize or vacuum would help.
	Advice []string `json:"advice"`
}

// Usage says where a table's bytes are.
type Usage struct {
	// Live is the data files of the latest version.
	Live int64 `json:"live"`
	// History is what only earlier versions need, and the table's retention still keeps.
	History int64 `json:"history"`
	// Reclaimable is what a vacuum with default options would delete now.
	Reclaimable int64 `json:"reclaimable"`
	// Unreferenced is the files that the log never named, and that are too young to delete.
	Unreferenced int64 `json:"unreferenced"`
	// Log is the commits and checkpoints.
	Log int64 `json:"log"`
}

// Describe reads the log and lists the table's directory. It opens no data file.
func (t *Table) Describe(ctx context.Context) (Description, error) {
	snap, err := t.table.Log.Latest(ctx)
	if err != nil {
		return Description{}, err
	}
	survey, err := maintain.Describe(ctx, t.table, snap)
	if err != nil {
		return Description{}, err
	}
	metadata, protocol := snap.Metadata().Clone(), snap.Protocol()
	d := Description{
		Location: t.Location(), ID: metadata.ID, Name: metadata.Name, Comment: metadata.Description,
		Version: snap.Version(), Timestamp: snap.Timestamp(),
		Schema:           json.RawMessage(snap.Schema().JSON()),
		PartitionColumns: metadata.PartitionColumns, Properties: metadata.Configuration,
		ReaderVersion: protocol.MinReaderVersion, WriterVersion: protocol.MinWriterVersion,
		Features: append([]string{}, protocol.Features()...), FeaturesInUse: snap.FeaturesInUse(),
		Files: snap.NumFiles(), SmallFiles: survey.SmallFiles, Partitions: survey.Partitions,
		DeletionVectors: survey.DeletionVectors, DeletedRows: survey.DeletedRows,
		Bytes: Usage(survey.Usage), Advice: append([]string{}, survey.Advice...),
	}
	if survey.Rows >= 0 {
		d.Rows = &survey.Rows
	}
	if err := snap.CheckWritable(); err != nil {
		d.ReadOnly = err.Error()
	}
	return d, nil
}
