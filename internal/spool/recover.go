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

// Recover moves to rejected/ the finished files that dead mounts left behind.
func (s *Spool) Recover() {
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
	defer alive.Close()
	return s.salvage(dir)
}

// salvage rejects the recorded files in the directory of a mount that has ended,
// and deletes the directory. It can be interrupted and run again.
func (s *Spool) salvage(dir string) error {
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
				records[id] = r
			}
		}
	}
	// The commit of a directory takes its files away from their own, older records.
	for _, next := range []stage{stageCommitting, stageWaiting} {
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
	return os.RemoveAll(dir)
}

func hasData(dir, id string, r record) bool {
	for _, f := range r.Files {
		if exists(filepath.Join(dir, f.Data)) {
			return true
		}
	}
	return exists(stagingDir(dir, id))
}

// interrupted words the reason for a file whose mount ended.
func (s *Spool) interrupted(r record) string {
	var reason string
	if r.Stage == stageCommitting {
		reason = unknownOutcome(r, "the mount ended while it was being committed")
	} else {
		reason = fmt.Sprintf("%s was closed but not committed when the mount ended.\n"+
			"If it is complete, move it back to commit it.\n", r.shownPath()) + attemptsText(r)
	}
	if r.Boot != "" && r.Boot != s.boot {
		reason += "The machine has restarted since, so this copy may be cut short. Compare it with the original,\n" +
			"and look for its name in history.csv, before you move it back.\n"
	}
	return reason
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

func (r record) shownPath() string { return "incoming/" + printable.Line(string(r.Path)) }

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
