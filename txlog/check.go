package txlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/internal/parallel"
)

var (
	errMetadataDiffers = errors.New("its metadata differs from the log's")
	errProtocolDiffers = errors.New("its protocol differs from the log's")
)

// Fault is something wrong with one file of a table.
type Fault struct {
	// File is relative to the table's root.
	File    string `json:"file"`
	Problem string `json:"problem"`
}

// Check reads every file of the log and returns its faults: damaged and missing
// files, and checkpoints or version checksums that disagree with the commits.
// A cleaned start and a stale _last_checkpoint are not faults. The error is for
// a log that cannot be looked at.
func (l *Log) Check(ctx context.Context) ([]Fault, error) {
	ls, err := l.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	if err := ls.emptyError(); ls.newest() < 0 && errors.Is(err, ErrNoTable) {
		return nil, err
	}
	c := &checker{log: l, listing: ls, checkpoints: ls.checkpoints, state: new(l.emptyState()), version: -1}
	for _, parts := range ls.incomplete {
		c.report(parts[0], fmt.Errorf("the checkpoint has only %d of its %d parts", len(parts), parts[0].parts))
	}
	for _, f := range ls.compactions {
		if err := c.note(l.readJSON(ctx, []logFile{f}, func(logFile, *Actions, bool) error { return nil })); err != nil {
			return nil, err
		}
	}
	type result struct {
		actions *Actions
		err     error
	}
	err = parallel.InOrder(ctx, len(ls.commits), checkpointWidth,
		func(ctx context.Context, i int) (r result, _ error) {
			r.actions, r.err = l.readWhole(ctx, ls.commits[i])
			return r, nil
		},
		func(i int, r result) error { return c.commit(ctx, ls.commits[i], r.actions, r.err) })
	if err == nil {
		err = c.checkpointsBelow(ctx, maxVersion+1)
	}
	return c.faults, err
}

// A checker walks a log from its oldest file to its newest.
type checker struct {
	log         *Log
	listing     *listing
	checkpoints []checkpointFiles // those not yet checked
	version     int64             // the newest seen
	state       *state            // at that version, or nil if unknown
	faults      []Fault
}

func (c *checker) report(f logFile, problem error) {
	c.faults = append(c.faults, Fault{f.path(), problem.Error()})
}

// note records a damaged file, and returns any other error.
func (c *checker) note(err error) error {
	if fault, ok := errors.AsType[*fileError](err); ok {
		c.report(fault.file, fault.err)
	} else if !errors.Is(err, errOutdated) { // cleaned away meanwhile
		return err
	}
	return nil
}

// advance moves on to a version, and reports a gap before it.
func (c *checker) advance(version int64) {
	if version > c.version+1 {
		if cleaned := c.version < 0 && len(c.listing.checkpoints) > 0; !cleaned {
			c.report(logFile{name: commitName(c.version + 1)}, fmt.Errorf("missing: the log has a gap until version %d", version))
		}
		c.state = nil
	}
	c.version = version
}

func (c *checker) commit(ctx context.Context, f logFile, actions *Actions, readErr error) error {
	if err := c.checkpointsBelow(ctx, f.version); err != nil {
		return err
	}
	c.advance(f.version)
	if readErr != nil {
		c.state = nil
		return c.note(readErr)
	}
	if c.state != nil {
		b := newBuilder(*c.state)
		b.apply(actions)
		c.state = &b.state
	}
	if err := c.checkpointsBelow(ctx, f.version+1); err != nil {
		return err
	}
	sumFile, ok := find(c.listing.checksums, f.version)
	if !ok {
		return nil
	}
	sum, err := c.log.readChecksum(ctx, sumFile)
	if err == nil && c.state != nil {
		if err := sum.check(c.state); err != nil {
			c.report(sumFile, err)
		}
	}
	return c.note(err)
}

func (c *checker) checkpointsBelow(ctx context.Context, version int64) error {
	for ; len(c.checkpoints) > 0 && c.checkpoints[0].version() < version; c.checkpoints = c.checkpoints[1:] {
		files := c.checkpoints[0]
		if files.version() > c.version { // its commit is gone
			c.version, c.state = files.version(), nil
		}
		held, err := c.log.readCheckpoint(ctx, files)
		if err != nil {
			if err := c.note(err); err != nil {
				return err
			}
		} else if c.state == nil {
			c.state = &held
		} else if err := held.checkAgainst(c.state); err != nil {
			c.report(files[0], err)
		}
	}
	return nil
}

// checkAgainst compares a checkpoint's state with the replayed one, apart from what may expire.
func (s *state) checkAgainst(replayed *state) error {
	switch {
	case replayed.metadata == nil || !s.metadata.equivalent(replayed.metadata):
		return errMetadataDiffers
	case replayed.protocol == nil || !s.protocol.Equal(replayed.protocol):
		return errProtocolDiffers
	case s.files.len != replayed.files.len:
		return fmt.Errorf("it holds %d live files, but the commits give %d", s.files.len, replayed.files.len)
	}
	for add := range s.files.all {
		if live := replayed.liveFile(add.Path, add.DeletionVector); live == nil || live.Size != add.Size {
			return fmt.Errorf("it disagrees with the commits about the file %q", add.Path)
		}
	}
	for txn := range s.txns.all {
		if want, ok := replayed.txns.get(txn.AppID); ok && want.Version != txn.Version {
			return fmt.Errorf("it disagrees with the commits about the application %q", txn.AppID)
		}
	}
	for _, domain := range slices.AppendSeq(slices.Collect(s.domains.all), replayed.domains.all) {
		have, _ := s.domains.get(domain.Domain)
		if want, _ := replayed.domains.get(domain.Domain); !sameAction(have, want) {
			return fmt.Errorf("it disagrees with the commits about the domain %q", domain.Domain)
		}
	}
	return nil
}
