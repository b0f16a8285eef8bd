package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// jsonType is a type in the log: a name, or an object for a nested type.
type jsonType struct {
	Type              string       `json:"type"`
	Fields            *[]jsonValue `json:"fields,omitempty"`
	ElementType       *jsonValue   `json:"elementType,omitempty"`
	ContainsNull      *bool        `json:"containsNull,omitempty"`
	KeyType           *jsonValue   `json:"keyType,omitempty"`
	ValueType         *jsonValue   `json:"valueType,omitempty"`
	ValueContainsNull *bool        `json:"valueContainsNull,omitempty"`
	// SQLType is how Spark stores a user-defined type.
	SQLType *jsonValue `json:"sqlType,omitempty"`
}

type jsonValue = json.RawMessage

type jsonField struct {
	Name     *string              `json:"name"`
	Type     jsonValue            `json:"type"`
	Nullable *bool                `json:"nullable"`
	Metadata map[string]jsonValue `json:"metadata"`
}

// Parse reads a schema in the JSON form of the log's schemaString. For a type
// that it does not know, the error is an [errors.ErrUnsupported].
func Parse(text string) (Schema, error) {
	t, err := decodeType([]byte(text), 0)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if t.Kind != Struct {
		return nil, fmt.Errorf("schema: is %s, not a struct", t.Kind)
	}
	return t.Fields, nil
}

func decodeType(raw jsonValue, depth int) (Type, error) {
	if depth > MaxDepth {
		return Type{}, errTooDeep
	}
	var j jsonType
	target := any(&j)
	if bytes.HasPrefix(raw, []byte(`"`)) {
		target = &j.Type
	}
	if err := json.Unmarshal(raw, target); err != nil {
		return Type{}, err
	}
	switch {
	case j.Type == "struct" && j.Fields != nil:
		t, err := decodeStruct(*j.Fields, depth)
		t.unknown = unknownMembers(raw, "type", "fields")
		return t, err
	case j.Type == "array" && j.ElementType != nil:
		element, err := decodeType(*j.ElementType, depth+1)
		t := ArrayOf(element, orTrue(j.ContainsNull))
		t.unknown = unknownMembers(raw, "type", "elementType", "containsNull")
		return t, err
	case j.Type == "map" && j.KeyType != nil && j.ValueType != nil:
		key, keyErr := decodeType(*j.KeyType, depth+1)
		value, valueErr := decodeType(*j.ValueType, depth+1)
		t := MapOf(key, value, orTrue(j.ValueContainsNull))
		t.unknown = unknownMembers(raw, "type", "keyType", "valueType", "valueContainsNull")
		return t, errors.Join(keyErr, valueErr)
	case j.Type == "udt" && j.SQLType != nil:
		t, err := decodeType(*j.SQLType, depth+1)
		t.userDefined = string(raw)
		return t, err
	}
	return decodePrimitive(j.Type)
}

// namedKinds holds the types whose names say more than their kinds.
var namedKinds = map[Kind]*regexp.Regexp{
	String:            regexp.MustCompile(`^(var)?char\(\s*\d+\s*\)$`),
	Binary:            regexp.MustCompile(`^(geometry|geography)(\(.*\))?$`),
	YearMonthInterval: regexp.MustCompile(`^interval (year|month|year to month)$`),
	DayTimeInterval:   regexp.MustCompile(`^interval (day( to (hour|minute|second))?|hour( to (minute|second))?|minute( to second)?|second)$`),
}

func decodePrimitive(name string) (Type, error) {
	for kind, pattern := range namedKinds {
		if pattern.MatchString(name) {
			return Type{Kind: kind, name: name}, nil
		}
	}
	t, err := ParseType(name)
	if err != nil || t.Kind.IsNested() {
		return Type{}, fmt.Errorf("type %q is not supported%.0w", name, errors.ErrUnsupported)
	}
	return t, nil
}

// unknownMembers returns an object's other members as JSON, each after a comma.
func unknownMembers(object jsonValue, known ...string) string {
	var members map[string]jsonValue
	_ = json.Unmarshal(object, &members) // what is no object has no members
	maps.DeleteFunc(members, func(name string, _ jsonValue) bool {
		return slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
	})
	if len(members) == 0 {
		return ""
	}
	others := marshal(members)
	return "," + string(others[1:len(others)-1])
}

// marshalWith encodes an object, followed by what unknownMembers returned.
func marshalWith(object any, unknown string) jsonValue {
	raw := marshal(object)
	return append(raw[:len(raw)-1], unknown+"}"...)
}

func decodeStruct(list []jsonValue, depth int) (Type, error) {
	fields := make(Schema, len(list))
	seen := make(map[string]bool, len(list))
	for i, raw := range list {
		var j jsonField
		if err := json.Unmarshal(raw, &j); err != nil {
			return Type{}, fmt.Errorf("field %d: %w", i+1, err)
		}
		if j.Name == nil || j.Type == nil {
			return Type{}, fmt.Errorf("field %d lacks a name or a type", i+1)
		}
		if seen[*j.Name] {
			return Type{}, fmt.Errorf("field %q appears twice", *j.Name)
		}
		seen[*j.Name] = true
		t, err := decodeType(j.Type, depth+1)
		if err != nil {
			return Type{}, fmt.Errorf("field %q: %w", *j.Name, err)
		}
		fields[i] = Field{Name: *j.Name, Type: t, Nullable: orTrue(j.Nullable)}
		fields[i].unknown = unknownMembers(raw, "name", "type", "nullable", "metadata")
		if len(j.Metadata) > 0 {
			fields[i].Metadata = j.Metadata
		}
	}
	return StructOf(fields...), nil
}

func orTrue(b *bool) bool { return b == nil || *b }

// JSON returns the schema in the form that Parse reads. A field that came from
// Parse keeps all that the log said of it, known to this package or not.
func (s Schema) JSON() string { return string(encodeType(StructOf(s...))) }

// JSONInPlaceOf is JSON, with whatever the schemaString old holds beside its fields.
func (s Schema) JSONInPlaceOf(old string) string {
	t := StructOf(s...)
	t.unknown = unknownMembers(jsonValue(old), "type", "fields")
	return string(encodeType(t))
}

func encodeType(t Type) jsonValue {
	if t.IsUserDefined() {
		if was, err := decodeType(jsonValue(t.userDefined), 0); err == nil && was.Equal(t) {
			return jsonValue(t.userDefined)
		}
	}
	if pattern := namedKinds[t.Kind]; pattern != nil && pattern.MatchString(t.name) {
		return marshal(t.name)
	}
	child := func(i int) *jsonValue { return new(encodeType(t.Fields[i].Type)) }
	j := jsonType{Type: t.Kind.String()}
	switch t.Kind {
	case Array:
		j.ElementType, j.ContainsNull = child(0), &t.Fields[0].Nullable
	case Map:
		j.KeyType, j.ValueType, j.ValueContainsNull = child(0), child(1), &t.Fields[1].Nullable
	case Struct:
		list := make([]jsonValue, len(t.Fields))
		for i, f := range t.Fields {
			list[i] = marshalWith(jsonField{&f.Name, *child(i), &f.Nullable, encodeMetadata(f.Metadata)}, f.unknown)
		}
		j.Fields = &list
	default:
		return marshal(t.String())
	}
	return marshalWith(j, t.unknown)
}

// encodeMetadata keeps an entry that is not valid JSON as a string.
func encodeMetadata(metadata map[string]jsonValue) map[string]jsonValue {
	valid := make(map[string]jsonValue, len(metadata))
	for key, raw := range metadata {
		if !json.Valid(raw) {
			raw = marshal(string(raw))
		}
		valid[key] = raw
	}
	return valid
}

// marshal encodes strings and the types above, which cannot fail.
func marshal(v any) jsonValue {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v)
	return jsonValue(strings.TrimSuffix(out.String(), "\n"))
}
