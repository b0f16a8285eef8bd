package procs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// searchDeadline bounds a search, which may block on a lock in the kernel.
	searchDeadline = 3 * time.Second
	// execGrace is how long a child is given to lose a close-on-exec descriptor.
	execGrace = 500 * time.Millisecond
	// Beyond probeLimit new pids, listing /proc is cheaper than trying each.
	probeLimit = 256
	// After wrapAge, pids may have gone all the way round since an epoch.
	wrapAge = 5 * time.Second
	// birthRounds bounds the search for processes born during the search.
	birthRounds = 4
)

// Now returns the current epoch.
func Now() Epoch {
	var buf [128]byte
	load := bytes.TrimSpace(read("/proc/loadavg", buf[:]))
	newest, _ := strconv.Atoi(string(load[bytes.LastIndexByte(load, ' ')+1:]))
	return Epoch{newest: newest, at: time.Now()}
}

// Run searches for a holder of the file.
func (s Search) Run() Hold {
	result := make(chan Hold, 1)
	go func() { result <- s.run() }()
	select {
	case hold := <-result:
		return hold
	case <-time.After(searchDeadline):
		return Unknown
	}
}

func (s Search) run() Hold {
	seen := make(map[int]bool)
	for _, pid := range s.Known {
		if pid <= 0 {
			return Unknown
		}
		if seen[pid] {
			continue
		}
		seen[pid] = true
		switch held, _, err := s.heldBy(pid); {
		case held:
			return Held
		case errors.Is(err, fs.ErrPermission) && !exiting(pid):
			return Unknown
		}
	}
	if s.KnownOnly {
		return Free
	}
	// The server's own threads are born all the time, and inherit nothing.
	seen[os.Getpid()] = true
	since := s.Since
	for range birthRounds {
		now := Now()
		if now.newest == since.newest && now.newest != 0 && now.at.Sub(since.at) < wrapAge {
			break
		}
		for _, pid := range bornBetween(since, now) {
			if process, ok := processOf(pid); ok && !seen[process] {
				seen[process] = true
				if s.heldByChild(pid) {
					return Held
				}
			}
		}
		since = now
	}
	return Free
}

func exiting(pid int) bool {
	var buf [4096]byte
	return statusField(read(path(pid, "status"), buf[:]), "VmSize") == ""
}

func processOf(pid int) (process int, ok bool) {
	var buf [512]byte
	process, err := strconv.Atoi(statusField(read(path(pid, "status"), buf[:]), "Tgid"))
	return process, err == nil
}

// bornBetween returns at least the processes that were born between two epochs.
func bornBetween(from, to Epoch) []int {
	var pids []int
	ordered := from.newest != 0 && from.newest <= to.newest && to.at.Sub(from.at) < wrapAge
	if ordered && to.newest-from.newest <= probeLimit {
		for pid := from.newest + 1; pid <= to.newest; pid++ {
			pids = append(pids, pid)
		}
		return pids
	}
	names, _ := list("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && (!ordered || pid > from.newest) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// heldByChild looks at a process that has not touched the file. One that
// another thread of the writer has just forked holds every descriptor until its
// exec, and is waited for, so that the writer's own close gets the answer.
func (s Search) heldByChild(pid int) bool {
	for deadline := time.Now().Add(execGrace); ; time.Sleep(time.Millisecond) {
		held, untilExec, _ := s.heldBy(pid)
		if !held || !untilExec || time.Now().After(deadline) {
			return held
		}
	}
}

// heldBy reports whether pid can write to the file, and whether an exec would end that.
func (s Search) heldBy(pid int) (held, untilExec bool, err error) {
	fds, err := list(path(pid, "fd"))
	for _, fd := range fds {
		// AT_STATX_DONT_SYNC keeps the kernel from asking the mount.
		var st unix.Statx_t
		statErr := unix.Statx(unix.AT_FDCWD, path(pid, "fd/"+fd), unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &st)
		if statErr != nil || s.File != (File{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}) {
			continue
		}
		var buf [256]byte
		flags, _ := strconv.ParseUint(statusField(read(path(pid, "fdinfo/"+fd), buf[:]), "flags"), 8, 32)
		if flags&unix.O_ACCMODE == unix.O_RDONLY {
			continue
		}
		if flags&unix.O_CLOEXEC == 0 {
			return true, false, nil
		}
		held = true
	}
	return held || s.Mappings && s.mappedBy(pid), held, err
}

func (s Search) mappedBy(pid int) bool {
	maps, _ := os.ReadFile(path(pid, "maps"))
	file := fmt.Sprintf(" %02x:%02x %d ", unix.Major(s.File.Device), unix.Minor(s.File.Device), s.File.Inode)
	for line := range strings.Lines(string(maps)) {
		_, rights, _ := strings.Cut(line, " ")
		if strings.Contains(rights, file) && rights[1] == 'w' && rights[3] == 's' {
			return true
		}
	}
	return false
}

// list returns the names in a directory, without the cost of an os.File.
func list(dir string) ([]string, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var names []string
	var buf [8192]byte
	for {
		n, err := unix.ReadDirent(fd, buf[:])
		if err == unix.EINTR {
			continue
		}
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}
