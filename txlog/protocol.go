package txlog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	mappingReader = 2 // the reader version that implies column mapping
	featureReader = 3 // the reader version that lists its features
	featureWriter = 7 // the writer version that lists its features
)

// Supports reports whether the protocol lists a feature, or has a version that implies it.
func (p *Protocol) Supports(feature string) bool {
	if slices.Contains(p.WriterFeatures, feature) || slices.Contains(p.ReaderFeatures, feature) {
		return true
	}
	if feature == "columnMapping" {
		return p.MinReaderVersion == mappingReader
	}
	since := findFeature(feature).legacyWriter
	return since > 0 && since <= p.MinWriterVersion && p.MinWriterVersion < featureWriter
}

// Features returns the sorted names of the features that the protocol lists or implies.
func (p *Protocol) Features() []string {
	names := slices.Concat(p.ReaderFeatures, p.WriterFeatures)
	for _, f := range features {
		if p.Supports(f.Name) {
			names = append(names, f.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Equal reports whether two protocols ask the same of a client.
func (p *Protocol) Equal(other *Protocol) bool {
	return p == other || p.MinReaderVersion == other.MinReaderVersion &&
		p.MinWriterVersion == other.MinWriterVersion && slices.Equal(p.Features(), other.Features())
}

// With returns the lowest protocol that supports all that p does and the named
// features. That is p itself if nothing is missing. A nil p is a new table's.
func (p *Protocol) With(names ...string) *Protocol {
	if p == nil {
		p = &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	}
	var missing []Feature
	for _, name := range names {
		for f := findFeature(name); f.Name != ""; f = findFeature(f.requires) {
			if !p.Supports(f.Name) && !p.Supports(f.alias) {
				missing = append(missing, f)
			}
		}
	}
	if len(missing) == 0 {
		return p
	}
	reader, writer, all := p.MinReaderVersion, p.MinWriterVersion, p.Features()
	for _, f := range missing {
		all = append(all, f.Name)
		switch {
		case f.legacyWriter == 0 && f.ForReaders:
			reader, writer = featureReader, featureWriter
		case f.legacyWriter == 0:
			writer = featureWriter
		case f.ForReaders:
			reader = max(reader, mappingReader)
		}
		writer = max(writer, f.legacyWriter)
	}
	return newProtocol(reader, writer, all)
}

// newProtocol lists the features exactly where the versions call for lists.
func newProtocol(reader, writer int, names []string) *Protocol {
	p := &Protocol{MinReaderVersion: reader, MinWriterVersion: writer}
	names = append([]string{}, slices.Compact(slices.Sorted(slices.Values(names)))...)
	if writer >= featureWriter {
		p.WriterFeatures = names
	}
	if reader >= featureReader {
		p.ReaderFeatures = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !findFeature(name).ForReaders })
	}
	return p
}

// RequiredProtocol returns the lowest protocol, no lower than current, that a
// table's schema and properties need. That is current itself if it suffices,
// and current is nil for a new table. The properties delta.feature.NAME,
// delta.minReaderVersion and delta.minWriterVersion can ask for more.
func RequiredProtocol(current *Protocol, metadata *Metadata) (*Protocol, error) {
	columns, err := schema.Parse(metadata.SchemaString)
	if err != nil {
		return nil, err
	}
	if err := checkWritableTypes(columns); err != nil {
		return nil, err
	}
	var names []string
	for _, f := range features {
		if f.usedBy != nil && f.usedBy(metadata, columns) {
			names = append(names, f.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(metadata.Configuration)) {
		if name, ok := strings.CutPrefix(key, deltakey.FeaturePrefix); ok {
			if value := strings.ToLower(metadata.Configuration[key]); value != "supported" && value != "enabled" {
				return nil, fmt.Errorf(`property %s must be "supported"`, key)
			}
			names = append(names, name)
		}
	}
	required, err := current.With(names...).withVersions(metadata)
	if err != nil {
		return nil, err
	}
	if err := required.checkWritable(); err != nil {
		return nil, err
	}
	return required, nil
}

// withVersions raises p to the versions that the table's properties ask for.
func (p *Protocol) withVersions(metadata *Metadata) (*Protocol, error) {
	reader, writer := p.MinReaderVersion, p.MinWriterVersion
	for key, version := range map[string]*int{deltakey.MinReaderVersion: &reader, deltakey.MinWriterVersion: &writer} {
		if text, ok := metadata.Configuration[key]; ok {
			asked, err := strconv.Atoi(text)
			if err != nil {
				return nil, fmt.Errorf("property %s: %q is not a version", key, text)
			}
			*version = max(*version, asked)
		}
	}
	if reader == p.MinReaderVersion && writer == p.MinWriterVersion {
		return p, nil
	}
	names, mapping := p.Features(), findFeature("columnMapping")
	if reader >= featureReader {
		writer = max(writer, featureWriter)
	} else if reader == mappingReader || writer >= mapping.legacyWriter && writer < featureWriter {
		reader, writer, names = mappingReader, max(writer, mapping.legacyWriter), append(names, mapping.Name)
	}
	return newProtocol(reader, writer, names), nil
}

// checkReadable accepts a catalog-managed table only if its log was ratified, that is, listed through its catalog.
func (p *Protocol) checkReadable(ratified bool) error {
	if p.MinReaderVersion > featureReader {
		return unsupportedf("reader version %d is not supported", p.MinReaderVersion)
	}
	for _, name := range p.ReaderFeatures {
		switch f := findFeature(name); {
		case f.needsCatalog && !ratified:
			return unsupportedf("reader feature %q is not supported: a catalog holds this table's state, "+
				"so its files alone do not give it; read it by its own name there, as uc://CATALOG.SCHEMA.TABLE", name)
		case !f.needsCatalog && !f.Read:
			return unsupportedf("reader feature %q is not supported", name)
		}
	}
	return nil
}

func (p *Protocol) checkWritable() error {
	if err := p.checkReadable(true); err != nil {
		return err
	}
	if p.MinWriterVersion > featureWriter {
		return unsupportedf("writer version %d is not supported", p.MinWriterVersion)
	}
	for _, name := range slices.Concat(p.WriterFeatures, p.ReaderFeatures) {
		if f := findFeature(name); f.needsCatalog {
			return unsupportedf("writer feature %q is not supported: only its catalog can commit to such a table", name)
		} else if !f.Write {
			return unsupportedf("writer feature %q is not supported", name)
		}
	}
	return nil
}
