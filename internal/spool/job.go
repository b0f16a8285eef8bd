package spool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/metrics"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/procs"
)

// maxOpenMembers bounds the descriptors that a job keeps.
const maxOpenMembers = 16

// errNoRows is the outcome of a job whose files must go on waiting.
var errNoRows = errors.New("no rows yet")

// job is one try at committing a file, or the files of a directory. While it
// runs, its drops are its own, and it needs no lock.
type job struct {
	inbox   *Inbox
	top     *Node
	id      string // names its record
	path    string // of top, below incoming/
	opts    engine.AppendOptions
	members []member
	// replaced is to become the values of the inbox's lastOverwrite.
	replaced map[string]string
}

// member is a file of a job.
type member struct {
	*drop
	path   string // inside the directory, or empty
	name   string
	writer uint32
	// skipped marks a temporary name inside a directory, which is not loaded.
	skipped bool
}

// newJob takes the uncommitted files at and below n.
func (n *Node) newJob() *job {
	j := &job{inbox: n.inbox, top: n, path: n.path(), opts: n.options()}
	for d := range n.drops() {
		if d.state == pending {
			d.state, d.noRows = committing, false
			d.stopTimer()
			clear(d.writers)
			j.members = append(j.members, member{d, d.node.pathFrom(n), d.node.name, d.node.writer, d.node.hidden()})
		}
	}
	slices.SortFunc(j.members, func(a, b member) int { return cmp.Compare(a.path, b.path) })
	if n.IsDir() {
		j.id = n.inbox.spool.newID()
	} else {
		j.id = n.drop.id
	}
	return j
}

// commit loads the finished files at and below n as one version, unlocking the
// inbox meanwhile. What the table refuses moves to rejected/. by is the rename
// that asks for it, or nil for a close.
func (n *Node) commit(by *renamer) error {
	in := n.inbox
	j := n.newJob()
	if len(j.members) == 0 {
		return nil
	}
	if !in.spool.enter() {
		j.putBack(nil)
		return errUnmounting
	}
	defer in.spool.commits.Done()
	for _, m := range j.members {
		if m.recorded != stageWaiting {
			m.recordWaiting() // it may wait long for its turn
		}
	}
	start := time.Now()
	err := j.check(by)
	if err == nil {
		in.unlocked(func() { err = j.run(by != nil) })
	}
	if errors.Is(err, errNoRows) {
		for _, m := range j.members {
			m.noRows = !m.skipped
		}
		j.putBack(nil)
		return nil
	}
	defer func() { metrics.DropSeconds.Observe(time.Since(start).Seconds()) }()
	if err != nil {
		return j.refuse(err)
	}
	j.succeed()
	if replacesRows(j.opts) && by != nil {
		in.lastOverwrite = overwrite{by.process(), j.top, j.path, j.opts.ReplaceColumns, j.replaced, start, time.Now().Add(in.spool.opts.Linger)}
	}
	return nil
}

// check returns why the job may not run, if so.
func (j *job) check(by *renamer) error {
	for _, m := range j.members {
		if m.unfinished != nil {
			return m.unfinished
		}
		if err := checkWays(j.path, m.path); err != nil {
			return err
		}
	}
	return j.checkSecondOverwrite(by)
}

func (j *job) run(renamed bool) (err error) {
	in, ctx := j.inbox, j.inbox.spool.ctx
	defer func() {
		if cause := recover(); cause != nil {
			in.logger.Error("panic in a drop", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: internal error: %v", engine.ErrOutcomeUnknown, cause)
		}
	}()
	defer in.takeTurn(j.isSmallAppend())()

	load, err := j.unloaded()
	if err != nil || len(load) == 0 {
		return err
	}
	var inputs []engine.Input
	var sniffed input.Cache
	defer sniffed.Close()
	for i, m := range load {
		source := engine.Input{Name: m.name, Dir: path.Dir(path.Join(j.path, m.path)), Data: unopened(m.drop.path()), Size: m.size}
		if i < maxOpenMembers {
			file, err := os.Open(m.drop.path())
			if err != nil {
				return err
			}
			defer file.Close()
			source.Data = file
		}
		if j.opts.As == "" { // the table's own settings say nothing of a file in a view's layout
			source.Data = sniffed.Wrap(source.Data)
		}
		if m.size > 0 && (j.opts.As != "" || in.table.HasRows(ctx, source)) {
			inputs = append(inputs, source)
		}
	}
	if len(inputs) == 0 && len(j.opts.ApplyKeys) > 0 {
		return nil // the changes of a version that changed no row
	} else if len(inputs) == 0 {
		return errNoRows
	}
	if err := j.checkOverwrite(renamed); err != nil {
		return err
	}
	return j.append(load, inputs)
}

// isSmallAppend reports whether the job loads one small file, and reads none of the table's rows.
func (j *job) isSmallAppend() bool {
	o := j.opts
	keys := len(o.UpsertKeys) + len(o.DeleteKeys) + len(o.UpdateKeys) + len(o.ApplyKeys)
	return len(j.members) == 1 && j.members[0].size <= smallAppendBytes && keys == 0 && j.inbox.edit == nil && !replacesRows(o)
}

// unopened is the path of a file that takes a descriptor only while it is read.
type unopened string

func (name unopened) ReadAt(p []byte, off int64) (int, error) {
	file, err := os.Open(string(name))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(p, off)
}

// unloaded returns the members to load: those that no earlier attempt committed.
func (j *job) unloaded() ([]member, error) {
	in := j.inbox
	found := make(map[string]bool)
	var load []member
	for _, m := range j.members {
		loaded := false
		for _, a := range m.attempts {
			if _, asked := found[a.ID]; !asked {
				version, ok, err := in.table.FindCommit(in.spool.ctx, a.ID, a.Since)
				if err != nil && !errors.Is(err, engine.ErrNoTable) {
					return nil, fmt.Errorf("%w: looking for the earlier commit: %w", engine.ErrOutcomeUnknown, err)
				}
				if found[a.ID] = ok; ok {
					in.logger.Info("found already committed", "file", j.shownPath(), "version", version)
				}
			}
			loaded = loaded || found[a.ID]
		}
		if !loaded && !m.skipped {
			load = append(load, m)
		}
	}
	if len(load) == 0 && len(found) == 0 {
		return nil, errNoRows
	}
	return load, nil
}

// append puts the commit's id on record, and then makes the commit.
func (j *job) append(load []member, inputs []engine.Input) error {
	in, ctx := j.inbox, j.inbox.spool.ctx
	version := in.table.Version(ctx)
	in.reached.Store(&version)
	// A power cut may lose an unsynced line, so only the id that earlier lines name can do without a sync.
	try, sync := attempt{ID: uuid.NewString(), Since: version}, true
	if planned := load[0].planned; planned != nil && !j.top.IsDir() && planned.Since <= version {
		try.ID, sync = planned.ID, false
	}
	for _, m := range load {
		m.attempts, m.planned = append(slices.Clip(m.attempts), try), nil
	}
	err := in.spool.writeRecord(j.id, j.record(), sync)
	var result engine.Result
	if err == nil {
		j.opts.CommitID, j.opts.KeepBadRows, j.opts.UserName = try.ID, j.keepBadRows, writerNames(load)
		result, err = in.table.Append(ctx, inputs, j.opts)
	}
	_, refusedHere := errors.AsType[*Error](err)
	if _, refused := errors.AsType[*engine.RejectedError](err); refused || refusedHere {
		for _, m := range load {
			m.attempts = m.attempts[:len(m.attempts)-1]
		}
	}
	if err != nil {
		return err
	}
	for _, name := range result.Skipped {
		in.logger.Info("skipped a file that was loaded before", "file", printable.Line(name))
	}
	for _, note := range result.Notes {
		in.logger.Info("note", "file", j.shownPath(), "text", note)
	}
	if result.Committed {
		in.logger.Info("committed", "file", j.shownPath(), "version", result.Version, "rows", result.RowsAdded)
	}
	return nil
}

// writerNames lists the users who wrote the files.
func writerNames(files []member) string {
	names := map[uint32]string{}
	for _, m := range files {
		if names[m.writer] == "" {
			names[m.writer] = procs.UserName(m.writer)
		}
	}
	return strings.Join(slices.Sorted(maps.Values(names)), ", ")
}

func (j *job) record() record {
	r := record{Stage: stageCommitting, Table: rawText(j.inbox.location), Path: rawText(j.path)}
	for _, m := range j.members {
		r.Files = append(r.Files, m.stored(m.path))
		if !m.durable {
			r.Boot = j.inbox.spool.boot
		}
	}
	return r
}

func (j *job) shownPath() string { return shownPath(j.path) }

// byproduct reports whether a file is one that Spark and Hadoop leave beside their data.
func (m member) byproduct() bool {
	return m.size == 0 || input.Byproduct(m.name)
}
