// Package fusefs mounts Delta Lake tables as ordinary directories.
//
// [Mount] serves one table, or a directory or prefix that holds tables at any
// depth. Each table shows its snapshots as plain Parquet, its rows as CSV and
// other formats, and an incoming/ directory in which each file written is one
// commit. docs/tree.md describes the tree, and docs/semantics.md what each
// system call promises.
//
// The package holds no rule of Delta: it turns requests into calls, for reading
// of packages live and engine, and for writing of package spool.
package fusefs
