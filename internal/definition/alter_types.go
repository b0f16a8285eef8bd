package definition

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

// typeChange is the record of a widening, in the metadata of the nearest struct field.
type typeChange struct {
	From string `json:"fromType"`
	To   string `json:"toType"`
	Path string `json:"fieldPath,omitempty"`
}

func withTypeChanges(f schema.Field, changes []typeChange) schema.Field {
	if len(changes) == 0 {
		return f
	}
	var records []any
	var earlier []json.RawMessage
	_ = json.Unmarshal(f.Metadata[deltakey.TypeChanges], &earlier) // there may be none
	for _, record := range earlier {
		records = append(records, record)
	}
	for _, record := range changes {
		records = append(records, record)
	}
	return f.With(deltakey.TypeChanges, records)
}

// parseType returns a field that has only a type, and perhaps a length.
func parseType(text string) (schema.Field, error) {
	if _, err := schema.ParseType(text); err != nil {
		return schema.Field{}, err
	}
	s, err := schema.ParseDDL("c " + text)
	if err != nil {
		return schema.Field{}, err
	}
	return s[0], nil
}

// lengthOf returns the declared type of a string, which is zero for a plain one.
func lengthOf(f schema.Field) (sized expr.SizedString) {
	declared, _ := f.Text(deltakey.SizedType)
	if all := expr.SizedStrings(declared); len(all) == 1 && f.Type.Kind == schema.String {
		sized = all[0]
	}
	return sized
}

func isChar(s expr.SizedString) bool { return strings.HasPrefix(strings.ToLower(s.Name), "char") }

func (p *Plan) planType(t target, given string) (guard bool, err error) {
	to, err := parseType(p.change.SetTypes[given])
	if err != nil {
		return false, err
	}
	from := t.field()
	had, wanted := lengthOf(from), lengthOf(to)
	switch {
	case t.retype != nil:
		return false, errors.New("it is given two types")
	case wanted.Name != "" && len(t.path) > 1:
		return false, errors.New("only a top-level column can be given a length")
	case from.Type.Kind.IsNested() && !from.Type.IsUserDefined():
		return false, fmt.Errorf("it is of type %s; name a field inside it, such as %s.%s", from.Type, t, append(from.Type.Fields.Names(), "NAME")[0])
	case from.Type.Equal(to.Type) && (from.Type.Kind != schema.String || len(t.path) == 1 && had == wanted):
		return false, nil
	}
	if guard = !from.Type.Equal(to.Type); guard {
		if err := p.checkRetypable(t, to.Type); err != nil {
			return false, err
		}
		p.rewrites = p.rewrites || !from.Type.WidensTo(to.Type) || !p.Enabled(deltakey.TypeWidening)
	} else {
		// Stored strings need checking only against a length that is new, or shorter.
		p.rewrites = p.rewrites || wanted.Name != "" && (had.Name == "" || wanted.Length < had.Length)
		guard = isChar(had) || isChar(wanted)
	}
	if to, err = p.withDefaultOf(from, to); err != nil {
		return false, err
	}
	t.retype, p.Retyped = &to, append(p.Retyped, t.path[0].StoredName(p.Mapping))
	return guard, nil
}

func (p *Plan) checkRetypable(t target, to schema.Type) error {
	from := t.field()
	switch {
	case !input.CanCast(from.Type, to):
		return fmt.Errorf("a value of type %s cannot become a %s", from.Type, to)
	case from.Metadata[deltakey.Generated] != nil || from.Metadata[deltakey.IdentityStep] != nil:
		return errors.New("its values are generated")
	case slices.ContainsFunc(t.path, func(f schema.Field) bool { return f.Metadata[deltakey.Collations] != nil }):
		return errors.New("it has a collation")
	case t.inKey() && !from.Type.WidensTo(to):
		return errors.New("it is in a map's keys, which can only be widened")
	case p.isClustered(t) && !sparkSkipsBy(to):
		return fmt.Errorf("the table is clustered by it, which Spark refuses for a %s", to)
	}
	return nil
}

// withDefaultOf gives the field to the default of from, which must suit its type.
func (p *Plan) withDefaultOf(from, to schema.Field) (schema.Field, error) {
	text, ok := from.Text(deltakey.Default)
	if !ok {
		return to, nil
	}
	stored, err := storedFormula(text, nil, to.Type, func(t schema.Type) bool { return t.Kind == schema.Void })
	if err != nil {
		return to, fmt.Errorf("DEFAULT %s: %w", text, err)
	}
	to = to.With(deltakey.Default, stored)
	to.Name = from.Name
	return to, rules.Validate(rules.Shape{Schema: schema.Schema{to}})
}

// retyped returns f with the type, length and default of to.
func retyped(f, to schema.Field) schema.Field {
	f.Type = to.Type
	for _, key := range []string{deltakey.SizedType, deltakey.Default} {
		f = f.With(key, nil)
		if text, ok := to.Text(key); ok {
			f = f.With(key, text)
		}
	}
	return f
}
