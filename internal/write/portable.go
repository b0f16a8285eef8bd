package write

// This file refuses the definitions that a log could hold, but Spark could not use.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

// checkNewFields looks at what wider has beyond old. The fields around them are in outer.
func checkNewFields(old, wider schema.Schema, outer []schema.Field) error {
	for i, f := range wider {
		path := append(slices.Clip(outer), f)
		var had schema.Type
		if i < len(old) {
			had = old[i].Type
		}
		switch {
		case had.IsUserDefined() && !had.Equal(f.Type):
			return fmt.Errorf("column %q has a user-defined type, which cannot gain fields", dotted(schema.Schema(path).Names()))
		case i >= len(old) && !f.Nullable && isUnenforceable(path):
			return fmt.Errorf("field %q cannot be NOT NULL, since Spark refuses that inside an array or a map", dotted(schema.Schema(path).Names()))
		case f.Type.IsUserDefined():
			continue
		}
		if err := checkNewFields(had.Fields, f.Type.Fields, path); err != nil {
			return err
		}
	}
	return nil
}

// isUnenforceable reports whether the last field of a path lies inside the
// elements, keys or values of an array or a map. A key is never null anyway.
func isUnenforceable(path schema.Schema) bool {
	parent := len(path) - 2
	if parent < 0 || path[parent].Type.Kind == schema.Map && path[parent+1].Name == "key" {
		return false
	}
	return slices.ContainsFunc(path[:parent], func(f schema.Field) bool { return f.Type.Kind != schema.Struct })
}

// checkCombinations refuses to bring together what Spark takes only apart.
// A table that has such a pair already can still be changed.
func (d *draft) checkCombinations() error {
	for _, check := range []func(shape) error{checkManifests, checkIdentityNames} {
		if err := check(d.shape); err != nil && (d.base == nil || check(shapeOf(d.base)) == nil) {
			return err
		}
	}
	return nil
}

func checkManifests(s shape) error {
	if s.enabled(deltakey.DeletionVectors) && s.enabled(deltakey.SymlinkManifest) {
		return fmt.Errorf("%s and %s cannot both be true", deltakey.DeletionVectors, deltakey.SymlinkManifest)
	}
	return nil
}

// checkIdentityNames exists because Spark checks all names whenever it stores an identity's watermark.
func checkIdentityNames(s shape) error {
	if s.mapping != schema.MapNone || !hasIdentity(s.schema) {
		return nil
	}
	return walk(s.schema, func(path []string, _ schema.Kind, f schema.Field) error {
		if strings.ContainsAny(f.Name, " ,;{}()=\n\t") {
			return fmt.Errorf("with an identity column and the name %q, Spark could not insert into the table; choose another name, or set %s=name",
				dotted(path), deltakey.MappingMode)
		}
		return nil
	})
}

var bareName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// statsColumns checks a list of columns for statistics, and returns it spelt as the schema is.
func (d *draft) statsColumns(text string) (string, error) {
	paths, err := parseColumnList(text)
	if err != nil {
		return "", err
	}
	spelt := make([]string, len(paths))
	for n, path := range paths {
		t, names := schema.StructOf(d.dataColumns()...), make([]string, len(path))
		for depth, name := range path {
			i := t.Fields.Index(name)
			if t.Kind != schema.Struct || t.IsUserDefined() || i < 0 {
				return "", fmt.Errorf("data files have no column %q", dotted(path))
			}
			if names[depth] = t.Fields[i].Name; !bareName.MatchString(names[depth]) {
				names[depth] = "`" + strings.ReplaceAll(names[depth], "`", "``") + "`"
			}
			t = t.Fields[i].Type
		}
		if len(path) == 1 && !sparkSkipsBy(t) {
			return "", fmt.Errorf("column %q is of type %s, which Spark refuses there", path[0], t)
		}
		if covers(paths[:n], path) || covers(paths[n+1:], path) {
			return "", fmt.Errorf("it covers %q twice", dotted(path))
		}
		spelt[n] = dotted(names)
	}
	return strings.Join(spelt, ","), nil
}

func sparkSkipsBy(t schema.Type) bool {
	others := []schema.Kind{schema.Void, schema.Boolean, schema.Binary, schema.Variant, schema.Array, schema.Map}
	return !t.IsUserDefined() && !slices.Contains(others, t.Kind)
}
