package input

import (
	"context"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/viewdef"
	"github.com/deltafs/deltafs/txlog/schema"
)

// inView is a file of cells in the layout of a named view. Its regions name the table's
// columns, and their cells are respelt so that they convert as any others do.
type inView struct {
	cellFormat
	view *viewdef.View
}

// cells makes a format of the file's cells.
func (f *file) cells(format cellFormat) cellFile {
	if f.view != nil {
		format = inView{format, f.view}
	}
	return cellFile{format}
}

// shown returns the file's fields, and the columns that its header should name.
func (v inView) shown(table fieldIndex) ([]viewdef.Field, fieldIndex) {
	fields := v.view.Fields(table.fields)
	columns := make(schema.Schema, len(fields))
	for i, f := range fields {
		if columns[i] = (schema.Field{Name: f.Name, Type: f.Type, Nullable: true}); f.Type.Kind == schema.Void {
			columns[i].Type = stringType
		}
	}
	return fields, indexFields(columns)
}

func (v inView) hasRows(table fieldIndex) (bool, error) {
	_, shown := v.shown(table)
	return v.cellFormat.hasRows(shown)
}

func (v inView) region(table fieldIndex) (*region, error) {
	fields, shown := v.shown(table)
	l, err := v.cellFormat.region(shown)
	if l == nil || err != nil {
		return nil, err
	}
	l.names, l.fields = slices.Clone(l.names), make([]viewdef.Field, len(l.names))
	for i, name := range l.names {
		l.fields[i] = v.view.Field(name)
		if at := shown.find(name); at >= 0 {
			l.fields[i] = fields[at]
		} else if at := table.find(name); at >= 0 {
			l.fields[i].Type = table.fields[at].Type
		}
		if l.names[i] = l.fields[i].Target; name == "" {
			l.fields[i].Target = positionalName(i) // so that it is not emptied, as a constant is
		} else if l.names[i] != "" && slices.Contains(l.names[:i], l.names[i]) {
			return nil, refusal.New(*repeatedName(l.names[i]))
		}
	}
	if l.settings.EmptyRows == codec.KeepEmptyRows {
		l.emptyRowsUntil = keepAllEmptyRows
	}
	respelt, open := *l.candidate, l.open
	respelt.open = func(dataLine int64) (codec.Stream, func(), error) {
		stream, done, err := open(dataLine)
		return respeltStream{stream, l}, done, err
	}
	l.candidate = &respelt
	return l, nil
}

// viewWords has a view's words for the table's settings, which play no part in its layout.
var viewWords = strings.NewReplacer(
	"the table property "+codec.SettingsPrefix, "the view's ",
	codec.SettingsPrefix, "the view's ",
	"the table's views are in", "the view is in",
)

// fitViewRemedy makes a fault point to the keys of the file's view, if it has one.
func (f *file) fitViewRemedy(fault *refusal.Fault) {
	if f.view != nil {
		fault.Rule, fault.Remedy = viewWords.Replace(fault.Rule), viewWords.Replace(fault.Remedy)
	}
}

// respeltStream is the records of a region that has the fields of a view.
type respeltStream struct {
	codec.Stream
	region *region
}

func (s respeltStream) Split(b *codec.Block, visit func(*codec.Grid)) error {
	return s.Stream.Split(b, func(g *codec.Grid) {
		for i := range s.region.fields {
			if f := &s.region.fields[i]; f.Respells() {
				for _, row := range g.Rows {
					if row.Line > s.region.headerLine && i < int(row.Count) {
						f.Respell(g, &g.CellsOf(row)[i])
					}
				}
			}
		}
		visit(g)
	})
}

// inferFields settles the types of the new columns that a view declares or spells, and takes them out of wanted.
func (l *region) inferFields(ctx context.Context, in *inference, wanted []*profile) error {
	guesses := map[int]*viewdef.Guess{}
	for i := range min(len(l.fields), len(wanted)) {
		if wanted[i] != nil && wanted[i].known == nil && l.fields[i].Type.Kind == schema.Void {
			guesses[i] = l.fields[i].NewGuess()
		}
	}
	if len(guesses) > 0 {
		err := l.eachGrid(ctx, func(g *codec.Grid, rows []codec.Row) bool {
			for i, guess := range guesses {
				for _, row := range rows {
					if cells := g.CellsOf(row); i < len(cells) && cells[i].Kind != codec.Broken {
						guess.Add(g.Text(cells[i]))
					}
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	for i, f := range l.fields[:min(len(l.fields), len(wanted))] {
		if guess := guesses[i]; guess != nil {
			var err error
			if f.Type, err = guess.Type(); err != nil {
				return refusal.New(refusal.Fault{
					Kind: refusal.AmbiguousValue, Column: f.Target, Rule: "ambiguous number: " + err.Error(),
					Remedy: `give the view types, such as types = ["int", "decimal(9,2)"], or create the column first`,
				})
			}
		}
		if wanted[i] != nil && wanted[i].known == nil && f.Type.Kind != schema.Void {
			in.settled, wanted[i] = union(in.settled, schema.Schema{{Name: f.Target, Type: f.Type}}, true), nil
		}
	}
	return nil
}
