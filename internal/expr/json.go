package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var jsonFunctions = catalog{
	"get_json_object": {2, 2, false, withPattern(stringType, compileJSONPath, getJSONObject, stringType)},
	"json_array_length": simple(intType, func(r *row) error {
		return r.withJSON('[', func(v *jsonValue) error { return r.putInt(int64(len(v.items))) })
	}, stringType),
	"json_object_keys": simple(stringArrayType, func(r *row) error {
		return r.withJSON('{', func(v *jsonValue) error {
			for _, key := range v.keys {
				r.out.Children[0].AppendString(key)
			}
			return r.putNested(nil)
		})
	}, stringType),
	"from_json":      {2, 3, false, fromJSON},
	"to_json":        {1, 2, false, toJSON},
	"schema_of_json": simple(stringType, schemaOfJSON, stringType),
}

// withJSON parses the first argument. It gives null unless that is JSON of the kind, or of any for 0.
func (r *row) withJSON(kind byte, put func(*jsonValue) error) error {
	v, err := (&jsonParser{rest: string(r.bytes(0)), controls: true}).value(0)
	switch {
	case errors.Is(err, errJSON), err == nil && kind != 0 && v.kind != kind:
		return r.putNull()
	case err != nil:
		return err
	}
	return put(v)
}

func getJSONObject(r *row, path []jsonStep) error {
	return r.withJSON(0, func(v *jsonValue) error {
		if texts, found := v.selected(path, jsonStyle{splitPairs: true}); found && path != nil {
			return r.putString(strings.Join(texts, " "))
		}
		return r.putNull()
	})
}

// jsonReader converts JSON to typed values. What does not fit its type becomes null.
type jsonReader struct {
	recordOptions
	mismatched bool
}

func fromJSON(args []*node) (*node, error) {
	t, err := recordType(args[1])
	if err != nil {
		return nil, err
	}
	if !t.Kind.IsNested() || !readsFromJSON(t) {
		return nil, fmt.Errorf("JSON cannot be read as type %s", t)
	}
	options, err := optionsOf(args[2:], false, "mode")
	if err != nil {
		return nil, err
	}
	return simple(t, func(r *row) error {
		p := &jsonParser{rest: string(r.bytes(0)), nonNumbers: true}
		if p.skip(""); p.rest == "" {
			return r.putNull()
		}
		v, err := p.value(0)
		if err != nil && !errors.Is(err, errJSON) {
			return err
		}
		if err == nil && v.kind == '{' && t.Kind == schema.Array && t.Fields[0].Type.Kind == schema.Struct {
			v = &jsonValue{kind: '[', items: []*jsonValue{v}}
		}
		reader := jsonReader{recordOptions: options}
		if err != nil || v.kind == 'n' || !reader.read(r.out, v) {
			if reader.mismatched = true; t.Kind == schema.Struct {
				reader.read(r.out, &jsonValue{kind: '{'})
			} else {
				r.out.AppendNull()
			}
		}
		if reader.mismatched && options.failsFast() {
			return fmt.Errorf("the string %s is not JSON of type %s", quote(r.bytes(0)), t)
		}
		return nil
	}, stringType).build(args[:1])
}

func readsFromJSON(t schema.Type) bool {
	return t.Kind != schema.Variant && (t.Kind != schema.Map || t.Fields[0].Type.Kind == schema.String) &&
		!slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !readsFromJSON(f.Type) })
}

// read appends a value, or nothing if v is not of the column's type.
func (j *jsonReader) read(out *batch.Column, v *jsonValue) bool {
	switch kind := out.Type.Kind; {
	case v.kind == 'n':
		out.AppendNull()
	case kind == schema.Struct && v.kind == '{':
		for i, child := range out.Children {
			j.readField(child, out.Type.Fields[i].Name, v)
		}
		out.AppendNested()
	case kind == schema.Array && v.kind == '[', kind == schema.Map && v.kind == '{':
		for i, item := range v.items {
			if kind == schema.Map {
				out.Children[0].AppendString(v.keys[i])
			}
			if !j.read(out.Children[len(out.Children)-1], item) {
				for _, child := range out.Children {
					child.Truncate(int(out.Offsets[out.Len]))
				}
				return false
			}
		}
		out.AppendNested()
	default:
		return j.readPlain(&row{out: out}, v) == nil
	}
	return true
}

// readField takes the last member of that name which fits.
func (j *jsonReader) readField(out *batch.Column, name string, object *jsonValue) {
	for i, key := range slices.Backward(object.keys) {
		if key == name && j.read(out, object.items[i]) {
			return
		}
		j.mismatched = j.mismatched || key == name
	}
	out.AppendNull()
}

func (j *jsonReader) readPlain(r *row, v *jsonValue) error {
	whole, err := strconv.ParseInt(v.text, 10, 64)
	isLong, isString := v.kind == jsonNumber && err == nil, v.kind == '"'
	switch kind := r.out.Type.Kind; {
	case kind == schema.String && isString:
		return r.putString(v.text)
	case kind == schema.String:
		return r.putBytes(v.append(nil, true))
	case kind == schema.Boolean && (v.kind == 't' || v.kind == 'f'):
		return r.putBool(v.kind == 't')
	case kind == schema.Byte && isLong && whole <= math.MaxUint8 && whole > 0: // Jackson takes an unsigned byte too
		return r.putInt(int64(int8(whole)))
	case kind.IsInteger() && isLong:
		return r.putInt(whole)
	case isFloat(kind) && (v.kind == jsonNumber || isString && v.text != "" && jsonNonNumber.FindString(v.text) == v.text):
		return r.putFloat(v.float(scalar.BitSize(kind)))
	case kind == schema.Timestamp && isLong:
		return r.putInt(whole * microsPerSecond)
	case kind == schema.Decimal && (isString || v.kind == jsonNumber), isTime(kind) && isString:
		return j.putParsed(r.out, v.text)
	case kind == schema.Binary && isString:
		if data, err := base64.StdEncoding.DecodeString(v.text); err == nil {
			return r.putBytes(data)
		}
	}
	return errCast
}

func toJSON(args []*node) (*node, error) {
	if t := args[0].typ; !t.Kind.IsNested() || t.Contains(schema.Variant) || !hasPlainKeys(t) {
		return nil, wrongType(args[0], "a struct, an array or a map with plain keys")
	}
	options, err := optionsOf(args[1:], true, "ignorenullfields")
	return rowwise(stringType, func(r *row) error {
		c, i := r.at(0)
		return r.putBuilt(options.appendJSON(r.buf[:0], c, i))
	}, args[0]), err
}

func hasPlainKeys(t schema.Type) bool {
	return (t.Kind != schema.Map || isAtomic(t.Fields[0].Type.Kind) && t.Fields[0].Type.Kind != schema.Binary) &&
		!slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !hasPlainKeys(f.Type) })
}

func (o recordOptions) appendJSON(dst []byte, c *batch.Column, i int) []byte {
	start := len(dst) + 1
	comma := func() []byte { return append(dst, ","[:min(len(dst)-start, 1)]...) }
	switch kind := c.Type.Kind; {
	case c.IsNull(i):
		return append(dst, "null"...)
	case kind == schema.Struct:
		dst = append(dst, '{')
		for j, child := range c.Children {
			if !child.IsNull(i) || strings.EqualFold(o.values["ignorenullfields"], "false") {
				dst = o.appendJSON(append(appendJSONString(comma(), c.Type.Fields[j].Name, false), ':'), child, i)
			}
		}
		return append(dst, '}')
	case kind == schema.Array:
		dst = append(dst, '[')
		for j, to := c.Span(i); j < to; j++ {
			dst = o.appendJSON(comma(), c.Children[0], j)
		}
		return append(dst, ']')
	case kind == schema.Map:
		dst = append(dst, '{')
		for j, to := c.Span(i); j < to; j++ {
			key, _ := specifier{verb: "s", precision: -1}.format(c.Children[0], j) // a time is written as its number
			dst = o.appendJSON(append(appendJSONString(comma(), key, false), ':'), c.Children[1], j)
		}
		return append(dst, '}')
	case kind == schema.Binary:
		return appendJSONString(dst, base64.StdEncoding.EncodeToString(c.BytesAt(i)), false)
	case isFloat(kind):
		return appendJSONFloat(dst, c.Floats[i], scalar.BitSize(kind))
	case kind == schema.String, isTime(kind):
		return appendJSONString(dst, string(o.appendText(nil, c, i)), false)
	}
	return o.appendText(dst, c, i)
}

func schemaOfJSON(r *row) error {
	v, err := (&jsonParser{rest: string(r.bytes(0)), nonNumbers: true}).value(0)
	if err != nil {
		return err
	}
	t, ok := withoutEmptyStructs(v.inferType())
	if !ok && v.kind == '[' {
		t = schema.ArrayOf(schema.StructOf(), true)
	}
	return r.putString(schemaText(t))
}

func (v *jsonValue) inferType() schema.Type {
	switch v.kind {
	case '{':
		t := schema.StructOf()
		for i, item := range v.items {
			t.Fields = append(t.Fields, schema.Field{Name: v.keys[i], Type: item.inferType()})
		}
		slices.SortStableFunc(t.Fields, func(a, b schema.Field) int { return strings.Compare(a.Name, b.Name) })
		return t
	case '[':
		t := voidType
		for _, item := range v.items {
			t = mergeInferred(t, item.inferType())
		}
		return schema.ArrayOf(t, true)
	case 't', 'f':
		return booleanType
	case jsonNumber:
		return inferNumber(v.text)
	}
	if v.kind == 'n' || v.text == "" {
		return voidType
	}
	return stringType
}

func inferNumber(text string) schema.Type {
	digits := strings.TrimLeft(text, "+-0")
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return longType
	} else if digitsLength([]byte(digits)) == len(digits) && len(digits) <= schema.MaxPrecision {
		return schema.DecimalOf(len(digits), 0)
	}
	return doubleType
}

// mergeInferred returns a type for the values of both, which at worst is a string.
func mergeInferred(a, b schema.Type) schema.Type {
	switch {
	case a.Kind == schema.Struct && b.Kind == schema.Struct:
		for _, f := range b.Fields {
			if i, found := slices.BinarySearchFunc(a.Fields, f.Name, func(f schema.Field, name string) int { return strings.Compare(f.Name, name) }); found {
				a.Fields[i].Type = mergeInferred(a.Fields[i].Type, f.Type)
			} else {
				a.Fields = slices.Insert(a.Fields, i, f)
			}
		}
		return a
	case a.Kind == schema.Array && b.Kind == schema.Array:
		return schema.ArrayOf(mergeInferred(a.Fields[0].Type, b.Fields[0].Type), true)
	case a.Kind == schema.Void, b.Kind == schema.Void, a.Kind == b.Kind, isNumber(a.Kind) && isNumber(b.Kind):
		t, _ := widerType(a, b)
		return t
	}
	return stringType
}

// withoutEmptyStructs also makes strings of nulls. It reports whether anything is left.
func withoutEmptyStructs(t schema.Type) (schema.Type, bool) {
	if t.Kind == schema.Void {
		return stringType, true
	}
	fields := t.Fields
	t.Fields = nil
	for _, f := range fields {
		var kept bool
		if f.Type, kept = withoutEmptyStructs(f.Type); kept {
			t.Fields = append(t.Fields, f)
		}
	}
	return t, !t.Kind.IsNested() || t.Fields != nil
}
