package spool

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

// Working copies have an inbox of their own. In it only the files of a copy have
// final names, and one that commits stays, as unchanged, in place of lingering.

const (
	// editDir starts the paths of working copies. No name in incoming/ can be the same.
	editDir = "edit\x00"
	// emptyGrace is how long an emptied file waits for its editor to open it again.
	emptyGrace = time.Second
)

// copyFile is rows.csv or rows.xlsx of a working copy, whatever has its name at the moment.
type copyFile struct {
	*engine.WorkingCopy
	backup string // the path of its last saved content
	size   int64  // of that
	attr   Attr
}

// shownPath spells the path of a record for messages.
func shownPath(name string) string {
	if rest, ok := strings.CutPrefix(name, editDir); ok {
		return "edit" + printable.Line(rest)
	}
	return "incoming/" + printable.Line(name)
}

// editHint warns against taking a working copy's file for new rows.
func (r record) editHint() string {
	if !strings.HasPrefix(string(r.Path), editDir) {
		return ""
	}
	return "It is from a working copy. Do not move it to incoming/, which would append all its rows.\n"
}

// Edit returns the directory edit/ of the table at a location.
func (s *Spool) Edit(location string, table Table) *Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inboxes[editDir+location]
	if in == nil {
		in = newInbox(s, location, nil)
		in.table, in.edit = saver{table, in}, in.newNode(true, Attr{})
		in.root.attach(editDir, in.edit)
		s.inboxes[editDir+location] = in
	}
	return in.edit
}

// CheckOut makes a working copy of snap in edit/.
func (dir *Node) CheckOut(ctx context.Context, name string, attr Attr, snap *engine.Snapshot) (*Node, error) {
	in := dir.inbox
	if len(name) > maxName {
		return nil, errno(syscall.ENAMETOOLONG)
	}
	n := in.newNode(true, attr)
	n.attr.Mode, n.copyFiles = attr.Mode, map[string]*copyFile{}
	attr.Mode &= 0o666
	var err error
	for _, format := range []engine.Format{engine.CSV, engine.XLSX} {
		if err == nil {
			err = n.checkOut(ctx, format, attr, snap)
		}
	}
	if errors.Is(err, engine.ErrTooLarge) && len(n.copyFiles) > 0 {
		in.logger.Info("a working copy has no rows.xlsx", "copy", printable.Line(name), "cause", printable.Line(err.Error()))
		err = nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, refused := errors.AsType[*engine.RejectedError](err); refused {
		err = refusal(syscall.EPERM, "%v", err)
	} else if err == nil && dir.children[name] != nil {
		err = errno(syscall.EEXIST)
	} else if err == nil {
		err = dir.checkWritable()
	}
	if err != nil {
		n.remove()
		return nil, err
	}
	dir.attach(name, n)
	return n, nil
}

// checkOut gives a file to a working copy that is not yet in the tree.
func (dir *Node) checkOut(ctx context.Context, format engine.Format, attr Attr, snap *engine.Snapshot) (err error) {
	s, name := dir.inbox.spool, "rows."+string(format)
	f := &copyFile{attr: attr}
	f.backup, f.size, err = s.newFile(func(w io.Writer) (err error) {
		f.WorkingCopy, err = snap.CheckOut(ctx, w, format)
		return err
	})
	if err != nil {
		return err
	}
	dir.copyFiles[name] = f
	content, _, err := s.newFile(copyOf(f.backup))
	if err != nil {
		return err
	}
	dir.inbox.mu.Lock()
	defer dir.inbox.mu.Unlock()
	return dir.putUnchanged(name, content)
}

// putUnchanged gives a file of a working copy its saved content, from a file that newFile made.
func (dir *Node) putUnchanged(name, content string) error {
	f := dir.copyFiles[name]
	n := dir.inbox.newNode(false, f.attr)
	dir.attach(name, n)
	d := n.newDrop()
	d.size, d.unchanged = f.size, true
	err := os.Rename(content, d.path())
	if err != nil {
		n.remove()
	}
	return err
}

// removeRefused removes a file whose content was refused. That of a working copy gets its saved content back.
func (n *Node) removeRefused() {
	dir, name, truncated := n.parent, n.name, n.drop.truncated
	if n.remove(); dir == nil || dir.copyFiles[name] == nil || dir.children[name] != nil {
		return
	}
	// The inbox stays locked, so that no writer finds the name free and starts an empty file.
	s, f := dir.inbox.spool, dir.copyFiles[name]
	content := s.path(s.newID())
	file, err := os.OpenFile(content, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = errors.Join(copyOf(f.backup)(file), file.Close())
	}
	if err == nil {
		s.space.move(f.size, 0)
		err = dir.putUnchanged(name, content)
	}
	if err != nil {
		_ = os.Remove(content)
		dir.inbox.logger.Error("cannot restore a working copy", "copy", dir.shownPath(), "error", printable.Line(err.Error()))
		return
	}
	dir.children[name].drop.unseen = truncated
}

// checkUnseen refuses to add to restored content that nobody has read, as in
// "echo HEADER > rows.csv; cat ROWS >> rows.csv", which would double the rows.
func (d *drop) checkUnseen(flags int) error {
	if d.unseen && writable(flags) && flags&os.O_APPEND != 0 {
		return refusal(syscall.EPERM, "the last save of %s was refused, and its earlier rows are back: read it before adding to it", d.node.shownPath())
	}
	d.unseen = false
	return nil
}

// refuseIfLeftEmpty refuses the file of a working copy, unless its editor goes on to fill it.
func (d *drop) refuseIfLeftEmpty() {
	in := d.node.inbox
	in.after(emptyGrace, func() {
		if d.state == pending && d.size == 0 && len(d.writers) == 0 && d.node.copyFile() != nil {
			_ = d.refuseEmpty() // nobody is left to tell; the job logs it
		}
	})
}

func (d *drop) refuseEmpty() error {
	s := d.node.inbox.spool
	if !s.enter() {
		return errUnmounting
	}
	defer s.commits.Done()
	return d.node.newJob().refuse(refusal(syscall.EBADMSG, "%s is empty. To delete every row, use deltafs delete.", d.node.shownPath()))
}

// copyFile returns the file of a working copy that n is, or nil.
func (n *Node) copyFile() *copyFile {
	if n.parent == nil {
		return nil
	}
	return n.parent.copyFiles[n.name]
}

// endCopy deletes what n keeps as a working copy, if it is one.
func (n *Node) endCopy() {
	for _, f := range n.copyFiles {
		n.inbox.spool.removeFile(f.backup, f.size)
	}
	n.copyFiles = nil
}

// saver is the table of the inbox of working copies. What it is given to append, it saves.
type saver struct {
	Table
	inbox *Inbox
}

func (saver) HasRows(context.Context, engine.Input) bool { return true } // or the save is refused

func (t saver) Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	in, saved := t.inbox, inputs[0]
	in.mu.Lock()
	dir := in.edit.children[path.Base(saved.Dir)] // a copy stays while its file commits
	f := dir.copyFiles[saved.Name]
	// LibreOffice and its kin keep such a lock file.
	opts.Save, opts.Spreadsheet = f.WorkingCopy, dir.children[".~lock."+saved.Name+"#"] != nil
	in.mu.Unlock()
	backup, size, err := in.spool.newFile(func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(saved.Data, 0, saved.Size))
		return err
	})
	if err != nil {
		return engine.Result{}, err
	}
	result, err := t.Table.Append(ctx, inputs, opts)
	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil {
		f.backup, f.size, backup, size = backup, size, f.backup, f.size
	}
	in.spool.removeFile(backup, size)
	return result, err
}

// newFile makes a file without a record in the mount's directory. No inbox may be locked.
func (s *Spool) newFile(fill func(io.Writer) error) (name string, size int64, err error) {
	file, err := os.OpenFile(s.path(s.newID()), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", 0, err
	}
	w := &reservingWriter{spool: s, file: file}
	if err = errors.Join(fill(w), file.Close()); err != nil {
		s.removeFile(file.Name(), w.size)
	}
	return file.Name(), w.size, err
}

func (s *Spool) removeFile(name string, size int64) {
	_ = os.Remove(name) // or it goes with the mount's directory
	s.space.move(-size, 0)
}

// reservingWriter counts what it writes against the spool's limit.
type reservingWriter struct {
	spool *Spool
	file  *os.File
	size  int64
}

func (w *reservingWriter) Write(p []byte) (int, error) {
	if err := w.spool.reserve(int64(len(p))); err != nil {
		return 0, err
	}
	w.size += int64(len(p))
	return w.file.Write(p)
}

func copyOf(name string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}
