// Package definition creates tables and alters their columns, properties and
// constraints. It commits only what both deltafs and Spark can keep.
package definition

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog"
)

// Draft is a table's definition while it is being changed.
type Draft struct {
	rules.Shape
	Base     *txlog.Snapshot // nil for a new table
	Extended bool            // fields were added
}

// NewDraft starts from the definition of base.
func NewDraft(base *txlog.Snapshot) *Draft {
	d := &Draft{Base: base}
	if base != nil {
		d.Shape = rules.ShapeOf(base)
	}
	properties := make(map[string]string, len(d.Properties))
	maps.Copy(properties, d.Properties)
	d.Properties = properties
	return d
}

// setAll stores the properties that a user gave, and returns those that define constraints.
func (d *Draft) setAll(properties map[string]string) (constraints map[string]string, err error) {
	constraints = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if name, ok := rules.ConstraintName(key); ok {
			constraints[name] = properties[key]
		} else if err := d.set(key, properties[key]); err != nil {
			return nil, err
		}
	}
	return constraints, nil
}

func (d *Draft) set(key, value string) error {
	key, value, err := checkProperty(key, value)
	if err != nil {
		return err
	}
	if strings.HasPrefix(key, "delta.") || strings.HasPrefix(key, "deltafs.") {
		maps.DeleteFunc(d.Properties, func(other, _ string) bool { return strings.EqualFold(other, key) })
	}
	d.Properties[key] = value
	return nil
}

// unset removes a property, in any letter case if none has the exact one.
func (d *Draft) unset(key string) (found bool) {
	if _, found = d.Properties[key]; found {
		delete(d.Properties, key)
		return true
	}
	before := len(d.Properties)
	maps.DeleteFunc(d.Properties, func(other, _ string) bool { return strings.EqualFold(other, key) })
	return len(d.Properties) < before
}

// addConstraints stores conditions by name, without looking at any row.
func (d *Draft) addConstraints(conditions map[string]string) (checks []rules.Check, err error) {
	for _, name := range slices.Sorted(maps.Keys(conditions)) {
		c, err := d.addConstraint(name, conditions[name])
		if err != nil {
			return nil, err
		}
		checks = append(checks, c)
	}
	return checks, nil
}

func (d *Draft) addConstraint(name, condition string) (rules.Check, error) {
	name = strings.ToLower(name)
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return rules.Check{}, fmt.Errorf("constraint name %q may hold only ASCII letters, digits and underscores", name)
	}
	for key, existing := range d.Properties {
		if strings.EqualFold(key, deltakey.ConstraintPrefix+name) {
			return rules.Check{}, fmt.Errorf("constraint %s (%s) exists already; drop it first", name, existing)
		}
	}
	c, err := rules.CompileConstraint(name, condition, d.Shape)
	if err != nil {
		return c, err
	}
	if d.Properties[deltakey.ConstraintPrefix+name], err = storedCondition(condition, d.Schema); err != nil {
		return c, fmt.Errorf("%s: %w", c.Title, err)
	}
	return c, nil
}

// settleProperties checks the properties against each other and the schema,
// and adds those that follow from them.
func (d *Draft) settleProperties() error {
	if _, err := codec.ParseDialect(d.Properties); err != nil {
		return err
	}
	if _, err := codec.ParseSettings(d.Properties); err != nil {
		return err
	}
	if text := d.Properties[deltakey.StatsColumns]; text != "" && (d.Base == nil || text != d.Base.Property(deltakey.StatsColumns)) {
		stored, err := d.statsColumns(text)
		if err != nil {
			return fmt.Errorf("property %s cannot be %q: %w", deltakey.StatsColumns, text, err)
		}
		d.Properties[deltakey.StatsColumns] = stored
	}
	if d.Enabled(deltakey.RowTracking) {
		if d.Enabled(deltakey.RowTrackingSuspended) {
			return fmt.Errorf("%s and %s cannot both be true", deltakey.RowTracking, deltakey.RowTrackingSuspended)
		}
		for key, prefix := range map[string]string{deltakey.RowIDColumn: "_row-id-col-", deltakey.RowVersionColumn: "_row-commit-version-col-"} {
			if d.Properties[key] == "" {
				d.Properties[key] = prefix + uuid.NewString()
			}
		}
	}
	if err := d.checkCombinations(); err != nil {
		return err
	}
	return d.checkReservedNames()
}

// CommitIn makes tx commit the definition, with the lowest protocol that it needs.
func (d *Draft) CommitIn(tx *txlog.Transaction) error {
	metadata := &txlog.Metadata{}
	var current *txlog.Protocol
	if d.Base != nil {
		metadata, current = d.Base.Metadata().Clone(), d.Base.Protocol()
	}
	if d.Base == nil || !slices.Equal(d.PartitionBy, d.Base.PartitionColumns()) {
		metadata.PartitionColumns = append([]string{}, d.PartitionBy...)
	}
	// An unchanged schema keeps the spelling of the engine that wrote it.
	if d.Base == nil || d.Schema.JSON() != d.Base.Schema().JSON() {
		metadata.SchemaString = d.Schema.JSONInPlaceOf(metadata.SchemaString)
	}
	metadata.Configuration = maps.Clone(d.Properties)
	protocol, err := txlog.RequiredProtocol(current, metadata)
	if err != nil {
		return err
	}
	if protocol != current {
		tx.Protocol = protocol
	}
	maps.DeleteFunc(metadata.Configuration, asksForProtocol)
	tx.Metadata = metadata
	return nil
}
