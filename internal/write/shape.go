package write

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// shape is all that decides which rows a table takes and how they are stored.
// It belongs to a snapshot, or to a version that is yet to be committed.
type shape struct {
	schema      schema.Schema
	partitionBy []string
	properties  map[string]string
	mapping     schema.Mapping
	clustering  string // the configuration of the clustering domain
	materialize bool   // whether data files hold the partition columns too
}

func shapeOf(snap *txlog.Snapshot) shape {
	s := shape{
		schema:      snap.Schema(),
		partitionBy: snap.PartitionColumns(),
		properties:  snap.Metadata().Configuration,
		mapping:     snap.Mapping(),
		materialize: snap.Supports("materializePartitionColumns") || snap.Enabled(deltakey.WritePartitionColumns),
	}
	// Old versions of Spark copied expressions into tables without the feature, where they mean nothing.
	if !snap.Supports("generatedColumns") {
		s.schema = slices.Clone(s.schema)
		for i, f := range s.schema {
			if f.Metadata[deltakey.Generated] != nil {
				s.schema[i] = f.With(deltakey.Generated, nil)
			}
		}
	}
	if domain := snap.Domain(deltakey.ClusteringDomain); domain != nil {
		s.clustering = domain.Configuration
	}
	return s
}

// enabled reports whether a boolean property is true.
func (s shape) enabled(property string) bool {
	return strings.EqualFold(s.properties[property], "true")
}

// isPartition reports whether the table is partitioned by the named column.
func (s shape) isPartition(name string) bool {
	return slices.ContainsFunc(s.partitionBy, func(p string) bool { return strings.EqualFold(p, name) })
}

// dataColumns returns all but the partition columns.
func (s shape) dataColumns() schema.Schema {
	return slices.DeleteFunc(slices.Clone(s.schema), func(f schema.Field) bool { return s.isPartition(f.Name) })
}

// clusteringColumns returns the stored paths of the clustering columns. Spark
// writes each as a list of names, and the protocol shows a single name.
func (s shape) clusteringColumns() [][]string {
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

// sameAs reports whether files that were checked and written for s are right
// for other too, identity watermarks aside.
func (s shape) sameAs(other shape) bool {
	return s.mapping == other.mapping && s.clustering == other.clustering && s.materialize == other.materialize &&
		slices.Equal(s.partitionBy, other.partitionBy) && maps.Equal(s.properties, other.properties) &&
		withoutWatermarks(s.schema).JSON() == withoutWatermarks(other.schema).JSON()
}

func withoutWatermarks(s schema.Schema) schema.Schema {
	s = slices.Clone(s)
	for i, f := range s {
		s[i] = f.With(deltakey.IdentityWatermark, nil)
	}
	return s
}

// walk calls visit for every field at any depth, with its path and the kind of
// the type that holds it. It stops at the first error.
func walk(s schema.Schema, visit func(path []string, parent schema.Kind, f schema.Field) error) error {
	var descend func(schema.Schema, []string, schema.Kind) error
	descend = func(fields schema.Schema, prefix []string, parent schema.Kind) error {
		for _, f := range fields {
			path := append(slices.Clip(prefix), f.Name)
			if err := visit(path, parent, f); err != nil {
				return err
			}
			if err := descend(f.Type.Fields, path, f.Type.Kind); err != nil {
				return err
			}
		}
		return nil
	}
	return descend(s, nil, schema.Struct)
}

func dotted(path []string) string { return strings.Join(path, ".") }
