package txlog

import (
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Feature says what this package can do with tables that have one table feature.
// A feature that [Features] does not list stops writing, and also reading if
// the table lists it for readers.
type Feature struct {
	Name string
	// ForReaders is true for a feature that readers, too, must understand.
	ForReaders bool
	// Read and Write say whether such a table can be read and written by its path.
	Read, Write bool

	// legacyWriter is the writer version, before feature lists, that implies the feature.
	legacyWriter int
	// requires names a feature that must accompany this one.
	requires string
	// alias is another name under which a table may already have the feature.
	alias string
	// usedBy reports whether a table's definition needs the feature.
	usedBy usage
	// needsCatalog says that the table can be read, but only from a log that its catalog has ratified.
	needsCatalog bool
}

// Features returns the table features that this package knows.
func Features() []Feature { return slices.Clone(features) }

var features = []Feature{
	{Name: "appendOnly", Read: true, Write: true, legacyWriter: 2, usedBy: flag(deltakey.AppendOnly)},
	{Name: "invariants", Read: true, Write: true, legacyWriter: 2, usedBy: usesInvariants},
	{Name: "checkConstraints", Read: true, Write: true, legacyWriter: 3, usedBy: usesConstraints},
	{Name: "changeDataFeed", Read: true, Write: true, legacyWriter: 4, usedBy: flag(deltakey.ChangeFeed)},
	{Name: "generatedColumns", Read: true, Write: true, legacyWriter: 4, usedBy: annotation(deltakey.Generated)},
	{Name: "columnMapping", ForReaders: true, Read: true, Write: true, legacyWriter: 5, usedBy: usesMapping},
	{Name: "identityColumns", Read: true, Write: true, legacyWriter: 6, usedBy: annotation(deltakey.IdentityStart)},
	{Name: "allowColumnDefaults", Read: true, Write: true, usedBy: annotation(deltakey.Default)},
	{Name: "deletionVectors", ForReaders: true, Read: true, Write: true, usedBy: flag(deltakey.DeletionVectors)},
	{Name: "domainMetadata", Read: true, Write: true},
	{Name: "rowTracking", Read: true, Write: true, requires: "domainMetadata", usedBy: flag(deltakey.RowTracking)},
	{Name: "clustering", Read: true, Write: true, requires: "domainMetadata"},
	{Name: "inCommitTimestamp", Read: true, Write: true, usedBy: flag(deltakey.InCommitTimestamps)},
	{Name: "timestampNtz", ForReaders: true, Read: true, Write: true, usedBy: kind(schema.TimestampNTZ)},
	{Name: "typeWidening", ForReaders: true, Read: true, Write: true, alias: "typeWidening-preview", usedBy: flag(deltakey.TypeWidening)},
	{Name: "typeWidening-preview", ForReaders: true, Read: true, Write: true},
	{Name: "variantType", ForReaders: true, Read: true, Write: true, alias: "variantType-preview", usedBy: kind(schema.Variant)},
	{Name: "variantType-preview", ForReaders: true, Read: true, Write: true},
	{Name: "v2Checkpoint", ForReaders: true, Read: true, Write: true, usedBy: usesV2Checkpoints},
	{Name: "vacuumProtocolCheck", ForReaders: true, Read: true, Write: true},
	{
		Name: "variantShredding", ForReaders: true, Read: true, Write: true,
		requires: "variantType", alias: "variantShredding-preview", usedBy: flag(deltakey.VariantShredding),
	},
	{Name: "variantShredding-preview", ForReaders: true, Read: true, Write: true},
	{Name: "materializePartitionColumns", Read: true, Write: true},
	{Name: "checkpointProtection", Read: true, Write: true},
	// Delta 4.0 stores collations without the feature, and could not write to a table that gained it.
	{Name: "collations", Read: true, Write: true, requires: "domainMetadata"},
	{Name: "collations-preview", Read: true, Write: true, requires: "domainMetadata"},

	{Name: "geospatial", ForReaders: true, Read: true},
	{Name: "intervalTypes", ForReaders: true, Read: true},
	{Name: "timestampWithoutTimezone", ForReaders: true, Read: true},
	{Name: "icebergCompatV1", Read: true, usedBy: flag(deltakey.IcebergCompatV1)},
	{Name: "icebergCompatV2", Read: true, usedBy: flag(deltakey.IcebergCompatV2)},

	{Name: "catalogManaged", ForReaders: true, needsCatalog: true},
	{Name: "catalogOwned", ForReaders: true, needsCatalog: true},
	{Name: "catalogOwned-preview", ForReaders: true, needsCatalog: true},
}

// findFeature returns the record of a feature. That of an unknown one allows nothing.
func findFeature(name string) Feature {
	if i := slices.IndexFunc(features, func(f Feature) bool { return f.Name == name }); i >= 0 {
		return features[i]
	}
	return Feature{Name: name}
}

type usage func(*Metadata, schema.Schema) bool

func flag(property string) usage {
	return func(m *Metadata, _ schema.Schema) bool { return m.enabled(property) }
}

func annotation(key string) usage {
	return func(_ *Metadata, columns schema.Schema) bool {
		return anyField(columns, func(f schema.Field) bool { return f.Metadata[key] != nil })
	}
}

func kind(k schema.Kind) usage {
	return func(_ *Metadata, columns schema.Schema) bool {
		return anyField(columns, func(f schema.Field) bool { return f.Type.Kind == k })
	}
}

func usesInvariants(m *Metadata, columns schema.Schema) bool {
	return annotation(deltakey.Invariants)(m, columns) || hasNotNull(columns)
}

// hasNotNull looks where Spark does: at columns and through structs.
func hasNotNull(fields schema.Schema) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return !f.Nullable || f.Type.Kind == schema.Struct && !f.Type.IsUserDefined() && hasNotNull(f.Type.Fields)
	})
}

// checkWritableTypes refuses the types that can only be read. A table may have them without any feature.
func checkWritableTypes(fields schema.Schema) error {
	for _, f := range fields {
		if t := f.Type; t.Kind.IsInterval() || t.Kind == schema.Binary && t.String() != t.Kind.String() {
			return unsupportedf("%q has the type %s, which can be read but not written", f.Name, t)
		}
		if err := checkWritableTypes(f.Type.Fields); err != nil {
			return err
		}
	}
	return nil
}

func usesConstraints(m *Metadata, _ schema.Schema) bool {
	for key := range m.Configuration {
		if strings.HasPrefix(key, deltakey.ConstraintPrefix) {
			return true
		}
	}
	return false
}

func usesMapping(m *Metadata, _ schema.Schema) bool {
	mode := m.Configuration[deltakey.MappingMode]
	return mode != "" && !strings.EqualFold(mode, "none")
}

func usesV2Checkpoints(m *Metadata, _ schema.Schema) bool {
	return strings.EqualFold(m.Configuration[deltakey.CheckpointPolicy], "v2")
}

func anyField(fields schema.Schema, match func(schema.Field) bool) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool { return match(f) || anyField(f.Type.Fields, match) })
}
