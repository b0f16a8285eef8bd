package definition

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

// fieldEdit is what becomes of a field, and of those inside it. The zero value keeps them.
type fieldEdit struct {
	drop   bool
	name   string
	retype *schema.Field      // has the new type, and its length if that is a char or a varchar
	inside map[int]*fieldEdit // by position
}

// target is a field that an alteration names.
type target struct {
	*fieldEdit
	path schema.Schema // from the column down to the field, as they are before the change
}

func (t target) field() schema.Field { return t.path[len(t.path)-1] }
func (t target) String() string      { return rules.Dotted(t.path.Names()) }

// alterColumns drops, renames and retypes fields. All are found first, so two can swap names.
func (p *Plan) alterColumns() error {
	root := &fieldEdit{}
	type use struct {
		target
		verb string
	}
	var guarded []use // those that no expression may read
	each := func(verb string, names []string, apply func(t target, name string) (guard bool, err error)) error {
		for _, name := range names {
			t, err := root.find(p.Schema, name)
			guard := false
			if err == nil {
				guard, err = apply(t, name)
			}
			if err != nil {
				return fmt.Errorf("cannot %s %q: %w", verb, name, err)
			}
			if guard {
				guarded = append(guarded, use{t, verb})
			}
		}
		return nil
	}
	err := cmp.Or(
		each("drop", p.change.DropColumns, p.planDrop),
		each("rename", slices.Sorted(maps.Keys(p.change.RenameColumns)), p.planRename),
		each("change the type of", slices.Sorted(maps.Keys(p.change.SetTypes)), p.planType))
	if err != nil || root.inside == nil {
		return err
	}
	for _, u := range guarded {
		if reader := p.readerOf(u.path.Names(), root); reader != "" {
			return fmt.Errorf("cannot %s %q, since it is used by %s", u.verb, u.target, reader)
		}
	}
	if p.Mapping != schema.MapNone { // so that a dropped field's id is not given out again
		p.Properties[deltakey.MaxColumnID] = strconv.FormatInt(p.lastColumnID(), 10)
	}
	if err := p.followInStats(root); err != nil {
		return err
	}
	p.PartitionBy = slices.Clone(p.PartitionBy)
	for i, name := range p.PartitionBy {
		p.PartitionBy[i] = root.follow(p.Schema, []string{name})[0]
	}
	whole, _ := edited(schema.Field{Type: schema.StructOf(p.Schema...)}, root)
	if p.Schema = whole.Type.Fields; p.rewrites {
		p.Schema = mapFields(p.Schema, func(f schema.Field) schema.Field { return f.With(deltakey.TypeChanges, nil) })
	}
	if len(p.change.DropColumns) > 0 && len(p.DataColumns())+len(p.change.AddColumns) == 0 {
		return errors.New("cannot drop every column: data files need one")
	}
	if len(p.change.AddColumns) > 0 {
		return nil // the schema is checked with them
	}
	return CheckSchema(p.Schema)
}

// find resolves a column's name, or a path such as a.`b c`.element, and makes room for its edit.
func (e *fieldEdit) find(s schema.Schema, name string) (target, error) {
	t, in := target{fieldEdit: e}, schema.StructOf(s...)
	path := []string{name}
	if paths, err := parseColumnList(name); s.Index(name) < 0 && err == nil && len(paths) == 1 {
		path = paths[0]
	}
	for _, part := range path {
		i := in.Fields.Index(part)
		switch {
		case t.drop:
		case in.IsUserDefined() || !in.Kind.IsNested():
			return t, fmt.Errorf("%q has no fields", t)
		case i < 0:
			return t, fmt.Errorf("%q is not among %s", part, strings.Join(in.Fields.Names(), ", "))
		default:
			if t.inside == nil {
				t.inside = map[int]*fieldEdit{}
			}
			t.inside[i] = cmp.Or(t.inside[i], &fieldEdit{})
			t, in = target{t.inside[i], append(t.path, in.Fields[i])}, in.Fields[i].Type
		}
	}
	if t.drop {
		return t, fmt.Errorf("%q is dropped by the same change", t)
	}
	return t, nil
}

// follow returns what becomes of a path, which is nil if it is dropped.
func (e *fieldEdit) follow(s schema.Schema, path []string) []string {
	path = slices.Clone(path)
	for depth, name := range path {
		i := s.Index(name)
		if e = e.inside[i]; e == nil {
			break
		}
		if e.drop {
			return nil
		}
		path[depth], s = cmp.Or(e.name, name), s[i].Type.Fields
	}
	return path
}

// checkMapped refuses a field whose name the data files depend on.
func (p *Plan) checkMapped(t target) error {
	if n := len(t.path); n > 1 && t.path[n-2].Type.Kind != schema.Struct {
		return fmt.Errorf("it is a fixed part of its %s", t.path[n-2].Type.Kind)
	}
	if p.Mapping == schema.MapNone {
		return fmt.Errorf("the table has no column mapping; add --set %s=name to switch it on for good, after which "+
			"Delta Lake before 1.2 cannot use the table, and delta-rs 1.5 can neither write to it nor read it into pandas or pyarrow", deltakey.MappingMode)
	}
	return nil
}

func (p *Plan) planDrop(t target, _ string) (guard bool, err error) {
	switch {
	case p.IsPartition(t.path[0].Name):
		return false, errors.New("the table is partitioned by it")
	case p.isClustered(t):
		return false, errors.New("the table is clustered by it")
	case t.inKey():
		return false, errors.New("it is in a map's keys, which must stay distinct")
	}
	t.drop = true
	return true, p.checkMapped(t)
}

func (p *Plan) planRename(t target, given string) (guard bool, err error) {
	name := strings.TrimSpace(p.change.RenameColumns[given])
	// The new name may be in backquotes, and may repeat the path to the field.
	if paths, _ := parseColumnList(name); len(paths) == 1 {
		last := len(paths[0]) - 1
		if last == 0 || slices.EqualFunc(paths[0][:last], t.path[:len(t.path)-1].Names(), strings.EqualFold) {
			name = paths[0][last]
		}
	}
	switch {
	case name == "":
		return false, errors.New("the new name is empty")
	case t.name != "":
		return false, errors.New("it is renamed twice")
	case name == t.field().Name:
		return false, nil
	}
	t.name = name
	return true, p.checkMapped(t)
}

func (t target) inKey() bool {
	for i, f := range t.path[1:] {
		if t.path[i].Type.Kind == schema.Map && f.Name == "key" {
			return true
		}
	}
	return false
}

// isClustered reports whether a clustering column is the field, or is inside it.
func (p *Plan) isClustered(t target) bool {
	var stored []string
	for _, f := range t.path {
		stored = append(stored, f.StoredName(p.Mapping))
	}
	return slices.ContainsFunc(p.ClusteringColumns(), func(path []string) bool { return covers([][]string{stored}, path) })
}

// readerOf names a rule that reads the field at path and outlives the edits, and says how to be rid of it.
func (p *Plan) readerOf(path []string, edits *fieldEdit) (reader string) {
	for _, key := range slices.Sorted(maps.Keys(p.Properties)) {
		if name, ok := rules.ConstraintName(key); ok && expr.Reads(p.Properties[key], p.Schema, path) {
			return fmt.Sprintf("CHECK constraint %s (%s); drop the constraint, and add it anew, in the same change", name, p.Properties[key])
		}
	}
	_ = rules.Walk(p.Schema, func(owner []string, f schema.Field) error { // no visit fails
		var invariant rules.Invariant
		generated, _ := f.Text(deltakey.Generated)
		stored, _ := f.Text(deltakey.Invariants)
		switch {
		case edits.follow(p.Schema, owner) == nil:
		case generated != "" && expr.Reads(generated, p.Schema, path):
			reader = fmt.Sprintf("the generated column %q (%s); drop that column first", rules.Dotted(owner), generated)
		case json.Unmarshal([]byte(stored), &invariant) == nil && expr.Reads(invariant.Rule.Text, p.Schema, path):
			reader = fmt.Sprintf("the invariant of %q (%s)", rules.Dotted(owner), invariant.Rule.Text)
		}
		return nil
	})
	return reader
}

// followInStats renames and drops the columns for statistics, unless the change names those itself.
func (p *Plan) followInStats(edits *fieldEdit) error {
	text := p.Properties[deltakey.StatsColumns]
	paths, err := parseColumnList(text)
	if err != nil || text != p.Base.Property(deltakey.StatsColumns) {
		return nil
	}
	var kept []string
	changed := false
	for _, old := range paths {
		if e := edits.inside[p.Schema.Index(old[0])]; e != nil && e.retype != nil && !sparkSkipsBy(e.retype.Type) {
			return fmt.Errorf("%s names %q, and Spark refuses a %s there; change that property too", deltakey.StatsColumns, old[0], e.retype.Type)
		}
		path := edits.follow(p.Schema, old)
		changed = changed || !slices.Equal(path, old)
		for i, name := range path {
			path[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		if path != nil {
			kept = append(kept, rules.Dotted(path))
		}
	}
	if len(kept) == 0 {
		delete(p.Properties, deltakey.StatsColumns)
	} else if changed {
		p.Properties[deltakey.StatsColumns] = strings.Join(kept, ",")
	}
	return nil
}

// edited returns what becomes of f, and the types that were widened in it but
// not in a struct's field, which holds the record of its own.
func edited(f schema.Field, e *fieldEdit) (_ schema.Field, widened []typeChange) {
	if e == nil {
		return f, nil
	}
	old := f
	if e.name != "" {
		f = renamed(f, e.name)
	}
	if e.retype != nil {
		if f = retyped(f, *e.retype); old.Type.WidensTo(f.Type) {
			widened = []typeChange{{From: old.Type.String(), To: f.Type.String()}}
		}
		return f, widened
	}
	if e.inside == nil {
		return f, nil
	}
	f.Type.Fields = nil
	for i, child := range old.Type.Fields {
		if inner := e.inside[i]; inner != nil && inner.drop {
			continue
		}
		child, changes := edited(child, e.inside[i])
		if f.Type.Kind == schema.Struct {
			child, changes = withTypeChanges(child, changes), nil
		}
		for _, c := range changes {
			c.Path = strings.TrimSuffix(child.Name+"."+c.Path, ".")
			widened = append(widened, c)
		}
		f.Type.Fields = append(f.Type.Fields, child)
	}
	if declared, ok := old.Text(deltakey.SizedType); ok {
		rest := expr.SizedStrings(declared)
		f = rules.WithLengths(f, e.keptLengths(old.Type, &rest))
	}
	return f, widened
}

// keptLengths takes the declared types of the strings in t from rest, and returns those of the edited type.
func (e *fieldEdit) keptLengths(t schema.Type, rest *[]expr.SizedString) (kept []expr.SizedString) {
	e = cmp.Or(e, &fieldEdit{})
	if t.Kind == schema.String && len(*rest) > 0 {
		kept, *rest = []expr.SizedString{(*rest)[0]}, (*rest)[1:]
	}
	for i, f := range t.Fields {
		kept = append(kept, e.inside[i].keptLengths(f.Type, rest)...)
	}
	switch {
	case e.retype != nil && e.retype.Type.Kind == schema.String:
		return []expr.SizedString{{}}
	case e.retype != nil || e.drop:
		return nil
	}
	return kept
}

// renamed keeps a field's collations, which are filed under its name.
func renamed(f schema.Field, name string) schema.Field {
	var collations map[string]string
	if json.Unmarshal(f.Metadata[deltakey.Collations], &collations) == nil {
		moved := map[string]string{}
		for path, collation := range collations {
			moved[name+strings.TrimPrefix(path, f.Name)] = collation
		}
		f = f.With(deltakey.Collations, moved)
	}
	f.Name = name
	return f
}
