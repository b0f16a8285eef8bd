package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

// badRowsDir holds, in rejected/, bad rows that make more than a single file.
const badRowsDir = "bad-rows"

// keepBadRows is the engine.AppendOptions.KeepBadRows of a job: it puts the files in rejected/, durably.
func (j *job) keepBadRows(files []engine.BadRows) (undo func(), err error) {
	in, s := j.inbox, j.inbox.spool
	id := s.newID()
	r := record{Stage: stageWaiting, Table: rawText(in.location), Path: badRowsDir}
	defer func() {
		for _, f := range r.Files {
			_ = os.Remove(s.path(f.Data)) // unless it has moved
		}
	}()
	var reason strings.Builder
	var rows, size int64
	for _, f := range files {
		data := s.newID()
		r.Files = append(r.Files, storedFile{Path: rawText(f.Path), Data: data})
		n, err := copyToFile(s.path(data), f.Data)
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(&reason, f.Reason)
		rows, size = rows+f.Rows, size+n
	}
	again := path.Dir(j.shownPath())
	if j.opts.Overwrite || j.opts.OverwriteSchema { // where they would replace the good rows
		again = "incoming"
	}
	fmt.Fprintf(&reason, "These are the bad rows of %s, %d in all, which deltafs.csv.maxErrors lets its commit leave out.\n"+
		"Lines are counted in the original. Correct a copy, and write it to %s/.\n", j.shownPath(), rows, again)
	if len(files) == 1 && !strings.Contains(files[0].Path, "/") {
		r.Path, r.Files[0].Path = r.Files[0].Path, ""
	} else {
		defer func() { _ = s.state.remove(s.path(id + recordSuffix)) }()
		if err := s.writeRecord(id, r, false); err != nil {
			return nil, err
		}
	}
	name, err := s.state.reject(s.dir, id, r, reason.String())
	if err != nil {
		return nil, err
	}
	s.space.move(0, size)
	in.logger.Warn("bad rows", "file", j.shownPath(), "rows", rows, "kept", "rejected/"+printable.Line(name), "reason", printable.Line(summary(reason.String())))
	return func() {
		if guard, err := s.state.lock(); err == nil {
			defer guard.Close()
			if os.RemoveAll(in.files.rejected(name)) == nil {
				in.files.removeNotes(name)
				s.space.move(0, -size)
			}
		}
	}, nil
}

func copyToFile(name string, data io.Reader) (int64, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(f, data)
	return n, errors.Join(err, f.Close())
}
