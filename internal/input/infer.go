package input

import (
	"context"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Infer returns existing, which may be nil, followed by the columns and nested
// fields that only the sources and their directories have, as nullable and cautiously typed.
func Infer(ctx context.Context, sources []Source, existing schema.Schema, properties map[string]string) (schema.Schema, error) {
	in := newInference(existing)
	zoned := false
	for _, src := range sources {
		err := withFile(src, properties, func(f *file) error {
			zoned = f.settings.Zone != nil
			return f.format.infer(ctx, in)
		})
		if err != nil {
			return nil, err
		}
	}
	found, fault := in.result()
	if fault == nil {
		declared := slotsOf(union(existing, in.declared, false)) - slotsOf(existing)
		fault = in.checkSparse(in.root.newValues(in.rows) + in.rows*int64(declared))
	}
	merged := union(union(existing, found, false), inferDirs(sources, zoned), false)
	if fault == nil && len(merged) == 0 {
		fault = &refusal.Fault{Rule: "there are no columns to make a table of"}
	}
	if fault == nil && len(existing) == 0 && in.objects == len(sources) && isFrameByColumns(found) {
		fault = &refusal.Fault{
			Rule:   "the file is one object of columns, each keyed by row numbers, as pandas' to_json writes by default",
			Remedy: `write it with orient="records" and date_format="iso"; or, if it is one row, first create the table`,
		}
	}
	if fault == nil {
		return merged, nil
	}
	if len(sources) == 1 {
		fault.File = sources[0].Name
	}
	return nil, refusal.New(*fault)
}

// isFrameByColumns reports whether every column is a struct of the same row numbers.
func isFrameByColumns(columns schema.Schema) bool {
	if len(columns) == 0 {
		return false
	}
	rows := columns[0].Type.Fields.Names()
	return !slices.ContainsFunc(rows, func(name string) bool { return name == "" || strings.Trim(name, "0123456789") != "" }) &&
		!slices.ContainsFunc(columns, func(f schema.Field) bool {
			return f.Type.Kind != schema.Struct || !slices.Equal(f.Type.Fields.Names(), rows)
		})
}

// inference gathers the columns of several files.
type inference struct {
	existing schema.Schema
	declared schema.Schema // by Parquet files
	root     *profile      // from all others
	settled  schema.Schema // the types that a named view gives to fields of root
	fields   int           // in root, at any depth
	objects  int           // rows of JSON
	rows     int64         // of all files
	given    int64         // values that those rows spell out
	zoned    bool
}

func newInference(existing schema.Schema) *inference {
	in := &inference{existing: existing, root: new(profile)}
	if len(existing) > 0 {
		in.root.known = newTarget(schema.Field{Type: schema.StructOf(existing...)}, "")
	}
	return in
}

// result returns the columns that the files have.
func (in *inference) result() (schema.Schema, *refusal.Fault) {
	r := resolver{zoned: in.zoned}
	var quoted traits
	for _, g := range in.root.fields {
		r.points = r.points || g.seen&sawKinds == sawNumber && g.seen&(showsPoint|eitherPoint) != 0
		switch {
		case g.seen&sawKinds != sawNumber || g.seen&hasDecimalMark == 0:
		case !g.seen.hasQuotedCommas():
			r.numbers |= g.seen
		case g.seen&lacksComma == 0:
			quoted |= g.seen
		}
	}
	if !r.points {
		r.numbers |= quoted
	}
	profiled := r.fields(in.root, "")
	for _, f := range in.settled {
		if at := profiled.Index(f.Name); at >= 0 {
			profiled[at].Type = f.Type
		}
	}
	found := union(in.declared, profiled, true)
	return withoutVoid(found), r.fault
}

// union appends to base the fields, at any depth, that only more has. With widen set,
// a type of base gives way to a wider one.
func union(base, more schema.Schema, widen bool) schema.Schema {
	index, merged := indexFields(base), slices.Clone(base)
	for _, f := range more {
		i := index.find(f.Name)
		if i < 0 {
			merged = append(merged, f)
			continue
		}
		switch t := &merged[i].Type; {
		case t.Kind == f.Type.Kind && t.Kind.IsNested():
			t.Fields = union(t.Fields, f.Type.Fields, widen)
		case widen && (t.Kind == schema.Void || t.WidensTo(f.Type)):
			*t = f.Type
		}
	}
	return merged
}

// withoutVoid makes strings of the fields that held only nulls.
func withoutVoid(fields schema.Schema) schema.Schema {
	fields = slices.Clone(fields)
	for i := range fields {
		if t := &fields[i].Type; t.Kind == schema.Void {
			*t = stringType
		} else {
			t.Fields = withoutVoid(t.Fields)
		}
	}
	return fields
}

// infer profiles the columns that the table lacks, or that could gain fields.
func (c cellFile) infer(ctx context.Context, in *inference) error {
	table := indexFields(in.existing)
	l, err := c.layout(ctx, table, true)
	if l == nil || err != nil {
		return err
	}
	if err := l.checkUnitsRow(table); err != nil {
		return err
	}
	in.zoned = l.settings.Zone != nil
	wanted := make([]*profile, l.needed)
	for i, name := range l.names[:l.needed] {
		if name == "" {
			continue
		}
		if g, _ := in.root.field(name); g.known == nil || g.known.Type.Contains(schema.Struct) {
			wanted[i] = g
		}
	}
	if err := l.inferFields(ctx, in, wanted); err != nil {
		return err
	}
	if !slices.ContainsFunc(wanted, func(g *profile) bool { return g != nil }) {
		return nil
	}
	return profileCells(ctx, l, wanted, in)
}
