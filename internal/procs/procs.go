// Package procs answers the two questions that FUSE leaves open when a
// descriptor is closed: whether its process is dying, and whether anyone can
// still write to the file. It reads /proc, so elsewhere than on Linux no process
// can be inspected.
//
// A pid here is what FUSE reports: the id of a thread, or 0 for a caller outside
// our pid namespace.
package procs

import "time"

// File identifies a file as stat does.
type File struct {
	Device, Inode uint64
}

// Fate is the state of a process that is closing a descriptor.
type Fate int

const (
	// Running is a process that called close, or one that cannot be inspected.
	Running Fate = iota
	// Exited is a process that is exiting with status 0.
	Exited
	// Failed is a process that is exiting with another status.
	Failed
	// Killed is a process that a signal is ending.
	Killed
	// Undetermined is a process about which /proc failed to answer, as when we
	// are out of descriptors. It may be any of the above.
	Undetermined
)

// Epoch is a moment in the sequence of process births.
type Epoch struct {
	newest int // the last pid given out, or 0 if unknown
	at     time.Time
}

// Search describes who may hold a file open for writing.
type Search struct {
	File File
	// Known are the processes that opened, wrote or closed the file. They are
	// looked at in order.
	Known []int
	// KnownOnly leaves out all other processes.
	KnownOnly bool
	// Since is when the file was opened. Any process born later may have
	// inherited a descriptor.
	Since Epoch
	// Mappings counts a shared writable mapping as a hold too.
	Mappings bool
}

// Hold is the result of a search.
type Hold int

const (
	// Free means that nobody can write to the file any more.
	Free Hold = iota
	// Held means that somebody can.
	Held
	// Unknown means that /proc failed to answer, or took too long.
	Unknown
)
