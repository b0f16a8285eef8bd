package definition

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Alteration is a change to a table's definition. Package engine describes its fields.
type Alteration struct {
	Set             map[string]string
	Unset           []string
	AddColumns      schema.Schema
	RenameColumns   map[string]string
	DropColumns     []string
	SetTypes        map[string]string
	AddConstraints  map[string]string
	DropConstraints []string
	Progress        func(done, total int64)
}

// ErrNeedsRewrite says that a change of type cannot be made without new data files.
var ErrNeedsRewrite = errors.New("the change needs the table's files to be rewritten")

// Alter makes the whole change in one commit, or none if the table already is as asked.
// It leaves the rows as they are stored, or fails with ErrNeedsRewrite.
func Alter(ctx context.Context, t *table.Table, change Alteration) (result commit.Result, err error) {
	existing := &rules.Audit{Table: t, Progress: change.Progress}
	err = commit.Retry(ctx, t, func(snap *txlog.Snapshot) error {
		result = commit.Result{Version: snap.Version()}
		p, err := NewPlan(snap, change)
		if err != nil {
			return err
		}
		if p.rewrites {
			return ErrNeedsRewrite
		}
		tx, err := p.Transaction(ctx, t)
		if tx == nil || err != nil {
			return err
		}
		if len(p.Checks) > 0 {
			tx.ReadsMatch = commit.AnyFile
			if err := existing.Run(ctx, snap, p.Shape, p.Checks); err != nil {
				return err
			}
		}
		if tracked := snap.Enabled(deltakey.RowTracking) && snap.Supports("rowTracking"); !tracked && p.Enabled(deltakey.RowTracking) {
			if err := backfillRowIDs(ctx, t, snap, tx); err != nil {
				return err
			}
		}
		committed, err := commit.Existing(ctx, t, snap, tx)
		if err == nil {
			result = commit.Result{Version: committed.Version(), Committed: true, Notes: p.Notes()}
		}
		return err
	})
	return result, err
}

// Plan is an alteration worked out for one version, before any row is read.
type Plan struct {
	*Draft
	Checks  []rules.Check // the new constraints
	Retyped []string      // the stored names of the columns in which a type changes

	change   Alteration
	rewrites bool // a type changes in a way that old files cannot be read in
}

// NewPlan checks a change against the definition of snap.
func NewPlan(snap *txlog.Snapshot, change Alteration) (p *Plan, err error) {
	p = &Plan{Draft: NewDraft(snap), change: change}
	p.Checks, err = p.alter(change)
	return p, err
}

// Transaction returns the commit of the new definition, or nil if that is the old one.
func (p *Plan) Transaction(ctx context.Context, t *table.Table) (*txlog.Transaction, error) {
	tx := p.change.describe()
	if err := p.CommitIn(tx); err != nil {
		return nil, err
	}
	if tx.Protocol == nil && tx.Metadata.Equal(p.Base.Metadata()) {
		return nil, nil
	}
	if zone := p.Properties[deltakey.TimeZone]; zone != "" && zone != p.Base.Property(deltakey.TimeZone) {
		if err := rules.CheckZone(ctx, t, p.Base, p.Shape); err != nil {
			return nil, err
		}
	}
	tx.Extra = commit.TrackingTags(p.Properties)
	return tx, nil
}

// Notes tells what the change means for other engines.
func (p *Plan) Notes() []string {
	if !p.Base.Enabled(deltakey.ChangeFeed) || len(p.change.RenameColumns)+len(p.change.DropColumns)+len(p.Retyped) == 0 {
		return nil
	}
	return []string{"Spark may refuse a range of the change feed that spans this version: read up to it, and then from it"}
}

// alter applies a change, removals first, and returns the constraints that it added.
func (p *Plan) alter(change Alteration) ([]rules.Check, error) {
	d := p.Draft
	for _, name := range change.DropConstraints {
		if !d.unset(deltakey.ConstraintPrefix + name) {
			return nil, fmt.Errorf("the table has no constraint %q", name)
		}
	}
	for _, key := range change.Unset {
		if err := d.unsetProperty(key); err != nil {
			return nil, err
		}
	}
	constraints, err := d.setAll(change.Set)
	if err != nil {
		return nil, err
	}
	if err := d.settleMapping(); err != nil {
		return nil, err
	}
	if err := p.alterColumns(); err != nil {
		return nil, err
	}
	if err := d.addColumns(change.AddColumns); err != nil {
		return nil, err
	}
	maps.Copy(constraints, change.AddConstraints)
	checks, err := d.addConstraints(constraints)
	if err != nil {
		return nil, err
	}
	return checks, d.settleProperties()
}

// unsetProperty accepts a name that is not set, unless it is one that cannot be.
func (d *Draft) unsetProperty(key string) error {
	if err := checkUnmanaged(key); err != nil || d.unset(key) {
		return err
	}
	if name, ok := rules.ConstraintName(key); ok {
		return fmt.Errorf("the table has no constraint %q", name)
	}
	key, _, err := lookUpProperty(key)
	if err == nil && asksForProtocol(key, "") {
		return fmt.Errorf("%s cannot be unset: a table's protocol is never lowered", key)
	}
	return err
}

func (d *Draft) addColumns(columns schema.Schema) error {
	if len(columns) == 0 {
		return nil
	}
	err := rules.Walk(columns, func(path []string, f schema.Field) error {
		switch {
		case len(path) == 1 && d.Schema.Index(f.Name) >= 0:
			return fmt.Errorf("the table has a column %q already", f.Name)
		case len(path) == 1 && !f.Nullable:
			return fmt.Errorf("the added column %q cannot be NOT NULL, since it is null in existing rows", f.Name)
		case len(valueSources(f)) > 0 || f.Metadata[deltakey.Invariants] != nil:
			return fmt.Errorf("the added column %q cannot have a default, an invariant or generated values, since it is null in existing rows", rules.Dotted(path))
		}
		return rules.ValidateLengths(f)
	})
	if err != nil {
		return err
	}
	return d.Extend(slices.Concat(d.Schema, columns))
}

// describe returns a transaction that names the change as Spark would.
func (change Alteration) describe() *txlog.Transaction {
	tx := &txlog.Transaction{Parameters: map[string]string{}}
	note := func(count int, operation, parameter, value string) {
		if count == 0 {
			return
		}
		if tx.Operation != "" {
			operation = "ALTER TABLE"
		}
		tx.Operation, tx.Parameters[parameter] = operation, value
	}
	note(len(change.Set), "SET TBLPROPERTIES", "properties", commit.Parameter(change.Set))
	note(len(change.Unset), "UNSET TBLPROPERTIES", "unsetProperties", commit.Parameter(change.Unset))
	note(len(change.AddColumns), "ADD COLUMNS", "columns", commit.Parameter(change.AddColumns.Names()))
	note(len(change.RenameColumns), "RENAME COLUMN", "renamedColumns", commit.Parameter(change.RenameColumns))
	note(len(change.DropColumns), "DROP COLUMNS", "droppedColumns", commit.Parameter(change.DropColumns))
	note(len(change.SetTypes), "CHANGE COLUMN", "types", commit.Parameter(change.SetTypes))
	note(len(change.AddConstraints), "ADD CONSTRAINT", "constraints", commit.Parameter(change.AddConstraints))
	note(len(change.DropConstraints), "DROP CONSTRAINT", "droppedConstraints", commit.Parameter(change.DropConstraints))
	return tx
}
