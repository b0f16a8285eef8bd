//go:build !linux

package procs

// Inspectable reports whether the fate and descriptors of pid can be read.
func Inspectable(pid int) bool { return false }

// Inspect returns the process that the thread pid belongs to, and its fate.
func Inspect(pid int) (process int, fate Fate) { return pid, Running }

// Doomed reports whether a fatal signal waits for pid's system call to return.
func Doomed(pid int) bool { return false }

// Now returns the current epoch.
func Now() Epoch { return Epoch{} }

// Run searches for a holder of the file.
func (s Search) Run() Hold { return Unknown }
