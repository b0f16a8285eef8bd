package spool

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/procs"
)

const severalFiles = "For several files, fill a hidden directory and rename that."

// maxRememberedValues bounds what is kept to tell whether files in replace/ overlap.
const maxRememberedValues = 10_000

// renamer is the thread that made a rename.
type renamer int

func (r renamer) process() int {
	process, _ := procs.Inspect(int(r))
	return process
}

// replacesRows reports whether a file may take the place of rows that it does not name.
func replacesRows(opts engine.AppendOptions) bool {
	return opts.Overwrite || len(opts.ReplaceColumns) > 0
}

// overwrite is a commit in overwrite/ or replace/.
type overwrite struct {
	process int
	node    *Node
	path    string
	columns []string // of replace/
	// values holds the values of those columns that it and the files just before it
	// replaced, each with the file's path. If it is nil, any row may be one of theirs.
	values map[string]string
	// From the start of the commit to the end of its linger:
	from, until time.Time
}

func (o overwrite) covers(t time.Time) bool { return t.After(o.from) && t.Before(o.until) }

// checkSecondOverwrite refuses what looks like the next of several files that
// belong together, as from "rsync dir/ overwrite/". It may take long to arrive,
// so the time at which it was begun counts too.
func (j *job) checkSecondOverwrite(by *renamer) error {
	last := &j.inbox.lastOverwrite
	if !replacesRows(j.opts) || by == nil {
		return nil
	}
	follows := last.covers(time.Now()) || slices.ContainsFunc(j.members, func(m member) bool { return last.covers(m.created) })
	follows = follows && slices.Equal(last.columns, j.opts.ReplaceColumns) && by.process() == last.process
	switch {
	case follows && last.values == nil && j.path != last.path:
		return j.refuseSecond("rows", last.path)
	case j.opts.Overwrite:
	case follows:
		j.watchValues(last.values)
	default:
		j.watchValues(nil)
	}
	return nil
}

// watchValues lets a job in replace/ go ahead only with values that the files just before it did not have.
func (j *job) watchValues(earlier map[string]string) {
	j.replaced = map[string]string{}
	maps.Copy(j.replaced, earlier)
	j.opts.BeforeReplace = func(value string) error {
		if other, taken := earlier[value]; taken && other != j.path {
			j.inbox.mu.Lock()
			defer j.inbox.mu.Unlock()
			return j.refuseSecond("the rows of "+printable.Line(value), other)
		}
		if len(j.replaced) >= maxRememberedValues {
			j.replaced = nil
		} else if j.replaced != nil {
			j.replaced[value] = j.path
		}
		return nil
	}
}

func (j *job) refuseSecond(rows, other string) error {
	j.inbox.lastOverwrite.until = time.Now().Add(j.inbox.spool.opts.Linger) // for the file after this one
	return refusal(syscall.EPERM, "%s was refused: the same process has just replaced %s with incoming/%s, and this would replace those.\n"+
		"To add its rows, move it to incoming/. To replace them again, use the same name.\n"+severalFiles,
		j.shownPath(), rows, printable.Line(other))
}

// checkOverwrite refuses a job that would replace or delete more rows than its user seems to mean.
func (j *job) checkOverwrite(renamed bool) error {
	verb, columns := "replace", j.opts.ReplaceColumns
	if len(j.opts.DeleteKeys) > 0 {
		verb, columns = "delete", j.opts.DeleteKeys
	} else if !replacesRows(j.opts) {
		return nil
	}
	way := "overwrite"
	if len(columns) > 0 {
		way = verb + "/" + printable.Line(strings.Join(columns, ","))
	}
	for name := j.path; name != "."; name = path.Dir(name) {
		column, _, found := strings.Cut(path.Base(name), "=")
		if plain, err := url.PathUnescape(column); err == nil {
			column = plain
		}
		found = found && !slices.ContainsFunc(columns, func(c string) bool { return strings.EqualFold(c, column) })
		if isDir := name != j.path || j.top.IsDir(); found && (isDir || j.inbox.table.HasColumn(column)) {
			return refusal(syscall.EPERM, "%s was refused: %s/ would %s more rows than those of %s.\n"+
				"To %[3]s only those, use %[3]s/%[5]s/. Otherwise, use a path without that name.", j.shownPath(), way, verb,
				printable.Line(path.Base(name)), printable.Line(strings.Join(append(slices.Clip(columns), column), ",")))
		}
	}
	if !renamed && replacesRows(j.opts) {
		return refusal(syscall.EPERM, "%s was refused: only a rename commits in %s/, since each of several files "+
			"would replace the last.\nWrite to a hidden name and rename it: "+
			"cp FILE incoming/%[2]s/.new && mv incoming/%[2]s/.new incoming/%[2]s/FILE\n"+severalFiles, j.shownPath(), way)
	}
	return nil
}
