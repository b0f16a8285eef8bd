package definition

// This file refuses the definitions that a log could hold, but Spark could not use.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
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
			return fmt.Errorf("column %q has a user-defined type, which cannot gain fields", rules.Dotted(schema.Schema(path).Names()))
		case i >= len(old) && !f.Nullable && isUnenforceable(path):
			return fmt.Errorf("field %q cannot be NOT NULL, since Spark refuses that inside an array or a map", rules.Dotted(schema.Schema(path).Names()))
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
func (d *Draft) checkCombinations() error {
	for _, check := range []func(rules.Shape) error{checkManifests, checkIdentityNames} {
		if err := check(d.Shape); err != nil && (d.Base == nil || check(rules.ShapeOf(d.Base)) == nil) {
			return err
		}
	}
	return nil
}

func checkManifests(s rules.Shape) error {
	if s.Enabled(deltakey.DeletionVectors) && s.Enabled(deltakey.SymlinkManifest) {
		return fmt.Errorf("%s and %s cannot both be true", deltakey.DeletionVectors, deltakey.SymlinkManifest)
	}
	return nil
}

// checkIdentityNames exists because Spark checks all names whenever it stores an identity's watermark.
func checkIdentityNames(s rules.Shape) error {
	if s.Mapping != schema.MapNone || !rules.HasIdentity(s.Schema) {
		return nil
	}
	return rules.Walk(s.Schema, func(path []string, f schema.Field) error {
		if strings.ContainsAny(f.Name, " ,;{}()=\n\t") {
			return fmt.Errorf("with an identity column and the name %q, Spark could not insert into the table; choose another name, or set %s=name",
				rules.Dotted(path), deltakey.MappingMode)
		}
		return nil
	})
}
