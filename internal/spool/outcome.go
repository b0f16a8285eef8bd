package spool

import (
	"errors"
	"fmt"
	"slices"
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
		if m.skipped && !m.byproduct() {
			m.state = pending
			m.recordWaiting()
			continue
		}
		m.failure = nil
		m.removeRecord()
		m.linger()
	}
	j.removeDirRecord()
	if dir := j.top; dir.IsDir() {
		dir.lingers = true
		in.after(in.spool.opts.Linger, func() {
			for _, m := range j.members {
				if m.state == committed {
					m.node.remove()
				}
			}
			dir.lingers = false
			dir.prune()
		})
	}
	in.changed.Broadcast()
}

// putBack makes a job's files wait where they are. Closes of them report failure.
func (j *job) putBack(failure error) {
	for _, m := range j.members {
		m.state = pending
		m.recordWaiting()
	}
	j.removeDirRecord()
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
	in.unlocked(func() {
		if j.top.IsDir() { // by this record, recovery finishes an interrupted move
			err = in.spool.writeRecord(j.id, j.record(), false)
		}
		if err == nil {
			name, err = in.spool.state.reject(in.spool.dir, j.id, j.record(), reason)
		}
	})
	if name == "" {
		in.logger.Warn("refused", "file", j.shownPath(), "reason", printable.Line(reason))
		j.putBack(err)
		return errno(code)
	}
	in.logger.Warn("refused", "file", j.shownPath(), "kept", "rejected/"+printable.Line(name), "reason", printable.Line(summary(reason)))
	for _, m := range j.members {
		m.failure = errno(code)
		in.spool.space.move(0, m.size)
		m.node.removeRefused()
	}
	j.removeDirRecord()
	j.top.prune()
	return errno(code)
}

// removeDirRecord deletes the record of a directory's job. It alone holds the
// commit's id, so it stays until its files' own records hold that too, or are gone.
func (j *job) removeDirRecord() {
	s := j.inbox.spool
	name := s.path(j.id + recordSuffix)
	if !j.top.IsDir() || missing(name) {
		return
	}
	waits := func(m member) bool { return m.state == pending }
	for _, m := range j.members {
		if waits(m) && len(m.attempts) > 0 && s.writeRecord(m.id, m.asRecord(m.recorded), true) != nil {
			return
		}
	}
	if s.state.sync(s.dir) == nil && s.state.remove(name) == nil && slices.ContainsFunc(j.members, waits) {
		_ = s.state.sync(s.dir) // it knows nothing of their later commits
	}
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
		return own.Errno, strings.TrimRight(own.Error(), "\n") + "\n" + attemptsText(r)
	default:
		return failureErrno(cause), fmt.Sprintf("%s was not committed: %s.\nMove it back to try again.\n", j.shownPath(), strings.TrimSuffix(text, "."))
	}
}

// summary returns the first lines of a reason, as one.
func summary(reason string) string {
	const lines = 3
	parts := strings.SplitN(strings.TrimSpace(reason), "\n", lines+1)
	return strings.Join(parts[:min(len(parts), lines)], " ")
}
