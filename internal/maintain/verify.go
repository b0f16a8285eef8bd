package maintain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// VerifyOptions is engine.VerifyOptions.
type VerifyOptions struct {
	Deep     bool
	Progress func(done, total int64)
	Repair   bool
}

// Verified is engine.VerifyResult.
type Verified struct {
	Version  int64
	Files    int
	Faults   []txlog.Fault
	Repaired []string
}

const exposedProblem = "Spark's VACUUM would delete it, because the log spells its path in another way; verify --repair mends that"

// Verify checks the whole log, and the files of the latest version. What is
// wrong with the table is a fault, and the error is for a check that cannot run.
func Verify(ctx context.Context, t *table.Table, opts VerifyOptions) (Verified, error) {
	faults, err := t.Log.Check(ctx)
	report := Verified{Version: -1, Faults: append([]txlog.Fault{}, faults...)}
	if err != nil {
		return report, err
	}
	snap, err := t.Log.Latest(ctx)
	if errors.Is(err, txlog.ErrCorrupt) || errors.Is(err, errors.ErrUnsupported) {
		report.Faults = append(report.Faults, txlog.Fault{File: deltakey.LogDir, Problem: "the latest version cannot be read: " + err.Error()})
		return report, nil
	} else if err != nil {
		return report, err
	}
	report.Version = snap.Version()
	adds, width := slices.Collect(snap.Files()), parallelRequests
	if opts.Deep {
		width = runtime.GOMAXPROCS(0)
	}
	found := make([][]txlog.Fault, len(adds))
	var mu sync.Mutex
	err = parallel.ForEach(ctx, len(adds), width, func(ctx context.Context, i int) error {
		check := &fileCheck{table: t.Uncached(), snap: snap, add: adds[i]}
		check.run(ctx, opts.Deep)
		if ctx.Err() != nil {
			return ctx.Err() // what it found may be only the interruption
		}
		if check.failure != nil {
			return check.failure
		}
		found[i] = check.faults
		mu.Lock()
		defer mu.Unlock()
		if report.Files++; opts.Progress != nil {
			opts.Progress(int64(report.Files), int64(len(adds)))
		}
		return nil
	})
	report.Faults = append(report.Faults, slices.Concat(found...)...)
	if err != nil {
		return report, err
	}
	exposed := map[string]bool{}
	for i, add := range adds {
		if t.Exposed(add.Path) {
			exposed[add.Path] = len(found[i]) > 0
		}
	}
	if opts.Repair && len(exposed) > 0 {
		err = report.repair(ctx, t, exposed)
	}
	for _, logPath := range slices.Sorted(maps.Keys(exposed)) {
		report.Faults = append(report.Faults, txlog.Fault{File: faultName(t, logPath), Problem: exposedProblem})
	}
	if unportable := definition.UnportableSQL(snap); err == nil && len(unportable) > 0 {
		err = report.noteSQL(ctx, t, unportable, opts.Repair)
	}
	return report, err
}

// noteSQL reports the parts of the definition that Spark cannot use, or mends them.
func (v *Verified) noteSQL(ctx context.Context, t *table.Table, unportable []string, repair bool) error {
	if !repair {
		for _, what := range unportable {
			v.Faults = append(v.Faults, txlog.Fault{File: deltakey.LogDir, Problem: "Spark fails on or misreads " + what + "; verify --repair respells it"})
		}
		return nil
	}
	if _, err := definition.MendSQL(ctx, t); err != nil {
		return fmt.Errorf("repair: %w", err)
	}
	v.Repaired, v.Version = append(v.Repaired, deltakey.LogDir), t.Log.Cached().Version()
	return nil
}

// repair mends the exposed files, and takes them out of the map. Those that map to
// true have another fault, and stay.
func (v *Verified) repair(ctx context.Context, t *table.Table, exposed map[string]bool) error {
	repaired, err := commit.Repair(ctx, t, func(add *txlog.Add) bool { return exposed[add.Path] })
	if err != nil {
		return fmt.Errorf("repair: %w", err)
	}
	for _, add := range repaired {
		v.Repaired = append(v.Repaired, faultName(t, add.Path))
	}
	v.Version = t.Log.Cached().Version()
	maps.DeleteFunc(exposed, func(_ string, damaged bool) bool { return !damaged })
	return nil
}

// faultName names a file from the table's root, or else as the log does.
func faultName(t *table.Table, logPath string) string {
	if store, name, err := t.Locate(logPath); err == nil && store == t.Store {
		return name
	}
	return logPath
}

// A fileCheck collects the faults of one live data file.
type fileCheck struct {
	table  *table.Table
	snap   *txlog.Snapshot
	add    *txlog.Add
	faults []txlog.Fault
	// failure is the store's, and says nothing about the file.
	failure error
}

func (c *fileCheck) report(logPath string, problem error) {
	fault := txlog.Fault{File: faultName(c.table, logPath), Problem: problem.Error()}
	if errors.Is(problem, storage.ErrUnavailable) {
		c.failure = problem
	} else if errors.Is(problem, fs.ErrNotExist) && !errors.Is(problem, storage.ErrChanged) {
		fault.Problem = "missing, though the latest version needs it"
	}
	c.faults = append(c.faults, fault)
}

func (c *fileCheck) reportf(format string, args ...any) {
	c.report(c.add.Path, fmt.Errorf(format, args...))
}

func (c *fileCheck) run(ctx context.Context, deep bool) {
	lastDeleted, vectorSound := c.checkVector(ctx)
	file, err := scan.OpenFile(ctx, c.table, c.snap, c.add, scan.Options{KeepDeleted: true})
	if err != nil {
		c.report(c.add.Path, unwrapOnce(err))
		return
	}
	stored := file.NumRows()
	_ = file.Close()
	if rows, ok := c.add.NumRecords(); ok && rows != stored {
		c.reportf("it has %d rows, but its statistics say %d", stored, rows)
	}
	if lastDeleted >= stored {
		c.reportf("its deletion vector deletes row %d, but it has %d rows", lastDeleted, stored)
	} else if deep && vectorSound {
		c.checkRows(ctx)
	}
}

// checkVector returns the highest deleted row, or -1.
func (c *fileCheck) checkVector(ctx context.Context) (last int64, sound bool) {
	deleted, err := scan.Deleted(ctx, c.table, c.snap, c.add.DeletionVector)
	if err != nil {
		paths, _ := filesOf(c.add.Path, c.add.DeletionVector)
		c.report(paths[len(paths)-1], err)
		c.faults[len(c.faults)-1].Problem += fmt.Sprintf(" (the deletion vector of %s)", c.add.Path)
		return -1, false
	}
	if deleted == nil || deleted.IsEmpty() {
		return -1, true
	}
	return int64(min(deleted.Maximum(), 1<<62)), true
}

// unwrapOnce drops the prefix with which package scan names the file.
func unwrapOnce(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
