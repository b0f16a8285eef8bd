package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/deltafs/deltafs/internal/printable"
)

// Recover moves to rejected/ the files that dead mounts left behind, and commits their lines.
func (s *Spool) Recover() {
	s.recoverLines()
	mounts, _ := os.ReadDir(s.state.path("mounts"))
	for _, mount := range mounts {
		if dir := s.state.path("mounts", mount.Name()); dir != s.dir {
			if err := s.recoverMount(dir); err != nil {
				s.opts.Logger.Error("cannot recover the files of an earlier mount", "dir", dir, "error", printable.Line(err.Error()))
			}
		}
	}
}

func (s *Spool) recoverMount(dir string) error {
	guard, err := s.state.lock() // a mount that is joining holds it until it is alive
	if err != nil {
		return err
	}
	alive, err := lockFile(filepath.Join(dir, "lock"), syscall.LOCK_NB)
	guard.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.salvage(dir, alive)
}

// salvage rejects the recorded files in the directory of a mount that has ended,
// and deletes the directory. It closes the mount's lock. It can be interrupted and run again.
func (s *Spool) salvage(dir string, alive *os.File) error {
	defer alive.Close()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	records := make(map[string]record)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			if r, ok := parseRecord(content); ok {
				if r.Planned != nil && r.Boot != s.boot { // the line that began its commit may be lost
					r.Files[0].Attempts = append(r.Files[0].Attempts, *r.Planned)
				}
				records[id] = r
			}
		}
	}
	// The commit of a directory takes its files away from their own, older records.
	for _, next := range []stage{stageCommitting, stageWaiting, stageOpen} {
		for id, r := range records {
			if r.Stage != next || !hasData(dir, id, r) {
				continue
			}
			name, err := s.state.reject(dir, id, r, s.interrupted(r))
			if err != nil {
				return err
			}
			s.opts.Logger.Warn("a file was left uncommitted", "table", printable.Line(string(r.Table)), "kept", "rejected/"+printable.Line(name))
		}
	}
	s.state.leave(dir, alive)
	return nil
}

func hasData(dir, id string, r record) bool {
	for _, f := range r.Files {
		info, err := os.Lstat(filepath.Join(dir, f.Data))
		if err == nil && info.Size() > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
			return true
		}
	}
	return !missing(stagingDir(dir, id))
}

// interrupted words the reason for a file whose mount ended.
func (s *Spool) interrupted(r record) string {
	switch {
	case r.Boot != "" && r.Boot != s.boot:
		return unknownOutcome(r, "the machine has restarted since it was written") +
			"This copy was not synced, and may be cut short. Compare it with the original,\n" +
			"and look for its name in history.csv, before you move it back.\n"
	case r.Stage == stageCommitting:
		return unknownOutcome(r, "the mount ended while it was being committed")
	case r.Stage == stageOpen:
		return cutShort(r.shownPath(), "its writer had not finished it when the mount ended") + attemptsText(r)
	}
	return fmt.Sprintf("%s was closed but not committed when the mount ended.\n"+
		"If it is complete, move it back to commit it.\n", r.shownPath()) + attemptsText(r)
}

func unknownOutcome(r record, cause string) string {
	return fmt.Sprintf("The outcome of %s is unknown: %s.\nIt will not commit by itself.\n", r.shownPath(), cause) + attemptsText(r)
}

// attemptsText lists the commits that may hold a record's files.
func attemptsText(r record) string {
	var text string
	for _, f := range r.Files {
		for _, a := range f.Attempts {
			if !strings.Contains(text, a.ID) {
				text += "commit id: " + a.ID + "\n"
			}
		}
	}
	if text == "" {
		return ""
	}
	return text + "Move it back with mv, not cp: a retry looks for that commit first, so no row is doubled.\n"
}

func (r record) shownPath() string { return shownPath(string(r.Path)) }
