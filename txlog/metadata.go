package txlog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Clone returns a copy that shares nothing with m. Its maps and slices are not nil.
func (m *Metadata) Clone() *Metadata {
	clone := *m
	clone.Format = Format{Provider: cmp.Or(m.Format.Provider, "parquet"), Options: map[string]string{}}
	maps.Copy(clone.Format.Options, m.Format.Options)
	clone.PartitionColumns = append([]string{}, m.PartitionColumns...)
	clone.Configuration = map[string]string{}
	maps.Copy(clone.Configuration, m.Configuration)
	return &clone
}

// Equal reports whether m and other define the same table in the same way.
func (m *Metadata) Equal(other *Metadata) bool {
	return m == other || m.ID == other.ID && m.Name == other.Name && m.Description == other.Description &&
		m.SchemaString == other.SchemaString &&
		slices.Equal(m.PartitionColumns, other.PartitionColumns) &&
		maps.Equal(m.Configuration, other.Configuration)
}

// equivalent is Equal, but for the spelling of the schema.
func (m *Metadata) equivalent(other *Metadata) bool {
	respelt := func(m Metadata) *Metadata {
		if columns, err := m.columns(); err == nil {
			m.SchemaString = columns.JSON()
		}
		return &m
	}
	return m.Equal(other) || respelt(*m).Equal(respelt(*other))
}

// columns parses the schema. Some writers create a table before they give it one.
func (m *Metadata) columns() (schema.Schema, error) {
	if m.SchemaString == "" {
		return nil, nil
	}
	return schema.Parse(m.SchemaString)
}

func (m *Metadata) enabled(key string) bool { return strings.EqualFold(m.Configuration[key], "true") }

// definition is what a protocol and metadata mean, parsed once for all the
// snapshots that share them.
type definition struct {
	schema           schema.Schema
	partitionColumns []string
	mapping          schema.Mapping
}

// define checks that a table can be read, and parses its metadata.
func define(protocol *Protocol, metadata *Metadata, ratified bool) (*definition, error) {
	if protocol == nil {
		return nil, corruptf("it has no protocol action")
	}
	if err := protocol.checkReadable(ratified); err != nil {
		return nil, err
	}
	if metadata == nil {
		return nil, corruptf("it has no metaData action")
	}
	if provider := metadata.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return nil, unsupportedf("data file format %q is not supported", provider)
	}
	columns, err := metadata.columns()
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("the table's %w", err)
	} else if err != nil {
		return nil, corruptf("the table's schema: %w", err)
	}
	d := &definition{schema: columns}
	for _, name := range metadata.PartitionColumns {
		i := columns.Index(name)
		if i < 0 {
			return nil, corruptf("partition column %q is not in the schema", name)
		}
		if slices.Contains(d.partitionColumns, columns[i].Name) {
			return nil, corruptf("partition column %q is listed twice", name)
		}
		d.partitionColumns = append(d.partitionColumns, columns[i].Name)
	}
	if protocol.Supports("columnMapping") {
		d.mapping, err = parseMapping(metadata.Configuration[deltakey.MappingMode])
	}
	return d, err
}

func parseMapping(mode string) (schema.Mapping, error) {
	switch strings.ToLower(mode) {
	case "", "none":
		return schema.MapNone, nil
	case "name":
		return schema.MapByName, nil
	case "id":
		return schema.MapByID, nil
	}
	return schema.MapNone, unsupportedf("column mapping mode %q is not supported", mode)
}
