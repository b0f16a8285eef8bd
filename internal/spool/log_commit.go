package spool

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime/debug"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
	faults "github.com/deltafs/deltafs/internal/refusal"
)

// start makes sure that a goroutine commits the log's lines, unless the spool is closed.
func (l *logFile) start() bool {
	s := l.inbox.spool
	if !l.running && s.enter() {
		l.running = true
		s.setRunning(l, true)
		go l.run()
	}
	return l.running
}

func (s *Spool) setRunning(l *logFile, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.logs, l); running {
		s.logs[l] = true
	}
}

// run commits segments until there is nothing left, or the mount ends.
func (l *logFile) run() {
	s := l.inbox.spool
	defer s.commits.Done()
	ticker := time.NewTicker(s.opts.Flush)
	defer ticker.Stop()
	for again := true; again; {
		due := true
		select {
		case <-ticker.C:
		case <-s.closing.Done():
		case <-l.wake:
			due = false
		}
		again = l.step(due)
	}
}

// step commits the sealed segments and, if a flush is due, the active one. It
// reports whether any lines are left.
func (l *logFile) step(due bool) bool {
	s := l.inbox.spool
	l.mu.Lock()
	defer l.mu.Unlock()
	closing := s.closing.Err() != nil
	if due || closing {
		l.finishLines(closing)
	}
	if due || closing || l.failure == nil {
		l.commitQueue()
	}
	if !closing && (l.active != nil || len(l.queue) > 0 || len(l.split.Tail().Data) > 0) {
		return true
	}
	if l.active != nil || len(l.queue) > 0 {
		l.leave()
	}
	l.running = false
	s.setRunning(l, false)
	l.changed.Broadcast()
	return false
}

// finishLines seals what there is at a flush. While commits fail the active
// segment goes on growing, so that an outage does not leave thousands of small ones.
func (l *logFile) finishLines(closing bool) {
	var err error
	if closing || l.removed.Load() && l.handles.Load() == 0 {
		err = l.store(l.split.End())
	} else if l.idle {
		err = l.store(l.split.Idle())
	}
	if err != nil {
		l.inbox.logger.Error("cannot keep an unfinished line", "file", l.shownPath(), "error", printable.Line(err.Error()))
	}
	if l.idle = true; closing || l.failure == nil {
		l.seal()
	}
}

// commitQueue commits the segments that are sealed now, in order, unlocking the log meanwhile.
func (l *logFile) commitQueue() {
	for range len(l.queue) {
		seg := l.queue[0]
		l.mu.Unlock()
		err := l.commit(seg)
		l.mu.Lock()
		if err == nil {
			err = seg.remove()
		}
		l.changed.Broadcast()
		if err != nil && (l.failure == nil || l.failure.Error() != err.Error()) {
			l.inbox.logger.Error("cannot commit lines, so they wait", "file", l.shownPath(), "error", printable.Line(err.Error()))
		}
		if l.failure = err; err != nil {
			return
		}
		l.queue = slices.Delete(l.queue, 0, 1)
	}
}

// leave keeps the segments that did not commit for the next mount.
func (l *logFile) leave() {
	l.failure = errors.Join(errUnmounting, l.failure, l.syncSegments())
	l.inbox.logger.Warn("lines are left in the state directory for the next mount", "file", l.shownPath())
	for _, seg := range append(l.queue, l.active) {
		if seg != nil {
			seg.file.Close()
		}
	}
	l.active, l.queue = nil, nil
}

// FlushLines commits the whole lines of all files in lines/, and returns once it has or cannot.
func (s *Spool) FlushLines() (err error) {
	s.mu.Lock()
	logs := slices.Collect(maps.Keys(s.logs))
	s.mu.Unlock()
	for _, l := range logs {
		err = errors.Join(err, l.flush())
	}
	return err
}

func (l *logFile) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seal(); len(l.queue) == 0 {
		return nil
	}
	l.failure = nil
	l.hurry()
	for last := l.queue[len(l.queue)-1]; slices.Contains(l.queue, last) && l.failure == nil; {
		l.changed.Wait()
	}
	if l.failure != nil {
		return errno(failureErrno(l.failure))
	}
	return nil
}

// commit gets each line of a segment into the table or into rejected/. It can be
// interrupted and run again, also by another mount.
func (l *logFile) commit(seg *segment) (err error) {
	in := l.inbox
	defer func() {
		if cause := recover(); cause != nil {
			in.logger.Error("panic in a commit of lines", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	defer in.takeTurn(false)()
	done, err := seg.readProgress()
	if err == nil && done.Rejected == "" {
		done.Bad, err = l.load(seg, done)
	}
	if err != nil || done.Bad.Count == 0 {
		return err
	}
	return l.reject(seg, done)
}

// load commits a segment's good lines, unless an earlier try did, and returns the bad ones.
func (l *logFile) load(seg *segment, done progress) (lines.Rejects, error) {
	in, ctx := l.inbox, l.inbox.spool.ctx
	table, err := in.table.Describe(ctx)
	if err != nil {
		return lines.Rejects{}, err
	}
	since := in.table.Version(ctx) // before the search, so that a later one covers all that this does not
	batch, err := seg.read()
	if err != nil {
		return lines.Rejects{}, err
	}
	if done.Since != nil {
		find := in.table.FindCommit
		if seg.unanswered {
			find = in.table.SettleCommit
		}
		switch _, found, err := find(ctx, seg.id, *done.Since); {
		case found:
			return done.Bad, nil
		case errors.Is(err, engine.ErrOutcomeUnknown):
			return batch.Reject(table, "it may be in the table, so look for it first: "+err.Error()), nil
		case err != nil && !errors.Is(err, engine.ErrNoTable):
			return lines.Rejects{}, err
		}
	}
	save := func(bad lines.Rejects) error { return seg.writeProgress(progress{Since: &since, Bad: bad}) }
	bad, err := lines.Load(batch, table, save, func(file []byte, omit lines.Omit) ([]faults.Fault, error) { return l.append(seg.id, file, omit) })
	seg.unanswered = errors.Is(err, engine.ErrOutcomeUnknown)
	return bad, err
}

// append is a [lines.Commit].
func (l *logFile) append(id string, file []byte, omit lines.Omit) ([]faults.Fault, error) {
	in, name := l.inbox, string(l.origin.Path)
	part := engine.Input{Name: path.Base(name), Dir: path.Dir(name), Data: input.LogLines{ReaderAt: bytes.NewReader(file)}, Size: int64(len(file))}
	result, err := in.table.Append(in.spool.ctx, []engine.Input{part}, engine.AppendOptions{
		MergeSchema: l.origin.MergeSchema, CommitID: id, UserName: string(l.origin.User), MaxErrors: new(int64(-1)),
		KeepBadRows: func(bad []engine.BadRows) (func(), error) {
			return nil, omit(bad[0].Data, bad[0].Rows, faultsOf(bad[0].Reason))
		},
	})
	if rejected, ok := errors.AsType[*engine.RejectedError](err); ok && len(rejected.Faults) > 0 {
		return faultsOf(rejected), nil
	}
	if len(result.Notes) > 0 && !slices.Equal(result.Notes, l.notes) {
		l.notes = result.Notes
		for _, note := range result.Notes {
			in.logger.Info("note", "file", l.shownPath(), "text", note)
		}
	}
	if result.Committed {
		in.logger.Debug("committed", "file", l.shownPath(), "version", result.Version, "rows", result.RowsAdded)
	}
	return nil, err
}

func faultsOf(e *engine.RejectedError) (list []faults.Fault) {
	for _, f := range e.Faults {
		list = append(list, faults.Fault{Line: f.Line, Column: f.Column, Value: f.Value, Rule: f.Rule, Remedy: f.Remedy})
	}
	return list
}
