package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

func vacuumCommand() command {
	return command{
		name: "vacuum", operands: "TABLE", summary: "Delete the files that no retained version needs",
		details:  "It prints the name of each file. A version whose files are gone can no longer be read or restored.",
		examples: []string{"deltafs vacuum arsenal --dry-run", "deltafs vacuum arsenal --retain 0 --force"},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.VacuumOptions
			var retain, orphanAge age
			flags.Var(&retain, "retain", "keep files that the log removed within `DURATION` (default the table's retention, or 7d)")
			flags.Var(&orphanAge, "orphan-age", "keep files that the log never named for `DURATION` (default 7d)")
			flags.BoolVar(&opts.DryRun, "dry-run", false, "only list the files")
			flags.BoolVar(&opts.Force, "force", false, "allow --retain below the table's retention; alone or with --orphan-age, delete unnamed files that are older than the table")
			asJSON := jsonFlag(flags)
			return onTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				if flags.Changed("retain") {
					opts.Retain = new(time.Duration(retain))
				}
				if flags.Changed("orphan-age") {
					opts.OrphanAge = new(time.Duration(orphanAge))
				}
				result, err := withProgress(s, "vacuuming", &opts.Progress, func() (engine.VacuumResult, error) { return t.Vacuum(ctx, opts) })
				if err != nil && len(result.Files) == 0 {
					return err
				}
				return errors.Join(err, s.writeVacuum(result, *asJSON))
			})
		},
	}
}

func (s *streams) writeVacuum(result engine.VacuumResult, asJSON bool) error {
	if asJSON {
		return s.writeJSON(result)
	}
	rows := make([][]string, len(result.Files))
	for i, name := range result.Files {
		rows[i] = []string{name}
	}
	verb := "deleted"
	if result.DryRun {
		verb = "would delete"
	}
	if n := len(result.Spared); n > 0 {
		defer s.say("spared %s that the log does not name, older than the table itself, such as %q; --json lists them, and --force without --retain deletes them",
			count(n, "file"), result.Spared[0])
	}
	defer s.say("%s %s, %s", verb, count(len(result.Files), "file"), formatSize(result.Bytes))
	return s.writeRows(rows)
}

func checkpointCommand() command {
	return command{
		name: "checkpoint", operands: "TABLE", summary: "Write a checkpoint, and clean away expired log files",
		examples: []string{"deltafs checkpoint arsenal"},
		define: func(flags *pflag.FlagSet) action {
			asJSON := jsonFlag(flags)
			return onTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				result, err := t.Checkpoint(ctx)
				if err != nil {
					return err
				} else if *asJSON {
					return s.writeJSON(result)
				}
				s.say("version %d has a checkpoint; deleted %s", result.Version, count(result.LogFilesDeleted, "expired log file"))
				return nil
			})
		},
	}
}

func verifyCommand() command {
	return command{
		name: "verify", operands: "TABLE", summary: "Check a table's log and files, and name each fault",
		examples: []string{"deltafs verify arsenal --deep", "deltafs verify arsenal --repair"},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.VerifyOptions
			flags.BoolVar(&opts.Deep, "deep", false, "also read every row, and check the statistics against them")
			flags.BoolVar(&opts.Repair, "repair", false, "copy each file that Spark's VACUUM would delete to a safe name, and respell SQL that Spark misreads; no row changes")
			asJSON := jsonFlag(flags)
			return onTable(flags, func(ctx context.Context, s *streams, t *engine.Table, _ []string) error {
				report, err := withProgress(s, "verifying", &opts.Progress, func() (engine.VerifyResult, error) { return t.Verify(ctx, opts) })
				if err != nil {
					return err
				}
				return s.writeFaults(report, *asJSON)
			})
		},
	}
}

// repairs sums up what was repaired. The log's directory stands for the table's definition.
func repairs(names []string) string {
	const definition = "the SQL in the table's definition"
	switch {
	case !slices.Contains(names, "_delta_log"):
		return count(len(names), "file")
	case len(names) == 1:
		return definition
	}
	return count(len(names)-1, "file") + " and " + definition
}

// writeFaults reports a verification, and fails if it found a fault.
func (s *streams) writeFaults(report engine.VerifyResult, asJSON bool) (err error) {
	if asJSON {
		err = s.writeJSON(report)
	} else {
		var rows [][]string
		for _, fault := range report.Faults {
			rows = append(rows, []string{fault.File + ": " + fault.Problem})
		}
		err = s.writeRows(rows)
	}
	if len(report.Repaired) > 0 {
		s.say("committed version %d; repaired %s", report.Version, repairs(report.Repaired))
	}
	if len(report.Faults) > 0 {
		return errors.Join(err, fmt.Errorf("found %s", count(len(report.Faults), "fault")))
	}
	s.say("version %d is sound: checked the log and %s", report.Version, count(report.Files, "data file"))
	return err
}
