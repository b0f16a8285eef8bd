package procs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

const (
	// stallLimit bounds one step of a search, which may block on a lock in the kernel.
	stallLimit = 3 * time.Second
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
	load, _ := read("/proc/loadavg") // without it, a search looks at every process
	load = bytes.TrimSpace(load)
	newest, _ := strconv.Atoi(string(load[bytes.LastIndexByte(load, ' ')+1:]))
	return Epoch{newest: newest, at: time.Now()}
}

// Run searches for a holder of the file.
func (s Search) Run() Hold {
	return unlessStalled(stallLimit, func(step func()) Hold { return runningSearch{s, step}.run() })
}

// unlessStalled returns what search does, or Unknown once that has taken no step for a whole period.
// A search that is only slow goes on, or a busy mount would let a last close return before its commit.
func unlessStalled(period time.Duration, search func(step func()) Hold) Hold {
	var stepped atomic.Bool
	result := make(chan Hold, 1)
	go func() { result <- search(func() { stepped.Store(true) }) }()
	for {
		select {
		case hold := <-result:
			return hold
		case <-time.After(period):
			if !stepped.Swap(false) {
				return Unknown
			}
		}
	}
}

// runningSearch calls step for each process and descriptor that it looks at.
type runningSearch struct {
	Search
	step func()
}

func (s runningSearch) run() Hold {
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
		case err == nil, gone(err), errors.Is(err, fs.ErrPermission) && exiting(pid):
		default:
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
		born, err := bornBetween(since, now)
		if err != nil {
			return Unknown
		}
		for _, pid := range born {
			s.step()
			held := false
			process, err := processOf(pid)
			if err == nil && !seen[process] {
				seen[process] = true
				held, err = s.heldByChild(pid)
			}
			if held {
				return Held
			} else if err != nil && !outOfSight(err) {
				return Unknown
			}
		}
		since = now
	}
	return Free
}

func exiting(pid int) bool {
	status, err := read(path(pid, "status"))
	return gone(err) || err == nil && statusField(status, "VmSize") == ""
}

func processOf(pid int) (int, error) {
	status, err := read(path(pid, "status"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(statusField(status, "Tgid"))
}

// bornBetween returns at least the processes that were born between two epochs.
func bornBetween(from, to Epoch) ([]int, error) {
	var pids []int
	ordered := from.newest != 0 && from.newest <= to.newest && to.at.Sub(from.at) < wrapAge
	if ordered && to.newest-from.newest <= probeLimit {
		for pid := from.newest + 1; pid <= to.newest; pid++ {
			pids = append(pids, pid)
		}
		return pids, nil
	}
	names, err := list("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && (!ordered || pid > from.newest) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// heldByChild looks at a process that has not touched the file. One that
// another thread of the writer has just forked holds every descriptor until its
// exec, and is waited for, so that the writer's own close gets the answer.
func (s runningSearch) heldByChild(pid int) (bool, error) {
	for deadline := time.Now().Add(execGrace); ; time.Sleep(time.Millisecond) {
		held, untilExec, err := s.heldBy(pid)
		if !held || !untilExec || time.Now().After(deadline) {
			return held, err
		}
	}
}

// heldBy reports whether pid can write to the file, and whether an exec would end that.
func (s runningSearch) heldBy(pid int) (held, untilExec bool, err error) {
	fds, err := list(path(pid, "fd"))
	s.step()
	for _, fd := range fds {
		s.step()
		switch flags, fdErr := s.openFlags(pid, fd); {
		case gone(fdErr):
		case fdErr != nil:
			err = fdErr
		case flags&unix.O_ACCMODE == unix.O_RDONLY:
		case flags&unix.O_CLOEXEC == 0:
			return true, false, nil
		default:
			held = true
		}
	}
	if held || err != nil || !s.Mappings {
		return held, held, err
	}
	held, err = s.mappedBy(pid)
	return held, false, err
}

// openFlags returns the flags of a descriptor of pid, or O_RDONLY if it is of another file.
func (s Search) openFlags(pid int, fd string) (uint64, error) {
	var st unix.Statx_t
	statErr := eintr.Retry(func() error { // AT_STATX_DONT_SYNC keeps the kernel from asking the mount
		return unix.Statx(unix.AT_FDCWD, path(pid, "fd/"+fd), unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &st)
	})
	if gone(statErr) || statErr == nil && s.File != (File{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}) {
		return unix.O_RDONLY, nil
	}
	info, err := read(path(pid, "fdinfo/"+fd))
	if err != nil {
		return 0, err
	}
	// The stat of a file on another, broken mount fails too.
	if inode := statusField(info, "ino"); statErr != nil && inode != "" && inode != strconv.FormatUint(s.File.Inode, 10) {
		return unix.O_RDONLY, nil
	} else if statErr != nil {
		return 0, statErr
	}
	return strconv.ParseUint(statusField(info, "flags"), 8, 32)
}

func (s Search) mappedBy(pid int) (bool, error) {
	maps, err := read(path(pid, "maps"))
	file := fmt.Sprintf(" %02x:%02x %d ", unix.Major(s.File.Device), unix.Minor(s.File.Device), s.File.Inode)
	for line := range strings.Lines(string(maps)) {
		_, rights, _ := strings.Cut(line, " ")
		if strings.Contains(rights, file) && rights[1] == 'w' && rights[3] == 's' {
			return true, nil
		}
	}
	return false, err
}
