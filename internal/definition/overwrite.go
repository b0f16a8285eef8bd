package definition

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

// ReplaceSchema gives a table whose rows all go other columns. It stays
// partitioned by those of its partition columns that remain. They keep their types,
// since delta-rs parses the partition values of removed files by the latest schema.
func (d *Draft) ReplaceSchema(s schema.Schema) error {
	old, partitionBy := d.Schema, d.PartitionBy
	s = keepVariants(s, old)
	for i, f := range s {
		if d.IsPartition(f.Name) {
			s[i].Type = old[old.Index(f.Name)].Type
		}
	}
	if d.Mapping != schema.MapNone {
		d.Properties[deltakey.MaxColumnID] = strconv.FormatInt(d.lastColumnID(), 10)
	}
	d.Schema, d.PartitionBy = nil, nil
	if err := d.Extend(s); err != nil {
		return err
	}
	for i, f := range d.Schema {
		// Under column mapping, readers know a column by these, and not by its name.
		if at := old.Index(f.Name); d.Mapping != schema.MapNone && at >= 0 && old[at].Type.Equal(f.Type) && !f.Type.Kind.IsNested() {
			id, _ := old[at].ID()
			d.Schema[i] = f.With(deltakey.FieldID, id).With(deltakey.PhysicalName, old[at].StoredName(d.Mapping))
		}
	}
	if err := d.partition(slices.DeleteFunc(slices.Clone(partitionBy), func(name string) bool { return s.Index(name) < 0 })); err != nil {
		return err
	}
	return d.checkColumnsInUse()
}

// keepVariants returns a copy of s in which the old variants stay variants. The Parquet
// files of Spark 4.0 and of deltafs show one only as a struct of its two parts.
func keepVariants(s, old schema.Schema) schema.Schema {
	s = slices.Clone(s)
	for i, f := range s {
		at, parts := old.Index(f.Name), f.Type.Fields
		isPart := func(name string) bool {
			return parts.Index(name) >= 0 && parts[parts.Index(name)].Type.Kind == schema.Binary
		}
		switch {
		case at < 0:
		case old[at].Type.Kind == schema.Variant && len(parts) == 2 && isPart("metadata") && isPart("value"):
			s[i].Type = old[at].Type
		default:
			s[i].Type.Fields = keepVariants(parts, old[at].Type.Fields)
		}
	}
	return s
}

// checkColumnsInUse refuses a schema that lacks what constraints, statistics or clustering name.
func (d *Draft) checkColumnsInUse() error {
	for _, key := range slices.Sorted(maps.Keys(d.Properties)) {
		if name, ok := rules.ConstraintName(key); ok {
			if _, err := rules.CompileConstraint(name, d.Properties[key], d.Shape); err != nil {
				return fmt.Errorf("the constraint %s does not fit the new columns, so drop it first: %w", name, err)
			}
		}
	}
	if text := d.Properties[deltakey.StatsColumns]; text != "" {
		if _, err := d.statsColumns(text); err != nil {
			return fmt.Errorf("%s does not fit the new columns, so unset it first: %w", deltakey.StatsColumns, err)
		}
	}
	for _, path := range d.ClusteringColumns() {
		if was := fieldAt(d.Base.Schema(), path, d.Mapping); was != nil {
			if now := fieldAt(d.Schema, path, d.Mapping); now == nil || !now.Type.Equal(was.Type) {
				return fmt.Errorf("the table is clustered by %q, which must stay, as %s", was.Name, was.Type)
			}
		}
	}
	return nil
}

// fieldAt returns the field at a path of stored names, or nil.
func fieldAt(s schema.Schema, path []string, mapping schema.Mapping) (found *schema.Field) {
	for _, name := range path {
		i := slices.IndexFunc(s, func(f schema.Field) bool { return f.StoredName(mapping) == name })
		if i < 0 {
			return nil
		}
		found, s = &s[i], s[i].Type.Fields
	}
	return found
}
