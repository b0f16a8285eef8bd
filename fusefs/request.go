package fusefs

import (
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/internal/procs"
)

// doomPoll is how often an interrupted caller is checked for a fatal signal.
const doomPoll = 50 * time.Millisecond

// request is the caller of an operation. It is not a context: any signal
// interrupts a request, and work that others share must not end with it.
type request struct {
	fs          *filesystem
	caller      fuse.Caller
	interrupted <-chan struct{}
}

func (r request) pid() int { return int(r.caller.Pid) }

// await returns the result of slow work. If the caller is being killed, it
// returns EINTR at once and lets the work finish alone.
func await[T any](r request, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		err := error(errno(syscall.EIO))
		defer func() { done <- err }()
		defer r.fs.source.Survive()
		value, err = work()
	}()
	var poll <-chan time.Time
	for interrupted := r.interrupted; ; {
		select {
		case err := <-done:
			return value, err
		case <-r.fs.ctx.Done():
			return none, errno(syscall.EIO)
		case <-interrupted:
			interrupted = nil
		case <-poll:
		}
		if procs.Doomed(r.pid()) {
			return none, errno(syscall.EINTR)
		}
		poll = time.After(doomPoll)
	}
}
