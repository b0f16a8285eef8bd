package spool

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/procs"
	"github.com/deltafs/deltafs/internal/ways"
)

// inLines reports whether the files in dir are logs.
func (dir *Node) inLines() bool {
	for dir != nil && !dir.fixed {
		dir = dir.parent
	}
	return dir != nil && slices.ContainsFunc(dir.ways, func(w ways.Way) bool { return w.Name == ways.Lines })
}

// createLog is Create in lines/. It unlocks the inbox meanwhile.
func (dir *Node) createLog(name string, attr Attr, flags int) (*Node, *Handle, error) {
	in := dir.inbox
	l := in.newLogFile(logOrigin{Table: rawText(in.location), Path: rawText(path.Join(dir.path(), name)), MergeSchema: dir.options().MergeSchema})
	var err error
	in.unlocked(func() {
		l.origin.User = rawText(procs.UserName(attr.UID))
		table, _ := in.table.Describe(in.spool.ctx) // while the store is away, lines are still kept
		var header []byte
		if header, err = os.ReadFile(in.files.header(l.origin.Path)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		l.header = string(header)
		l.split = lines.NewSplitter(name, l.header, table, l.origin.MergeSchema)
	})
	if err == nil {
		err = dir.checkTarget(name, false, true)
	}
	if err != nil {
		return nil, nil, err
	}
	n := in.newNode(false, attr)
	n.drop = &drop{node: n, state: logging, log: l}
	dir.attach(name, n)
	return n, n.drop.logHandle(flags), nil
}

// header returns the path of the file that remembers a log's header, for when
// the file is rotated or the mount restarts, and its writer goes on without one.
func (s tableDir) header(log rawText) string {
	return filepath.Join(s.dir, "headers", tableKey(string(log)))
}

func (in *Inbox) rememberHeader(log rawText, header string) error {
	guard, err := in.spool.state.lock()
	if err != nil {
		return err
	}
	defer guard.Close()
	name := in.files.header(log)
	if err := in.files.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	return in.files.replace(name, []byte(header))
}

// logDrop returns n's content if n is a file in lines/.
func (n *Node) logDrop() *drop {
	n.inbox.mu.Lock()
	defer n.inbox.mu.Unlock()
	if n.drop != nil && n.drop.log != nil {
		return n.drop
	}
	return nil
}

func (d *drop) openLog(flags int) (*Handle, error) {
	if writable(flags) && flags&os.O_TRUNC != 0 {
		if err := d.logChanged(d.log.truncate(0)); err != nil {
			return nil, err
		}
	}
	return d.logHandle(flags), nil
}

func (d *drop) logHandle(flags int) *Handle {
	if writable(flags) {
		d.log.handles.Add(1)
	}
	return &Handle{drop: d, writable: writable(flags), appends: flags&os.O_APPEND != 0}
}

// logChanged lets stat show a change to a log, and passes its error on.
func (d *drop) logChanged(err error) error {
	d.node.inbox.mu.Lock()
	defer d.node.inbox.mu.Unlock()
	if err == nil {
		d.size, d.node.attr.ModTime = d.log.size.Load(), time.Now()
	}
	return err
}

// closed notes whether a close by the thread pid was its death.
func (l *logFile) closed(h *Handle, pid int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.author == h && len(l.split.Tail().Data) > 0 {
		_, fate := procs.Inspect(pid)
		h.killed = fate == procs.Killed
	}
}

// refuseRead keeps a log from being copied. Its committed bytes are gone, and a
// copy in lines/, as logrotate can make, would double its rows.
func (l *logFile) refuseRead() error {
	return refusal(syscall.EPERM, "%s cannot be read: its lines are in the table. Rotate it by renaming, without copying or compression", l.shownPath())
}

// checkLogMove returns why a rename from one directory to another would change how lines are read, if so.
func checkLogMove(from, to *Node) error {
	switch {
	case !from.inLines() && to.inLines():
		return errno(syscall.EXDEV) // mv then copies
	case from.inLines() && (!to.inLines() || from.options().MergeSchema != to.options().MergeSchema):
		return refusal(syscall.EPERM, "a file in %s cannot move to another way to write", from.shownPath())
	}
	return nil
}
