// Package checkpoint reads and writes the Parquet files that hold the whole
// state of a Delta Lake table at one version.
//
// [Reader] decodes classic checkpoints, the parts of multi-part ones, V2
// checkpoints and their sidecars. Package txlog decides which files to read, and
// falls back from damaged ones. [Write] stores a snapshot as a checkpoint.
//
// [DirStore] gives both packages a local directory to work in.
package checkpoint
