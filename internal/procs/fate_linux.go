package procs

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

const (
	flagExiting = 0x4 // PF_EXITING

	// Fields of /proc/PID/stat, counted from the one after the command's name.
	statFlags    = 6
	statExitCode = 49
)

// Inspectable reports whether the fate and descriptors of pid can be read.
func Inspectable(pid int) bool {
	// The directory is guarded by its mode, and the links in it, like cwd, by
	// the right to trace the process.
	var target [1]byte
	_, err := eintr.RetryValue(func() (int, error) { return unix.Readlink(path(pid, "cwd"), target[:]) })
	if err == nil {
		err = eintr.Retry(func() error { return unix.Faccessat(unix.AT_FDCWD, path(pid, "fd"), unix.R_OK, 0) })
	}
	return pid > 0 && err == nil
}

// Inspect returns the process that the thread pid belongs to, and its fate.
func Inspect(pid int) (process int, fate Fate) {
	status, err := read(path(pid, "status"))
	if outOfSight(err) {
		return pid, Running
	}
	if process, err = strconv.Atoi(statusField(status, "Tgid")); err != nil {
		return pid, Undetermined
	}
	// An exiting process gives up its memory before its descriptors. Asking
	// this first keeps us from reading stat, which waits for an exec to end,
	// while that exec waits for us to answer its close.
	if statusField(status, "VmSize") != "" {
		return process, Running
	}
	stat, _ := read(path(pid, "task/"+strconv.Itoa(pid)+"/stat"))
	return process, parseFate(stat)
}

// parseFate reads the content of /proc/PID/stat.
func parseFate(stat []byte) Fate {
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= statExitCode {
		return Undetermined
	}
	flags, _ := strconv.ParseUint(string(fields[statFlags]), 10, 64)
	code, _ := strconv.Atoi(string(fields[statExitCode]))
	switch {
	case flags&flagExiting == 0:
		return Running
	case code&0x7f != 0:
		return Killed
	case code != 0:
		return Failed
	}
	return Exited
}

// Doomed reports whether a fatal signal waits for pid's system call to return.
func Doomed(pid int) bool {
	if pid <= 0 {
		return false
	}
	// The kernel turns a fatal signal into a SIGKILL for every thread.
	status, _ := read(path(pid, "status"))
	pending, _ := strconv.ParseUint(statusField(status, "SigPnd"), 16, 64)
	return pending&(1<<(unix.SIGKILL-1)) != 0
}
