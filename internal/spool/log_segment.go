package spool

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/storage/local"
)

// segmentsDir lies outside mounts/, where a release without lines/ would delete what it does not know.
const segmentsDir = "lines"

const progressSuffix = ".progress"

// segment is a file of lines that commit together. Its mount keeps it locked.
type segment struct {
	spool  *Spool
	id     string // its name, which sorts by time, and the id of its commit
	file   *os.File
	layout lines.Layout
	start  int64 // of its lines, which follow the label
	size   int64 // of its lines
	held   bool  // an unfinished line may follow them

	dirty, named bool // it has unsynced bytes; its name is synced
	interrupted  bool // another mount left it
	unanswered   bool // its commit may still be on its way to the store
}

// label is the first line of a segment.
type label struct {
	logOrigin
	JSON     bool    `json:"json,omitempty"`
	Header   rawText `json:"header,omitempty"`
	Fragment bool    `json:"fragment,omitempty"`
}

// progress says how far a segment's commit has come. It is durable before the step that it tells of.
type progress struct {
	// Since is set once the commit may have been made, to a version at or before it.
	Since *int64        `json:"since,omitempty"`
	Bad   lines.Rejects `json:"bad"`
	// Rejected is set once the good lines are committed. It and Offset are where the bad ones go.
	Rejected rawText `json:"rejected,omitempty"`
	Offset   int64   `json:"offset,omitempty"`
}

func (s *Spool) newSegment(origin logOrigin, layout lines.Layout) (*segment, error) {
	line, err := json.Marshal(label{origin, layout.JSON, rawText(layout.Header), layout.Fragment})
	if err != nil {
		return nil, err
	}
	guard, err := s.state.lock() // or a recovery could take the file before it is locked
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	if err := s.state.mkdirAll(s.state.path(segmentsDir)); err != nil {
		return nil, err
	}
	seg := &segment{spool: s, id: uuid.Must(uuid.NewV7()).String(), layout: layout}
	if seg.file, err = lockFile(seg.path(), syscall.LOCK_NB); err != nil {
		return nil, err
	}
	if err := seg.write(append(line, '\n')); err != nil {
		return nil, errors.Join(err, seg.remove())
	}
	seg.start = int64(len(line) + 1)
	return seg, nil
}

func (seg *segment) path() string { return seg.spool.state.path(segmentsDir, seg.id) }

func (seg *segment) write(p []byte) error {
	seg.spool.state.step(local.OpWrite, seg.file.Name(), "")
	seg.dirty = true
	_, err := seg.file.WriteAt(p, seg.start+seg.size)
	return err
}

func (seg *segment) add(p []byte) error {
	if err := seg.write(p); err != nil {
		seg.held = true
		return err
	}
	seg.size += int64(len(p))
	seg.spool.space.move(int64(len(p)), 0)
	return nil
}

// hold writes an unfinished line, which the next lines overwrite.
func (seg *segment) hold(tail []byte) error {
	seg.held = true
	return seg.write(tail)
}

func (seg *segment) cutTo(size int64) {
	if seg.held || size < seg.size {
		_ = seg.file.Truncate(seg.start + size) // only a recovery reads past the size
	}
	seg.spool.space.move(size-seg.size, 0)
	seg.size, seg.held = size, false
}

func (seg *segment) sync() (err error) {
	state := seg.spool.state
	if seg.dirty {
		err = state.syncFile(seg.file)
		seg.dirty = err != nil
	}
	if err == nil && !seg.named {
		err = state.sync(state.path(segmentsDir))
		seg.named = err == nil
	}
	return err
}

func (seg *segment) read() (lines.Batch, error) {
	data := make([]byte, seg.size)
	_, err := seg.file.ReadAt(data, seg.start)
	return lines.Batch{Piece: lines.Piece{Layout: seg.layout, Data: data}, Interrupted: seg.interrupted}, err
}

// writeProgress replaces the segment's progress, atomically.
func (seg *segment) writeProgress(p progress) error {
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return seg.spool.state.replace(seg.path()+progressSuffix, content)
}

func (seg *segment) readProgress() (p progress, err error) {
	content, err := os.ReadFile(seg.path() + progressSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	return p, json.Unmarshal(content, &p)
}

// remove deletes a segment, and only then the progress that keeps it from committing twice.
func (seg *segment) remove() error {
	state := seg.spool.state
	if err := state.remove(seg.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if state.sync(state.path(segmentsDir)) == nil {
		_ = state.remove(seg.path() + progressSuffix) // or a recovery does
	}
	seg.spool.space.move(-seg.size, 0)
	seg.file.Close()
	return nil
}

// replace makes content the durable content of a file, whole or not at all.
func (d disk) replace(name string, content []byte) error {
	err := d.writeSynced(name+".tmp", content)
	if err == nil {
		err = d.rename(name+".tmp", name)
	}
	if err == nil {
		err = d.sync(filepath.Dir(name))
	}
	return err
}

// recoverLines commits, in the background, the segments that dead mounts left for this mount's tables.
func (s *Spool) recoverLines() {
	entries, _ := os.ReadDir(s.state.path(segmentsDir))
	logs := make(map[logOrigin][]*segment)
	for _, entry := range entries {
		seg, origin, err := s.adoptSegment(entry.Name())
		if err != nil {
			s.opts.Logger.Error("cannot recover the lines of an earlier mount", "error", printable.Line(err.Error()))
		} else if seg != nil {
			logs[origin] = append(logs[origin], seg)
		}
	}
	for origin, queue := range logs {
		l := s.Inbox(string(origin.Table), s.opts.Table(string(origin.Table))).newLogFile(origin)
		l.mu.Lock()
		if l.queue = queue; l.start() {
			l.hurry()
		} else {
			l.leave()
		}
		l.mu.Unlock()
	}
}

// adoptSegment locks and returns the segment of a name, if it is abandoned and
// ours to commit. It deletes what a crash left of others.
func (s *Spool) adoptSegment(name string) (*segment, logOrigin, error) {
	var l label
	guard, err := s.state.lock()
	if err != nil {
		return nil, l.logOrigin, err
	}
	defer guard.Close()
	id, _, isProgress := strings.Cut(name, progressSuffix)
	seg := &segment{spool: s, id: id, interrupted: true, unanswered: true}
	if isProgress {
		if dir := s.state.path(segmentsDir); missing(seg.path()) && s.state.sync(dir) == nil {
			_ = s.state.remove(filepath.Join(dir, name))
		}
		return nil, l.logOrigin, nil
	}
	if seg.file, err = os.OpenFile(seg.path(), os.O_RDWR, 0); errors.Is(err, fs.ErrNotExist) {
		return nil, l.logOrigin, nil
	} else if err != nil {
		return nil, l.logOrigin, err
	}
	if syscall.Flock(int(seg.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !exists(seg.path()) {
		return nil, l.logOrigin, seg.file.Close()
	}
	info, err := seg.file.Stat()
	line, readErr := bufio.NewReader(seg.file).ReadBytes('\n')
	switch {
	case err != nil, readErr != nil && int64(len(line)) < info.Size():
		return nil, l.logOrigin, errors.Join(err, readErr, seg.file.Close())
	case readErr != nil, bytes.IndexByte(line, 0) >= 0: // its label is torn, so it was never synced
		return nil, l.logOrigin, seg.remove()
	}
	if err := json.Unmarshal(line, &l); err != nil || s.opts.Table == nil || s.opts.Table(string(l.Table)) == nil {
		return nil, l.logOrigin, errors.Join(err, seg.file.Close())
	}
	seg.layout = lines.Layout{JSON: l.JSON, Header: string(l.Header), Fragment: l.Fragment}
	seg.start, seg.size, seg.dirty = int64(len(line)), info.Size()-int64(len(line)), true
	s.space.move(seg.size, 0)
	return seg, l.logOrigin, nil
}
