package definition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

// changeColumns are the names that the change data feed adds to a table's own.
var changeColumns = []string{deltakey.ChangeType, deltakey.CommitVersion, deltakey.CommitTimestamp}

// settleMapping brings column mapping into line with its property. Switching
// it on keeps the names that existing files use.
func (d *Draft) settleMapping() error {
	modes := []string{schema.MapNone: "none", schema.MapByName: "name", schema.MapByID: "id"}
	from := d.Mapping
	d.Mapping = schema.Mapping(max(0, slices.Index(modes, strings.ToLower(d.Properties[deltakey.MappingMode]))))
	switch {
	case d.Base == nil || d.Mapping == from:
		return nil
	case from != schema.MapNone || d.Mapping != schema.MapByName:
		return fmt.Errorf("%s cannot change from %s to %s, since the existing files could not be read; only none to name is possible",
			deltakey.MappingMode, modes[from], modes[d.Mapping])
	}
	lastID := d.lastColumnID()
	d.Schema = mapFields(d.Schema, func(f schema.Field) schema.Field {
		lastID++
		return f.With(deltakey.FieldID, lastID).With(deltakey.PhysicalName, f.Name)
	})
	d.Properties[deltakey.MaxColumnID] = strconv.FormatInt(lastID, 10)
	return nil
}

// mapFields returns a copy of s with every column and struct field changed, outermost first.
func mapFields(s schema.Schema, change func(schema.Field) schema.Field) schema.Schema {
	return mapInside(schema.StructOf(s...), change).Fields
}

func mapInside(t schema.Type, change func(schema.Field) schema.Field) schema.Type {
	if t.IsUserDefined() {
		return t
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		if t.Kind == schema.Struct {
			f = change(f)
		}
		f.Type = mapInside(f.Type, change)
		t.Fields[i] = f
	}
	return t
}

func (d *Draft) lastColumnID() int64 {
	last, _ := strconv.ParseInt(d.Properties[deltakey.MaxColumnID], 10, 64) // absent or damaged, it is the schema's
	mapFields(d.Schema, func(f schema.Field) schema.Field {
		id, _ := f.ID()
		last = max(last, id)
		return f
	})
	return last
}

// Extend replaces the schema by one that has more fields, each after those it had.
func (d *Draft) Extend(wider schema.Schema) error {
	if err := CheckSchema(wider); err != nil {
		return err
	}
	if err := checkNewFields(d.Schema, wider, nil); err != nil {
		return err
	}
	lastID := d.lastColumnID()
	introduce := func(f schema.Field) schema.Field {
		// A field copied from another table brings that table's history, which is not this one's.
		f = f.With(deltakey.FieldID, nil).With(deltakey.PhysicalName, nil).With(deltakey.IdentityWatermark, nil).With(deltakey.TypeChanges, nil)
		if d.Mapping != schema.MapNone {
			lastID++
			f = f.With(deltakey.FieldID, lastID).With(deltakey.PhysicalName, "col-"+uuid.NewString())
		}
		return f
	}
	known := len(d.Schema)
	d.Schema, d.Extended = graft(d.Schema, wider, introduce), true
	// Spark cannot UPDATE or MERGE a table that has both generated columns and a nested char.
	generates := slices.ContainsFunc(d.Schema, func(f schema.Field) bool { return f.Metadata[deltakey.Generated] != nil })
	for i := known; i < len(d.Schema) && !generates; i++ {
		d.Schema[i] = rules.DeclareLengths(d.Schema[i])
	}
	if d.Mapping != schema.MapNone {
		d.Properties[deltakey.MaxColumnID] = strconv.FormatInt(lastID, 10)
	}
	return cmp.Or(d.checkCombinations(), d.checkReservedNames())
}

// graft returns wider, with the fields that old lacks passed through introduce.
func graft(old, wider schema.Schema, introduce func(schema.Field) schema.Field) schema.Schema {
	out := slices.Clone(old)
	for i, f := range old {
		if f.Type.Equal(wider[i].Type) {
			continue
		}
		if f.Type.Kind == schema.Void {
			out[i].Type = mapInside(wider[i].Type, introduce)
			continue
		}
		out[i].Type.Fields = graft(f.Type.Fields, wider[i].Type.Fields, introduce)
		out[i] = rules.KeepLengths(f, out[i])
	}
	return append(out, mapFields(wider[len(old):], introduce)...)
}

// CheckSchema refuses names and types that a log cannot hold.
func CheckSchema(s schema.Schema) error {
	if len(s) == 0 {
		return errors.New("a table needs at least one column")
	}
	seen := map[string]string{}
	err := rules.Walk(s, func(path []string, f schema.Field) error {
		parts := map[schema.Kind]int{schema.Array: 1, schema.Map: 2, schema.Struct: max(1, len(f.Type.Fields))}
		name, folded := rules.Dotted(path), strings.ToLower(filestats.PathKey(path))
		switch other, repeated := seen[folded]; {
		case len(path) > schema.MaxDepth:
			return fmt.Errorf("column %q nests more than %d deep", path[0], schema.MaxDepth)
		case f.Name == "" || !utf8.ValidString(f.Name) || strings.ContainsRune(f.Name, 0):
			return fmt.Errorf("column %q needs a name that is UTF-8, without NUL", name)
		case repeated:
			return fmt.Errorf("columns %q and %q have one name, since letter case does not count", other, name)
		case len(f.Type.Fields) != parts[f.Type.Kind]:
			return fmt.Errorf("column %q is a %s with %d fields", name, f.Type.Kind, len(f.Type.Fields))
		}
		seen[folded] = name
		return nil
	})
	if err == nil {
		_, err = schema.Parse(s.JSON())
	}
	return err
}

func (d *Draft) checkReservedNames() error {
	for _, name := range changeColumns {
		if i := d.Schema.Index(name); i >= 0 && d.Enabled(deltakey.ChangeFeed) {
			return fmt.Errorf("a table with %s cannot have a column named %q", deltakey.ChangeFeed, d.Schema[i].Name)
		}
	}
	for _, key := range []string{deltakey.RowIDColumn, deltakey.RowVersionColumn} {
		if name := d.Properties[key]; name != "" && d.Schema.Index(name) >= 0 {
			return fmt.Errorf("row tracking reserves the column name %q", name)
		}
	}
	return nil
}
