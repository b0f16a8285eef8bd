package definition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Table describes a new table. Package engine describes its fields.
type Table struct {
	Schema      schema.Schema
	PartitionBy []string
	Properties  map[string]string
}

// Create commits version 0 of a table. If there is one already, the error is fs.ErrExist.
func Create(ctx context.Context, t *table.Table, def Table) error {
	d, err := Define(def)
	if err != nil {
		return err
	}
	tx := &txlog.Transaction{Operation: "CREATE TABLE", Parameters: map[string]string{
		"partitionBy": commit.Parameter(append([]string{}, d.PartitionBy...)),
		"properties":  commit.Parameter(d.Properties),
	}}
	if err := d.CommitIn(tx); err != nil {
		return err
	}
	exists := fmt.Errorf("%s is a table: %w", t.URL, fs.ErrExist)
	if _, err := t.Log.Latest(ctx); !errors.Is(err, txlog.ErrNoTable) {
		return cmp.Or(err, exists)
	}
	if err := cmp.Or(t.CheckExpected(nil), CheckVacant(ctx, t)); err != nil {
		return err
	}
	if _, err = t.Commit(ctx, nil, tx); errors.Is(err, txlog.ErrConflict) {
		return exists
	}
	return err
}

// Define checks a definition, and completes it.
func Define(def Table) (*Draft, error) {
	d := NewDraft(nil)
	constraints, err := d.setAll(def.Properties)
	if err != nil {
		return nil, err
	}
	if err := d.settleMapping(); err != nil {
		return nil, err
	}
	if err := d.Extend(def.Schema); err != nil {
		return nil, err
	}
	if err := d.partition(def.PartitionBy); err != nil {
		return nil, err
	}
	if _, err := d.addConstraints(constraints); err != nil {
		return nil, err
	}
	if err := d.checkColumnRules(); err != nil {
		return nil, err
	}
	if err := d.storeColumnSQL(); err != nil {
		return nil, err
	}
	return d, d.settleProperties()
}

func (d *Draft) partition(names []string) error {
	for _, name := range names {
		i := d.Schema.Index(name)
		if i < 0 {
			return fmt.Errorf("cannot partition by %q: the columns are %s", name, d.Schema)
		}
		f := d.Schema[i]
		switch kind := f.Type.Kind; {
		case d.IsPartition(name):
			return fmt.Errorf("cannot partition by %q twice", f.Name)
		case kind.IsNested() || kind == schema.Variant || kind == schema.Void:
			return fmt.Errorf("cannot partition by %q, whose type is %s", f.Name, f.Type)
		case f.Metadata[deltakey.IdentityStep] != nil:
			return fmt.Errorf("cannot partition by the identity column %q", f.Name)
		}
		d.PartitionBy = append(d.PartitionBy, f.Name)
	}
	if len(d.PartitionBy) == len(d.Schema) {
		return errors.New("cannot partition by every column: data files need one")
	}
	return nil
}

// valueSources returns the ways in which a field is declared to get its values.
func valueSources(f schema.Field) (ways []string) {
	for key, way := range map[string]string{deltakey.Default: "a default", deltakey.Generated: "generated", deltakey.IdentityStep: "an identity"} {
		if f.Metadata[key] != nil {
			ways = append(ways, way)
		}
	}
	slices.Sort(ways)
	return ways
}

// checkColumnRules refuses a new table whose columns no writer could fill.
func (d *Draft) checkColumnRules() error {
	err := rules.Walk(d.Schema, func(path []string, f schema.Field) error {
		switch ways := valueSources(f); {
		case len(ways) > 1:
			return fmt.Errorf("column %q cannot be both %s and %s", rules.Dotted(path), ways[0], ways[1])
		case len(ways) > 0 && len(path) > 1:
			return fmt.Errorf("field %q is nested, so it cannot have a default or be generated", rules.Dotted(path))
		case f.Type.Kind == schema.Variant && f.Metadata[deltakey.Generated] != nil:
			return fmt.Errorf("column %q is a variant, so it cannot be generated", f.Name)
		case f.Type.Kind == schema.Void && !f.Nullable:
			return fmt.Errorf("column %q is void, so it cannot be NOT NULL", rules.Dotted(path))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return rules.Validate(d.Shape)
}

// CheckVacant refuses to make a table over other files or tables, which it would hide.
func CheckVacant(ctx context.Context, t *table.Table) error {
	name, err := table.Occupant(ctx, t.Store, "")
	if name == "" {
		return err
	}
	if _, err := t.Log.Latest(ctx); err == nil {
		return nil // another writer has just made the table, and the commit will conflict
	}
	if inner, ok := strings.CutSuffix(name, "/"+deltakey.LogDir); ok {
		return fmt.Errorf("%s cannot become a table, since it holds the table %q", t.URL, inner)
	}
	return fmt.Errorf("%s cannot become a table, since it holds other files, such as %q: "+
		"use an empty directory, or deltafs convert to make a table of its Parquet files", t.URL, name)
}
