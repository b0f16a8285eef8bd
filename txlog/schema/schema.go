package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// Mapping says how a table's fields are found in its data files.
type Mapping uint8

// The modes of column mapping.
const (
	MapNone   Mapping = iota // by the field's name
	MapByName                // by its physical name
	MapByID                  // by its id
)

// Field is a column, or a field inside one.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
	// Metadata holds the field's properties in the log, each as JSON.
	Metadata map[string]json.RawMessage

	unknown string // see unknownMembers
}

// Text returns the metadata entry under key, if it is a JSON string.
func (f Field) Text(key string) (text string, ok bool) {
	raw := f.Metadata[key]
	if len(raw) == 0 || raw[0] != '"' {
		return "", false
	}
	err := json.Unmarshal(raw, &text)
	return text, err == nil
}

// Int returns the metadata entry under key, if it is a JSON integer.
func (f Field) Int(key string) (int64, bool) {
	n, err := strconv.ParseInt(string(f.Metadata[key]), 10, 64)
	return n, err == nil
}

// With returns a copy of f that has value, a string, integer, boolean or other
// value that encodes as JSON, under the metadata key. A nil value removes the key.
func (f Field) With(key string, value any) Field {
	metadata := make(map[string]json.RawMessage, len(f.Metadata)+1)
	maps.Copy(metadata, f.Metadata)
	delete(metadata, key)
	if raw, err := json.Marshal(value); err == nil && value != nil {
		metadata[key] = raw
	}
	f.Metadata = metadata
	return f
}

// PhysicalName returns the name that column mapping gave the field, or else its name.
func (f Field) PhysicalName() string {
	if name, ok := f.Text(deltakey.PhysicalName); ok {
		return name
	}
	return f.Name
}

// StoredName returns the field's name in data files, statistics and partition values.
func (f Field) StoredName(mapping Mapping) string {
	if mapping == MapNone {
		return f.Name
	}
	return f.PhysicalName()
}

// ID returns the id that column mapping gave the field.
func (f Field) ID() (int64, bool) { return f.Int(deltakey.FieldID) }

// Schema is an ordered list of fields. Treat one that you did not build as read-only.
type Schema []Field

// Clone returns a copy that shares nothing with s, at any depth.
func (s Schema) Clone() Schema {
	s = slices.Clone(s)
	for i, f := range s {
		s[i].Type.Fields, s[i].Metadata = f.Type.Fields.Clone(), maps.Clone(f.Metadata)
		for key, value := range f.Metadata {
			s[i].Metadata[key] = slices.Clone(value)
		}
	}
	return s
}

// Index returns the position of the named field, or -1. Letter case matters
// only to choose among fields that differ by nothing else.
func (s Schema) Index(name string) int {
	if i := slices.IndexFunc(s, func(f Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Names returns the names of the fields.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Equal reports whether both schemas have the same names and types in the same
// order. It ignores nullability and metadata.
func (s Schema) Equal(other Schema) bool {
	return slices.EqualFunc(s, other, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// Contains reports whether a type of the given kind occurs at any depth.
func (s Schema) Contains(kind Kind) bool {
	return slices.ContainsFunc(s, func(f Field) bool { return f.Type.Contains(kind) })
}

// String returns the names, types and nullability as ParseDDL reads them.
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = quoteName(f.Name) + " " + f.Type.String()
		if !f.Nullable {
			parts[i] += " not null"
		}
	}
	return strings.Join(parts, ", ")
}

func quoteName(name string) string {
	if name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
