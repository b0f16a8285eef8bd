package parquetio

import (
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

// binding pairs a wanted field with the stored field that holds its values.
type binding struct {
	field    schema.Field
	path     string // dotted, in the wanted schema's names
	node     *node  // nil if the file lacks the field, or if either side is void
	children []*binding
	// inVariant marks the stored fields of a variant, which are its children.
	inVariant bool
}

// bind matches the wanted fields to the file's, at every depth. It checks that
// their shapes agree, and leaves the types of leaves to newConversion.
func (f *File) bind(wanted schema.Schema, mapping schema.Mapping) ([]*binding, error) {
	hasID := func(n *node) bool { return n.id != 0 }
	needsID := func(field schema.Field) bool { id, _ := field.ID(); return id != 0 }
	if mapping == schema.MapByID && slices.ContainsFunc(wanted, needsID) && !slices.ContainsFunc(f.root.children, hasID) {
		return nil, damaged("the table maps columns by id, and the file has no field ids")
	}
	return bindFields(wanted, f.root, "", mapping)
}

func bindFields(wanted schema.Schema, group *node, prefix string, mapping schema.Mapping) ([]*binding, error) {
	bindings := make([]*binding, len(wanted))
	index := indexFields(group, mapping)
	for i, field := range wanted {
		stored, err := index.find(field)
		if err != nil {
			return nil, err
		}
		if bindings[i], err = bindField(field, stored, prefix+field.Name, mapping); err != nil {
			return nil, err
		}
	}
	return bindings, nil
}

func bindField(field schema.Field, stored *node, path string, mapping schema.Mapping) (b *binding, err error) {
	b = &binding{field: field, path: path}
	kind := field.Type.Kind
	if stored == nil || kind == schema.Void || stored.typ.Kind == schema.Void {
		return b, nil
	}
	b.node = stored
	switch {
	case kind == schema.Variant && stored.holdsVariant():
		b.children, err = bindFields(variantFields(stored), stored, path+".", schema.MapNone)
		markInVariant(b.children)
	case kind == schema.Struct && (stored.typ.Kind == schema.Struct || stored.typ.Kind == schema.Variant):
		b.children, err = bindFields(field.Type.Fields, stored, path+".", mapping)
	case kind.IsNested() && kind == stored.typ.Kind:
		b.children = make([]*binding, len(stored.children))
		for i, inner := range field.Type.Fields {
			if b.children[i], err = bindField(inner, stored.children[i], path+"."+inner.Name, mapping); err != nil {
				break
			}
		}
	case kind.IsNested() || kind == schema.Variant || !stored.isLeaf():
		err = b.mismatch()
	}
	return b, err
}

func markInVariant(bindings []*binding) {
	for _, b := range bindings {
		b.inVariant = true
		markInVariant(b.children)
	}
}

func (b *binding) mismatch() error {
	stored := b.node.misfit
	if stored == "" {
		stored = b.node.deltaType().String()
	}
	return &TypeError{Column: b.path, Stored: stored, Wanted: b.field.Type}
}

// fieldIndex finds the fields of one stored group.
type fieldIndex struct {
	mapping schema.Mapping
	byName  map[string][]*node // in lower case
	byID    map[int64][]*node
}

func indexFields(group *node, mapping schema.Mapping) fieldIndex {
	index := fieldIndex{mapping: mapping, byName: make(map[string][]*node, len(group.children))}
	if mapping == schema.MapByID {
		index.byID = make(map[int64][]*node, len(group.children))
	}
	for _, child := range group.children {
		name := strings.ToLower(child.name)
		index.byName[name] = append(index.byName[name], child)
		if index.byID != nil && child.id != 0 {
			index.byID[int64(child.id)] = append(index.byID[int64(child.id)], child)
		}
	}
	return index
}

// find returns the stored field for a wanted one, or nil. Under mapping by id,
// names decide only where one side has no id.
func (x fieldIndex) find(field schema.Field) (*node, error) {
	name := field.StoredName(x.mapping)
	found := x.byName[strings.ToLower(name)]
	if x.mapping == schema.MapByID {
		if id, ok := field.ID(); ok && len(x.byID[id]) > 0 {
			found = x.byID[id]
		} else if ok {
			found = slices.DeleteFunc(slices.Clone(found), func(n *node) bool { return n.id != 0 })
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(slices.Clone(found), func(n *node) bool { return n.name != name })
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("several columns of the Parquet file match %q", field.Name)
	}
	return found[0], nil
}
