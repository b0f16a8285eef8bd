package spool

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/metrics"
	"github.com/deltafs/deltafs/internal/printable"
)

// succeed lets the names of a committed job linger.
func (j *job) succeed() {
	in := j.inbox
	for _, m := range j.members {
		if m.aside && !m.byproduct() {
			m.state = pending
			m.keep()
			continue
		}
		m.failure = nil
		m.removeRecord()
		m.linger()
	}
	j.removeRecord()
	if dir := j.top; dir.IsDir() {
		dir.spent = true
		in.after(in.spool.opts.Linger, func() {
			for _, m := range j.members {
				if m.state == committed {
					m.node.remove()
				}
			}
			dir.spent = false
			dir.prune()
		})
	}
	in.changed.Broadcast()
}

// putBack makes a job's files wait where they are. Closes of them report failure.
func (j *job) putBack(failure error) {
	for _, m := range j.members {
		m.state = pending
		m.keep()
	}
	if j.top.IsDir() {
		j.removeRecord()
	}
	if failure != nil {
		j.inbox.logger.Error("cannot move a file to rejected/, so it stays", "file", j.shownPath(), "error", printable.Line(failure.Error()))
	}
	j.inbox.changed.Broadcast()
}

// refuse moves a job's files to rejected/, and returns the error for their writer.
func (j *job) refuse(cause error) error {
	in := j.inbox
	code, reason := j.explain(cause)
	metrics.Rejections.Inc()
	var name string
	var err error
	in.unlocked(func() { name, err = in.spool.state.reject(in.spool.dir, j.id, j.record(), reason) })
	if name == "" {
		in.logger.Warn("refused", "file", j.shownPath(), "reason", printable.Line(reason))
		j.putBack(err)
		return errno(code)
	}
	in.logger.Warn("refused", "file", j.shownPath(), "kept", "rejected/"+printable.Line(name), "reason", printable.Line(summary(reason)))
	for _, m := range j.members {
		m.failure = errno(code)
		in.spool.space.move(0, m.size)
		m.node.remove()
	}
	j.removeRecord()
	j.top.prune()
	return errno(code)
}

func (j *job) removeRecord() {
	_ = os.Remove(j.inbox.spool.path(j.id + recordSuffix)) // if it stays, it holds the commit's id
}

// explain returns the errno for a failed job, and the text of its NAME.error.
func (j *job) explain(cause error) (syscall.Errno, string) {
	text := printable.Error(cause)
	_, refused := errors.AsType[*engine.RejectedError](cause)
	own, isOwn := errors.AsType[*Error](cause)
	switch r := j.record(); {
	case errors.Is(cause, engine.ErrOutcomeUnknown):
		return syscall.EIO, unknownOutcome(r, text)
	case refused:
		return syscall.EBADMSG, cause.Error() + "\n" + attemptsText(r)
	case isOwn:
		return own.Errno, strings.TrimRight(own.Error(), "\n") + "\n"
	default:
		return failureErrno(cause), fmt.Sprintf("%s was not committed: %s\nMove it back to try again.\n", j.shownPath(), text)
	}
}

// summary returns the first lines of a reason, as one.
func summary(reason string) string {
	const lines = 3
	parts := strings.SplitN(strings.TrimSpace(reason), "\n", lines+1)
	return strings.Join(parts[:min(len(parts), lines)], " ")
}
