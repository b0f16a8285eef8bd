package rules

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Shape is all that decides which rows a table takes and how they are stored.
// It belongs to a snapshot, or to a version that is yet to be committed.
type Shape struct {
	Schema      schema.Schema
	PartitionBy []string
	Properties  map[string]string
	Mapping     schema.Mapping
	clustering  string // the configuration of the clustering domain
	Materialize bool   // whether data files hold the partition columns too
}

// ShapeOf returns the shape of a snapshot.
func ShapeOf(snap *txlog.Snapshot) Shape {
	s := Shape{
		Schema:      snap.Schema(),
		PartitionBy: snap.PartitionColumns(),
		Properties:  snap.Metadata().Configuration,
		Mapping:     snap.Mapping(),
		Materialize: snap.Supports("materializePartitionColumns") || snap.Enabled(deltakey.WritePartitionColumns),
	}
	// Old versions of Spark copied expressions into tables without the feature, where they mean nothing.
	if !snap.Supports("generatedColumns") {
		s.Schema = slices.Clone(s.Schema)
		for i, f := range s.Schema {
			if f.Metadata[deltakey.Generated] != nil {
				s.Schema[i] = f.With(deltakey.Generated, nil)
			}
		}
	}
	if domain := snap.Domain(deltakey.ClusteringDomain); domain != nil {
		s.clustering = domain.Configuration
	}
	return s
}

// Enabled reports whether a boolean property is true.
func (s Shape) Enabled(property string) bool {
	return strings.EqualFold(s.Properties[property], "true")
}

// IsPartition reports whether the table is partitioned by the named column.
func (s Shape) IsPartition(name string) bool {
	return slices.ContainsFunc(s.PartitionBy, func(p string) bool { return strings.EqualFold(p, name) })
}

// DataColumns returns all but the partition columns.
func (s Shape) DataColumns() schema.Schema {
	return slices.DeleteFunc(slices.Clone(s.Schema), func(f schema.Field) bool { return s.IsPartition(f.Name) })
}

// ClusteringColumns returns the stored paths of the clustering columns. Spark
// writes each as a list of names, and the protocol shows a single name.
func (s Shape) ClusteringColumns() [][]string {
	var nested struct{ ClusteringColumns [][]string }
	if json.Unmarshal([]byte(s.clustering), &nested) == nil {
		return nested.ClusteringColumns
	}
	var flat struct{ ClusteringColumns []string }
	if json.Unmarshal([]byte(s.clustering), &flat) != nil {
		return nil
	}
	var paths [][]string
	for _, name := range flat.ClusteringColumns {
		paths = append(paths, []string{name}, strings.Split(name, "."))
	}
	return paths
}

// SameAs reports whether files that were checked and written for s are right
// for other too, identity watermarks aside.
func (s Shape) SameAs(other Shape) bool {
	return s.Mapping == other.Mapping && s.clustering == other.clustering && s.Materialize == other.Materialize &&
		slices.Equal(s.PartitionBy, other.PartitionBy) && maps.Equal(s.Properties, other.Properties) &&
		WithoutWatermarks(s.Schema).JSON() == WithoutWatermarks(other.Schema).JSON()
}

// WithoutWatermarks leaves out the identity watermarks, which every append moves.
func WithoutWatermarks(s schema.Schema) schema.Schema {
	s = slices.Clone(s)
	for i, f := range s {
		s[i] = f.With(deltakey.IdentityWatermark, nil)
	}
	return s
}

// Walk calls visit for every field at any depth, with its path. It stops at the first error.
func Walk(s schema.Schema, visit func(path []string, f schema.Field) error) error {
	var descend func(schema.Schema, []string) error
	descend = func(fields schema.Schema, prefix []string) error {
		for _, f := range fields {
			path := append(slices.Clip(prefix), f.Name)
			if err := visit(path, f); err != nil {
				return err
			}
			if err := descend(f.Type.Fields, path); err != nil {
				return err
			}
		}
		return nil
	}
	return descend(s, nil)
}

// Dotted spells a path for a message.
func Dotted(path []string) string { return strings.Join(path, ".") }
