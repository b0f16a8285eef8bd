// Package engine reads, writes and maintains Delta Lake tables, on disk, S3,
// Azure or Google Cloud, in pure Go.
//
// Open or Create gives a Table. A Table gives a frozen Snapshot of any version,
// which can be scanned in column batches, rendered as CSV and other formats, or
// seen as a plain Parquet dataset. Each change to a Table is one atomic,
// durable commit, and other writers may commit at any time. [Table.With] gives
// any change a commit id, or a version that it must follow.
//
// A Source opens many tables that share one store and one cache.
package engine
