package spool

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
)

// maxBacklog is how many full segments a log may get ahead of a table that takes them.
const maxBacklog = 2

// logFile is a file in lines/. Its lines gather in a segment, which is sealed at
// each flush, committed and deleted. It outlives its name, so rotation loses nothing.
type logFile struct {
	inbox  *Inbox
	origin logOrigin

	mu      sync.Mutex // is never held while the inbox is locked
	changed sync.Cond  // signals that a segment has left the queue, or cannot
	split   lines.Splitter
	header  string       // as the state directory remembers it
	size    atomic.Int64 // of all that was written
	author  *Handle      // the last that wrote
	handles atomic.Int32 // that may write
	removed atomic.Bool
	synced  bool // its writer has asked for durability
	idle    bool // nothing was written since the last flush

	active  *segment
	queue   []*segment // sealed, oldest first
	running bool       // the goroutine that commits
	wake    chan struct{}
	failure error    // of the last commit
	notes   []string // the last that were logged; only that goroutine uses them
}

// logOrigin says where a log's lines go.
type logOrigin struct {
	Table rawText `json:"table"`
	// Path is the name below incoming/ with which the file was made.
	Path        rawText `json:"path"`
	MergeSchema bool    `json:"mergeSchema,omitempty"`
	// User made the file.
	User rawText `json:"user,omitempty"`
}

func (in *Inbox) newLogFile(origin logOrigin) *logFile {
	l := &logFile{inbox: in, origin: origin, wake: make(chan struct{}, 1)}
	l.changed.L = &l.mu
	return l
}

func (l *logFile) shownPath() string { return "incoming/" + printable.Line(string(l.origin.Path)) }

// write adds p at off, or at the end if the handle appends. If it fails, nothing has changed.
func (l *logFile) write(h *Handle, p []byte, off int64) error {
	spool := l.inbox.spool
	if err := spool.reserve(int64(len(p))); err != nil {
		return err
	}
	defer spool.space.move(-int64(len(p)), 0) // the segments count what they keep
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.backlog() > maxBacklog*lines.BatchBytes && l.failure == nil && l.running {
		l.changed.Wait()
	}
	if h.appends {
		off = l.size.Load()
	} else if off < l.size.Load() {
		return refusal(syscall.EPERM, "%s can only be added to: open it with >> or O_APPEND", l.shownPath())
	}
	if spool.closing.Err() != nil || !l.start() {
		return errUnmounting
	}
	if err := l.store(l.split.Split(p)); err != nil {
		return refusal(failureErrno(err), "cannot keep the lines of %s: %v", l.shownPath(), err)
	}
	l.size.Store(off + int64(len(p)))
	l.author, l.idle, h.killed = h, false, false
	return nil
}

func (l *logFile) backlog() (bytes int64) {
	for _, seg := range l.queue {
		bytes += seg.size
	}
	return bytes
}

// store puts all the pieces in segments and moves on to next, or does neither.
func (l *logFile) store(pieces []lines.Piece, next lines.Splitter) (err error) {
	if l.split.Tail().Header != next.Tail().Header && next.Header() != l.header {
		if err := l.inbox.rememberHeader(l.origin.Path, next.Header()); err != nil {
			return err
		}
		l.header = next.Header()
	}
	active, queued, before := l.active, len(l.queue), int64(0)
	if active != nil {
		before = active.size
	}
	for i := 0; i < len(pieces) && err == nil; i++ {
		if err = l.openSegment(pieces[i].Layout); err == nil {
			err = l.active.add(pieces[i].Data)
		}
	}
	if err != nil {
		for _, seg := range append(l.queue[queued:], l.active) {
			if seg != nil && seg == active {
				seg.cutTo(before)
			} else if seg != nil {
				_ = seg.remove()
			}
		}
		l.active, l.queue = active, l.queue[:queued]
		return err
	}
	if l.split = next; l.active != nil && l.active.size >= lines.BatchBytes {
		l.seal()
	} else if len(l.queue) > queued {
		l.hurry()
	}
	return nil
}

// openSegment makes the active segment one for lines of a layout.
func (l *logFile) openSegment(layout lines.Layout) error {
	if l.active != nil && l.active.layout == layout {
		return nil
	}
	seg, err := l.inbox.spool.newSegment(l.origin, layout)
	if err != nil {
		return err
	}
	if l.active != nil {
		l.queue = append(l.queue, l.active)
	}
	l.active = seg
	return nil
}

// seal hands the active segment to the goroutine that commits.
func (l *logFile) seal() {
	old := l.active
	if old == nil || old.size == 0 && len(l.split.Tail().Data) > 0 {
		return
	}
	if l.active = nil; l.synced && l.syncTail() != nil && l.active == nil {
		l.active = old // it holds the only durable copy of the tail
		return
	}
	old.cutTo(old.size)
	l.queue = append(l.queue, old)
	l.hurry()
}

func (l *logFile) hurry() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// sync makes all that was written outlast a power cut.
func (l *logFile) sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.running && l.failure != nil {
		return errUnmounting
	}
	l.synced = true
	if err := errors.Join(l.syncTail(), l.syncSegments()); err != nil {
		return refusal(failureErrno(err), "cannot sync the lines of %s: %v", l.shownPath(), err)
	}
	return nil
}

// syncTail keeps the unfinished line after the whole ones, where the rest of it will land.
func (l *logFile) syncTail() error {
	tail := l.split.Tail()
	if len(tail.Data) == 0 {
		return nil
	}
	if err := l.openSegment(tail.Layout); err != nil {
		return err
	}
	return errors.Join(l.active.hold(tail.Data), l.active.sync())
}

func (l *logFile) syncSegments() (err error) {
	for _, seg := range l.queue {
		err = errors.Join(err, seg.sync())
	}
	if l.active != nil {
		err = errors.Join(err, l.active.sync())
	}
	return err
}

// truncate starts the file afresh. The lines that it had still commit.
func (l *logFile) truncate(size int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if size == l.size.Load() {
		return nil
	} else if size != 0 {
		return refusal(syscall.EPERM, "%s can only be added to, or emptied", l.shownPath())
	}
	if err := l.store(l.split.End()); err != nil {
		return err
	}
	l.size.Store(0)
	return nil
}

// release ends a handle. The line that a killed writer left unfinished
// ends too, or the next writer's first line would continue it.
func (l *logFile) release(h *Handle) {
	if !h.writable {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handles.Add(-1); h.killed && l.author == h && l.running {
		_ = l.store(l.split.End()) // after a failure the line stays unfinished
	}
}
