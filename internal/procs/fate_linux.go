package procs

import (
	"bytes"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	flagExiting = 0x4 // PF_EXITING

	// Fields of /proc/PID/stat, counted from the one after the command's name.
	statFlags    = 6
	statExitCode = 49
)

// ownProc reports whether /proc is that of our pid namespace. In another's, the
// pids of requests would name other processes.
var ownProc = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// Inspectable reports whether the fate and descriptors of pid can be read.
func Inspectable(pid int) bool {
	// The directory is guarded by its mode, and the links in it, like cwd, by
	// the right to trace the process.
	var target [1]byte
	_, err := unix.Readlink(path(pid, "cwd"), target[:])
	return pid > 0 && err == nil && unix.Faccessat(unix.AT_FDCWD, path(pid, "fd"), unix.R_OK, 0) == nil
}

// Inspect returns the process that the thread pid belongs to, and its fate.
func Inspect(pid int) (process int, fate Fate) {
	var buf [4096]byte
	status := read(path(pid, "status"), buf[:])
	process, err := strconv.Atoi(statusField(status, "Tgid"))
	if err != nil {
		return pid, Running
	}
	// An exiting process gives up its memory before its descriptors. Asking
	// this first keeps us from reading stat, which waits for an exec to end,
	// while that exec waits for us to answer its close.
	if statusField(status, "VmSize") != "" {
		return process, Running
	}
	return process, parseFate(read(path(pid, "task/"+strconv.Itoa(pid)+"/stat"), buf[:]))
}

// parseFate reads the content of /proc/PID/stat.
func parseFate(stat []byte) Fate {
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= statExitCode {
		return Running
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
	var buf [4096]byte
	pending, _ := strconv.ParseUint(statusField(read(path(pid, "status"), buf[:]), "SigPnd"), 16, 64)
	return pending&(1<<(unix.SIGKILL-1)) != 0
}

// path returns the name of a file about pid, which does not exist if pid cannot be named.
func path(pid int, name string) string {
	if !ownProc() {
		pid = 0
	}
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}

// read returns the start of a file in /proc, or nothing if it is unreadable.
func read(name string, buf []byte) []byte {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for {
		n, err := unix.Read(fd, buf)
		if err != unix.EINTR {
			return buf[:max(n, 0)]
		}
	}
}

// statusField returns the value of a "Name:\tvalue" line, other than the first.
func statusField(status []byte, name string) string {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.TrimSpace(value))
}
