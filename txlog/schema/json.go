package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// jsonType is a type in the log: a name, or an object for a nested type.
type jsonType struct {
	Type              string     `json:"type"`
	Fields            *jsonList  `json:"fields,omitempty"`
	ElementType       *jsonValue `json:"elementType,omitempty"`
	ContainsNull      *bool      `json:"containsNull,omitempty"`
	KeyType           *jsonValue `json:"keyType,omitempty"`
	ValueType         *jsonValue `json:"valueType,omitempty"`
	ValueContainsNull *bool      `json:"valueContainsNull,omitempty"`
	// SQLType is how Spark stores a user-defined type.
	SQLType *jsonValue `json:"sqlType,omitempty"`
}

type (
	jsonValue = json.RawMessage
	jsonList  = []jsonField
)

type jsonField struct {
	Name     *string              `json:"name"`
	Type     jsonValue            `json:"type"`
	Nullable *bool                `json:"nullable"`
	Metadata map[string]jsonValue `json:"metadata"`
}

// Parse reads a schema in the JSON form of the log's schemaString.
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
		return decodeStruct(*j.Fields, depth)
	case j.Type == "array" && j.ElementType != nil:
		element, err := decodeType(*j.ElementType, depth+1)
		return ArrayOf(element, orTrue(j.ContainsNull)), err
	case j.Type == "map" && j.KeyType != nil && j.ValueType != nil:
		key, keyErr := decodeType(*j.KeyType, depth+1)
		value, valueErr := decodeType(*j.ValueType, depth+1)
		return MapOf(key, value, orTrue(j.ValueContainsNull)), errors.Join(keyErr, valueErr)
	case j.Type == "udt" && j.SQLType != nil:
		return decodeType(*j.SQLType, depth+1)
	}
	t, err := ParseType(j.Type)
	if err != nil || t.Kind.IsNested() {
		return Type{}, fmt.Errorf("type %q is not supported", j.Type)
	}
	return t, nil
}

func decodeStruct(list jsonList, depth int) (Type, error) {
	fields := make(Schema, len(list))
	seen := make(map[string]bool, len(list))
	for i, j := range list {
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
		if len(j.Metadata) > 0 {
			fields[i].Metadata = j.Metadata
		}
	}
	return StructOf(fields...), nil
}

func orTrue(b *bool) bool { return b == nil || *b }

// JSON returns the schema in the form that Parse reads.
func (s Schema) JSON() string { return string(encodeType(StructOf(s...))) }

func encodeType(t Type) jsonValue {
	child := func(i int) *jsonValue { return new(encodeType(t.Fields[i].Type)) }
	j := jsonType{Type: t.Kind.String()}
	switch t.Kind {
	case Array:
		j.ElementType, j.ContainsNull = child(0), &t.Fields[0].Nullable
	case Map:
		j.KeyType, j.ValueType, j.ValueContainsNull = child(0), child(1), &t.Fields[1].Nullable
	case Struct:
		list := make(jsonList, len(t.Fields))
		for i, f := range t.Fields {
			list[i] = jsonField{&f.Name, *child(i), &f.Nullable, encodeMetadata(f.Metadata)}
		}
		j.Fields = &list
	default:
		return marshal(t.String())
	}
	return marshal(j)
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
