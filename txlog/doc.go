// Package txlog reads and writes the transaction log of a Delta Lake table.
//
// A [Log] lists and replays the files under _delta_log into frozen values of
// [Snapshot], and adds versions with [Log.Commit], which applies Delta's
// conflict rules. One table of features, [Features], decides what can be read
// and written. The package knows nothing of Parquet: it reads checkpoints
// through a [CheckpointReader], and all bytes through a [Store]. Package
// checkpoint has both: Reader, and DirStore for a local directory.
//
// Snapshots share their actions with each other. Treat every action, map and
// slice that this package returns as read-only.
package txlog
