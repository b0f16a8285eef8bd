package engine

import "io"

// Input is a file to load: Parquet, CSV, TSV, JSONL, a JSON array or XLSX,
// plain or compressed with gzip or zstd.
type Input struct {
	// Name is the file's name without its directory. It appears in messages
	// and in the commit, and settles the format where the content does not.
	Name string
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
	// CommitID identifies the commit to [Table.FindCommit]. It is random if
	// empty.
	CommitID string
	// Progress, if set, is told how many bytes of the input have been read.
	Progress func(done, total int64)
}
