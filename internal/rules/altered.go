package rules

// This file relates a definition that is being altered to the rows of the version before it.

import (
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// AsStoredIn returns the field by which snap gives the values of a column of s: it has
// the old names, and the old types that do not widen. A column that snap lacks is void.
func (s Shape) AsStoredIn(snap *txlog.Snapshot, column int) schema.Field {
	var earlier func(f schema.Field, among schema.Schema) schema.Field
	earlier = func(f schema.Field, among schema.Schema) schema.Field {
		i := slices.IndexFunc(among, func(old schema.Field) bool {
			return strings.EqualFold(old.StoredName(snap.Mapping()), f.StoredName(s.Mapping))
		})
		if i < 0 {
			return schema.Field{Name: f.StoredName(s.Mapping), Type: schema.Type{Kind: schema.Void}, Nullable: true}
		}
		old := among[i]
		if old.Type.WidensTo(f.Type) {
			old.Type = f.Type
		}
		if inner := old.Type.Fields; old.Type.Kind == f.Type.Kind && len(inner) > 0 {
			old.Type.Fields = make(schema.Schema, len(f.Type.Fields))
			for i, child := range f.Type.Fields {
				old.Type.Fields[i] = earlier(child, inner)
			}
		}
		return old
	}
	return earlier(s.Schema[column], snap.Schema())
}

// Recheck returns a function that checks stored rows, in which some columns
// have been converted, against those columns' limits and against new constraints.
func Recheck(s Shape, converted []int, checks []Check) (func(*batch.Batch, Reporter) error, error) {
	columns := make([]columnRules, len(converted))
	for n, i := range converted {
		limits, err := limitsOf(s.Schema[i])
		if err != nil {
			return nil, err
		}
		columns[n] = columnRules{field: s.Schema[i], partition: s.IsPartition(s.Schema[i].Name), limits: limits}
	}
	return func(b *batch.Batch, report Reporter) error {
		for n, i := range converted {
			columns[n].check(b.Columns[i], false, report)
		}
		for _, c := range checks {
			if err := c.run(b, report); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
