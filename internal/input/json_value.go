package input

import (
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/variant"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxImpliedNulls bounds the nulls that one block may stand for, at any depth, so that a
// list of empty objects cannot fill the memory with the fields that they leave out.
const maxImpliedNulls = 16 << 20

// target is a field of the table, prepared for JSON values. It is read-only.
type target struct {
	schema.Field
	path     string
	slots    int // how many values a null takes, with those of its fields
	children []*target
	index    fieldIndex
}

func newTarget(field schema.Field, path string) *target {
	t := &target{Field: field, path: path, slots: 1, index: indexFields(field.Type.Fields)}
	for _, f := range field.Type.Fields {
		child := newTarget(f, joinPath(path, f.Name))
		if t.children = append(t.children, child); field.Type.Kind == schema.Struct {
			t.slots += child.slots
		}
	}
	return t
}

// jsonConverter appends JSON values to columns. After a fault, the column must be truncated.
type jsonConverter struct {
	converter
	scanner jsonScanner
	padded  int            // nulls in the current block
	order   []int          // scratch for sorting a map's keys
	keys    *jsonConverter // for keys that are themselves JSON
}

// document appends the one value that text holds, or nothing.
func (c *jsonConverter) document(dst *batch.Column, t *target, text []byte) (fault *refusal.Fault) {
	length := dst.Len
	if t.Type.Kind == schema.Variant {
		return appendVariant(dst, text)
	}
	c.scanner.start(text)
	if fault = c.value(dst, t); fault == nil {
		fault = c.scanner.finish()
	}
	if fault != nil {
		dst.Truncate(length)
	}
	return fault
}

func (c *jsonConverter) value(dst *batch.Column, t *target) *refusal.Fault {
	switch found, kind := c.scanner.PeekKind(), t.Type.Kind; {
	case found == '{' && kind == schema.Struct:
		return c.object(dst, t)
	case found == '{' && kind == schema.Map:
		return c.entries(dst, t)
	case found == '[' && kind == schema.Array:
		return c.elements(dst, t)
	}
	raw, err := c.scanner.ReadValue()
	if err != nil {
		return c.scanner.syntaxFault(err)
	}
	fault := c.leaf(dst, t, raw)
	if fault != nil {
		if fault.Column, fault.Value = t.path, refusal.Shorten([]byte(raw)); raw[0] == '"' {
			fault.Value = refusal.Shorten(c.scanner.unquote(raw))
		}
	}
	return fault
}

func (c *jsonConverter) leaf(dst *batch.Column, t *target, raw []byte) *refusal.Fault {
	kind := t.Type.Kind
	switch first := raw[0]; {
	case first == 'n' && (kind != schema.Variant || t.Nullable):
		return c.null(dst, t)
	case kind == schema.Variant:
		return appendVariant(dst, raw)
	case first == '"':
		return c.text(dst, c.scanner.unquote(raw))
	case first == '{':
		return beyondSetType("an object", t.Type)
	case first == '[':
		return beyondSetType("an array", t.Type)
	case first == 't' || first == 'f':
		if kind != schema.Boolean {
			return mismatch("a boolean", t.Type)
		}
		dst.AppendBool(first == 't')
		return nil
	case isBareNonFinite(raw) && isFloat(kind):
		return c.text(dst, raw)
	case isBareNonFinite(raw):
		return &refusal.Fault{Rule: fmt.Sprintf("not a value of the column's type, %s", t.Type), Remedy: "if it means that there is no value, write null"}
	case isTemporal(kind):
		fault := beyondSetType("a number", t.Type)
		fault.Remedy = `write it as an ISO 8601 string, as pandas does with date_format="iso"`
		return fault
	case !isNumeric(kind):
		return mismatch("a number", t.Type)
	}
	return c.number(dst, raw, true)
}

// beyondSetType is a mismatch that alter --set-type cannot mend.
func beyondSetType(found string, t schema.Type) *refusal.Fault {
	fault := mismatch(found, t)
	fault.Kind = refusal.Other
	return fault
}

func (c *jsonConverter) null(dst *batch.Column, t *target) *refusal.Fault {
	if c.padded += t.slots; c.padded > maxImpliedNulls {
		return &refusal.Fault{Column: t.path, Rule: fmt.Sprintf("nested values leave out more than the limit of %d fields", maxImpliedNulls)}
	}
	dst.AppendNull()
	return nil
}

// text appends a JSON string, which also stands for the types that JSON lacks.
func (c *jsonConverter) text(dst *batch.Column, text []byte) *refusal.Fault {
	switch kind := dst.Type.Kind; {
	case kind == schema.String:
		dst.AppendBytes(text)
		return nil
	case kind == schema.Binary:
		return c.binary(dst, text)
	case kind == schema.Decimal:
		return c.number(dst, text, true)
	case isTemporal(kind):
		return c.dateTime(dst, text, c.settings.DateFormat, nil)
	case isFloat(kind):
		if v, ok := nonFinite(text); ok {
			dst.AppendFloat(v)
			return nil
		}
	}
	return mismatch("a string", dst.Type)
}

func appendVariant(dst *batch.Column, text []byte) *refusal.Fault {
	metadata, value, err := variant.FromJSON(text)
	if err != nil {
		return &refusal.Fault{Rule: err.Error()}
	}
	dst.Children[0].AppendBytes(metadata)
	dst.Children[1].AppendBytes(value)
	dst.AppendNested()
	return nil
}

// member finds the field of a struct that a name means. Names mostly come in
// the schema's order, so it tries the expected one first.
func (t *target) member(name []byte, expected int) (int, *refusal.Fault) {
	if expected < len(t.children) && string(name) == t.children[expected].Name {
		return expected, nil
	}
	for i, child := range t.children[:min(len(t.children), 32)] {
		if string(name) == child.Name {
			return i, nil
		}
	}
	text := string(name)
	if i := t.index.find(text); i >= 0 {
		return i, nil
	}
	text = refusal.Shorten(text)
	return -1, unknownColumn(joinPath(t.path, text), text, t.Type.Fields)
}

func (c *jsonConverter) object(dst *batch.Column, t *target) *refusal.Fault {
	if fault := c.scanner.token(); fault != nil {
		return fault
	}
	for i := 0; ; i++ {
		name, more, fault := c.scanner.nextName()
		if fault != nil {
			return fault
		}
		if !more {
			break
		}
		if i, fault = t.member(name, i); fault != nil {
			return fault
		}
		if dst.Children[i].Len > dst.Len {
			return repeatedName(t.children[i].path)
		}
		if fault = c.value(dst.Children[i], t.children[i]); fault != nil {
			return fault
		}
	}
	for i, child := range dst.Children {
		if child.Len == dst.Len {
			if fault := c.null(child, t.children[i]); fault != nil {
				return fault
			}
		}
	}
	dst.AppendNested()
	return nil
}

func (c *jsonConverter) elements(dst *batch.Column, t *target) *refusal.Fault {
	for fault := c.scanner.token(); ; fault = c.value(dst.Children[0], t.children[0]) {
		if fault != nil {
			return fault
		}
		if more, fault := c.scanner.next(); !more {
			dst.AppendNested()
			return fault
		}
	}
}

func (c *jsonConverter) entries(dst *batch.Column, t *target) *refusal.Fault {
	keys := dst.Children[0]
	first := keys.Len
	for fault := c.scanner.token(); ; fault = c.value(dst.Children[1], t.children[1]) {
		if fault != nil {
			return fault
		}
		name, more, fault := c.scanner.nextName()
		if fault != nil {
			return fault
		}
		if !more {
			dst.AppendNested()
			return c.checkDistinct(keys, first, t)
		}
		if fault = c.key(keys, t.children[0], name); fault != nil {
			fault.Column, fault.Value = t.children[0].path, refusal.Shorten(name)
			return fault
		}
	}
}

// key appends the key of a map: the name itself if the key's JSON is a string,
// and otherwise the JSON that the name holds.
func (c *jsonConverter) key(dst *batch.Column, t *target, name []byte) *refusal.Fault {
	_, special := nonFinite(name)
	if kind := t.Type.Kind; kind == schema.String || kind == schema.Binary || isTemporal(kind) || special && isFloat(kind) {
		return c.text(dst, name)
	}
	if c.keys == nil {
		c.keys = &jsonConverter{converter: converter{settings: c.settings}}
	}
	before := dst.Len
	c.keys.padded = c.padded
	if fault := c.keys.document(dst, t, name); fault != nil || dst.IsNull(before) {
		return &refusal.Fault{Rule: fmt.Sprintf("not a key of the map's type, %s", t.Type)}
	}
	c.padded = c.keys.padded
	return nil
}

func (c *jsonConverter) checkDistinct(keys *batch.Column, first int, t *target) *refusal.Fault {
	c.order = c.order[:0]
	for i := first; i < keys.Len; i++ {
		c.order = append(c.order, i)
	}
	slices.SortFunc(c.order, func(a, b int) int { return scalar.Compare(keys, a, keys, b) })
	for i := 1; i < len(c.order); i++ {
		if scalar.Compare(keys, c.order[i-1], keys, c.order[i]) == 0 {
			return &refusal.Fault{Column: t.path, Value: fmt.Sprint(keys.Value(c.order[i])), Rule: "the key occurs twice in one map"}
		}
	}
	return nil
}
