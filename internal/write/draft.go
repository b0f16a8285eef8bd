package write

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog"
)

// draft is a table's definition while it is being changed.
type draft struct {
	shape
	base     *txlog.Snapshot // nil for a new table
	extended bool
}

func newDraft(base *txlog.Snapshot) *draft {
	d := &draft{base: base}
	if base != nil {
		d.shape = shapeOf(base)
	}
	properties := make(map[string]string, len(d.properties))
	maps.Copy(properties, d.properties)
	d.properties = properties
	return d
}

// setAll stores the properties that a user gave, and returns those that define constraints.
func (d *draft) setAll(properties map[string]string) (constraints map[string]string, err error) {
	constraints = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if name, ok := constraintName(key); ok {
			constraints[name] = properties[key]
		} else if err := d.set(key, properties[key]); err != nil {
			return nil, err
		}
	}
	return constraints, nil
}

func (d *draft) set(key, value string) error {
	key, value, err := checkProperty(key, value)
	if err != nil {
		return err
	}
	if strings.HasPrefix(key, "delta.") || strings.HasPrefix(key, "deltafs.") {
		maps.DeleteFunc(d.properties, func(other, _ string) bool { return strings.EqualFold(other, key) })
	}
	d.properties[key] = value
	return nil
}

// unset removes a property, in any letter case if none has the exact one.
func (d *draft) unset(key string) (found bool) {
	if _, found = d.properties[key]; found {
		delete(d.properties, key)
		return true
	}
	before := len(d.properties)
	maps.DeleteFunc(d.properties, func(other, _ string) bool { return strings.EqualFold(other, key) })
	return len(d.properties) < before
}

// addConstraints stores conditions by name, without looking at any row.
func (d *draft) addConstraints(conditions map[string]string) (checks []check, err error) {
	for _, name := range slices.Sorted(maps.Keys(conditions)) {
		c, err := d.addConstraint(name, conditions[name])
		if err != nil {
			return nil, err
		}
		checks = append(checks, c)
	}
	return checks, nil
}

func (d *draft) addConstraint(name, condition string) (check, error) {
	name = strings.ToLower(name)
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return check{}, fmt.Errorf("constraint name %q may hold only letters, digits and underscores", name)
	}
	for key, existing := range d.properties {
		if strings.EqualFold(key, deltakey.ConstraintPrefix+name) {
			return check{}, fmt.Errorf("constraint %s (%s) exists already; drop it first", name, existing)
		}
	}
	c, err := compileConstraint(name, condition, d.shape)
	if err != nil {
		return c, err
	}
	if d.properties[deltakey.ConstraintPrefix+name], err = storedCondition(condition, d.schema); err != nil {
		return c, fmt.Errorf("%s: %w", c.title, err)
	}
	return c, nil
}

// settleProperties checks the properties against each other and the schema,
// and adds those that follow from them.
func (d *draft) settleProperties() error {
	if _, err := codec.ParseDialect(d.properties); err != nil {
		return err
	}
	if _, err := codec.ParseSettings(d.properties); err != nil {
		return err
	}
	if text := d.properties[deltakey.StatsColumns]; text != "" && (d.base == nil || text != d.base.Property(deltakey.StatsColumns)) {
		stored, err := d.statsColumns(text)
		if err != nil {
			return fmt.Errorf("property %s cannot be %q: %w", deltakey.StatsColumns, text, err)
		}
		d.properties[deltakey.StatsColumns] = stored
	}
	if d.enabled(deltakey.RowTracking) {
		if d.enabled(deltakey.RowTrackingSuspended) {
			return fmt.Errorf("%s and %s cannot both be true", deltakey.RowTracking, deltakey.RowTrackingSuspended)
		}
		for key, prefix := range map[string]string{deltakey.RowIDColumn: "_row-id-col-", deltakey.RowVersionColumn: "_row-commit-version-col-"} {
			if d.properties[key] == "" {
				d.properties[key] = prefix + uuid.NewString()
			}
		}
	}
	if err := d.checkCombinations(); err != nil {
		return err
	}
	return d.checkReservedNames()
}

// commitIn makes tx commit the definition, with the lowest protocol that it needs.
func (d *draft) commitIn(tx *txlog.Transaction) error {
	metadata := &txlog.Metadata{}
	var current *txlog.Protocol
	if d.base != nil {
		metadata, current = d.base.Metadata().Clone(), d.base.Protocol()
	} else {
		metadata.PartitionColumns = d.partitionBy
	}
	// An unchanged schema keeps the spelling of the engine that wrote it.
	if d.base == nil || d.schema.JSON() != d.base.Schema().JSON() {
		metadata.SchemaString = d.schema.JSONInPlaceOf(metadata.SchemaString)
	}
	metadata.Configuration = maps.Clone(d.properties)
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
