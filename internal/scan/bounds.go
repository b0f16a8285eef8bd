package scan

import (
	"bytes"
	"slices"

	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Bounds returns what the log says about the columns of a file, as a function of
// a column's logical path. Statistics are parsed when first asked for, and any
// that cannot be trusted are unknown. The function is for one goroutine.
//
// Bounds are loosened where writers are known to round them inward, except for
// the three cases that expr.Bounds allows for itself.
func Bounds(snap *txlog.Snapshot, add *txlog.Add) func(path []string) expr.Bounds {
	return (&fileBounds{snap: snap, add: add}).of
}

type fileBounds struct {
	snap  *txlog.Snapshot
	add   *txlog.Add
	stats *filestats.Stats
	known []knownBounds
}

type knownBounds struct {
	path   []string
	bounds expr.Bounds
}

var unknownBounds = expr.Bounds{Nulls: -1, Rows: -1}

func (f *fileBounds) of(path []string) expr.Bounds {
	const remembered = 8
	for _, k := range f.known {
		if slices.Equal(k.path, path) {
			return k.bounds
		}
	}
	bounds := f.find(path)
	if len(f.known) < remembered {
		f.known = append(f.known, knownBounds{slices.Clone(path), bounds})
	}
	return bounds
}

func (f *fileBounds) find(path []string) expr.Bounds {
	field, stored := schema.Field{Type: schema.StructOf(f.snap.Schema()...)}, make([]string, len(path))
	for depth, name := range path {
		i := field.Type.Fields.Index(name)
		if i < 0 || field.Type.Kind != schema.Struct {
			return unknownBounds
		}
		field = field.Type.Fields[i]
		stored[depth] = field.StoredName(f.snap.Mapping())
	}
	if len(path) == 1 && isPartition(f.snap, field.Name) {
		value, err := partitionValue(f.add, field, f.snap.Mapping())
		if err != nil {
			return unknownBounds
		}
		return expr.Bounds{Min: value, Max: value, Nulls: -1, Rows: -1, Constant: true}
	}
	if f.stats == nil {
		f.stats = filestats.Parse(f.add.Stats)
	}
	return statsBounds(f.stats, field, stored)
}

// statsBounds returns what can be trusted of the statistics of the field at a stored path.
func statsBounds(s *filestats.Stats, field schema.Field, path []string) expr.Bounds {
	b := expr.Bounds{Rows: s.Rows, Nulls: -1}
	if field.Type.Kind.IsNested() { // some writers count the nulls among the elements instead
		return b
	}
	nulls, least, greatest := s.Column(path)
	if !s.Wide || nulls == 0 || nulls == s.Rows {
		b.Nulls = nulls
	}
	if field.Type.Kind == schema.Timestamp && s.Rows != 1 && bytes.Equal(least, greatest) {
		least = nil // early versions of delta-rs recorded the maximum in both places
	}
	b.Min, b.Max = filestats.ParseBound(field, least, -1), filestats.ParseBound(field, greatest, +1)
	return b
}
