package spool

import (
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/procs"
)

const severalFiles = "For several files, fill a hidden directory and rename that."

// renamer is the thread that made a rename.
type renamer int

func (r renamer) process() int {
	process, _ := procs.Inspect(int(r))
	return process
}

// overwrite is a commit that replaced all rows.
type overwrite struct {
	process int
	node    *Node
	path    string
	// From the start of the commit to the end of its linger:
	from, until time.Time
}

func (o overwrite) covers(t time.Time) bool { return t.After(o.from) && t.Before(o.until) }

// checkSecondOverwrite refuses what looks like the next of several files that
// belong together, as from "rsync dir/ overwrite/". It may take long to arrive,
// so the time at which it was begun counts too.
func (j *job) checkSecondOverwrite(by *renamer) error {
	last := &j.inbox.lastOverwrite
	if !j.opts.Overwrite || by == nil || j.path == last.path {
		return nil
	}
	follows := last.covers(time.Now()) || slices.ContainsFunc(j.members, func(m member) bool { return last.covers(m.created) })
	if !follows || by.process() != last.process {
		return nil
	}
	last.until = time.Now().Add(j.inbox.spool.opts.Linger) // for the file after this one
	return refusal(syscall.EPERM, "%s was refused: the same process has just replaced all rows with incoming/%s, and this would replace those.\n"+
		"To add its rows, move it to incoming/. To replace the table again, use the same name.\n"+severalFiles,
		j.shownPath(), printable.Line(last.path))
}

// checkOverwrite refuses a job that would replace more rows than its user seems to mean.
func (j *job) checkOverwrite(renamed bool) error {
	if !j.opts.Overwrite {
		return nil
	}
	for name := j.path; name != "."; name = path.Dir(name) {
		column, _, found := strings.Cut(path.Base(name), "=")
		if isDir := name != j.path || j.top.IsDir(); found && (isDir || j.inbox.table.HasColumn(column)) {
			return refusal(syscall.EPERM, "%s was refused: overwrite/ replaces all the rows of the table, and not only those of %s.\n"+
				"That is for replace/%s/, which this release lacks: delete those rows with deltafs delete, and move the file to incoming/.\n"+
				"To replace all rows, use a path without COLUMN=VALUE.", j.shownPath(), printable.Line(path.Base(name)), printable.Line(column))
		}
	}
	if !renamed {
		return refusal(syscall.EPERM, "%s was refused: only a rename commits in overwrite/, since each of several files "+
			"would replace the last.\nWrite to a hidden name and rename it: "+
			"cp FILE incoming/overwrite/.new && mv incoming/overwrite/.new incoming/overwrite/FILE\n"+severalFiles, j.shownPath())
	}
	return nil
}
