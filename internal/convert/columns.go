package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A columnSet is the columns of several files. It merges only what Spark and
// delta-rs can read from each file as it is stored.
type columnSet struct {
	fields  schema.Schema
	widened []string // dotted paths
}

func (s *columnSet) add(file string, fields schema.Schema) error {
	if fields.Equal(s.fields) {
		return nil
	}
	if fault := s.merge(&s.fields, fields, ""); fault != nil {
		fault.File, fault.Remedy = file, cmp.Or(fault.Remedy, loadInstead)
		return refusal.New(*fault)
	}
	return nil
}

func (s *columnSet) merge(known *schema.Schema, more schema.Schema, prefix string) *refusal.Fault {
	for _, f := range more {
		i, name := known.Index(f.Name), prefix+f.Name
		if i < 0 {
			*known = append(*known, f)
			continue
		}
		switch t := &(*known)[i].Type; {
		case (*known)[i].Name != f.Name:
			return &refusal.Fault{Column: name, Rule: fmt.Sprintf("an earlier file spells it %q", (*known)[i].Name)}
		case t.Kind == f.Type.Kind && t.Kind.IsNested():
			if fault := s.merge(&t.Fields, f.Type.Fields, name+"."); fault != nil {
				return fault
			}
		case t.Equal(f.Type):
		case !readsAs(*t, f.Type) && !readsAs(f.Type, *t):
			fault := &refusal.Fault{Column: name, Rule: fmt.Sprintf("its type is %s, but %s in an earlier file", f.Type, *t)}
			if t.Kind != schema.Void && f.Type.Kind != schema.Void && !t.WidensTo(f.Type) && !f.Type.WidensTo(*t) {
				fault.Remedy = "write the files again, with one type for the column"
			}
			return fault
		default:
			if readsAs(*t, f.Type) {
				*t = f.Type
			}
			if !slices.Contains(s.widened, name) {
				s.widened = append(s.widened, name)
			}
		}
	}
	return nil
}

// readsAs reports whether Spark reads a stored type as a wider one. To Spark, a
// column that Parquet declares to hold only nulls is an int.
func readsAs(stored, wanted schema.Type) bool {
	if stored.Kind == schema.Void {
		return wanted.Kind.IsInteger() || wanted.Kind == schema.Double
	}
	sameFamily := stored.Kind == wanted.Kind || stored.Kind.IsInteger() && wanted.Kind.IsInteger() || stored.Kind == schema.Float
	return sameFamily && stored.WidensTo(wanted)
}

// schema returns the table's columns, and notes what the files did not settle.
func (s *columnSet) schema(note func(format string, args ...any)) schema.Schema {
	if len(s.widened) > 0 {
		note("the files store %s in several types, and the table has the widest; Spark before 4.0 may fail on the narrower files",
			strings.Join(s.widened, ", "))
	}
	var typeNulls func(fields schema.Schema, prefix string)
	typeNulls = func(fields schema.Schema, prefix string) {
		for i, f := range fields {
			if typeNulls(f.Type.Fields, prefix+f.Name+"."); f.Type.Kind == schema.Void {
				fields[i].Type = schema.Type{Kind: schema.Integer}
				note("column %q holds only nulls and has no type, so it is an int, as Spark reads it", prefix+f.Name)
			}
		}
	}
	typeNulls(s.fields, "")
	return s.fields
}
