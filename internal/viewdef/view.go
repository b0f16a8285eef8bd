// Package viewdef holds the definitions of named views: it parses a views file, computes a
// view's columns, and spells their values in both directions.
package viewdef

import (
	"path"
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/txlog/schema"
)

// View is a selection and a layout with a name. It never changes.
type View struct {
	Name, Format, Extension string
	// Key is equal for two views only if their definitions are.
	Key     string
	Columns []Column // none means all
	Where   string
	// Properties are the view's deltafs.view.* and deltafs.csv.* settings, and Dialect is parsed from them.
	Properties map[string]string
	Dialect    codec.Dialect
	Fixed      *fixed.Layout // nil in other formats

	tables []string // patterns of paths
	needs  []string // the columns that Where reads

	dates, timestamps *expr.TimePattern // nil for ISO 8601
	zone              *time.Location    // nil for UTC
	booleans          []string          // for true and false
	decimal           string            // point, comma or implied
}

// Column is a column of a view.
type Column struct {
	Name string
	// Source is a SQL expression, or the name of a column of the table.
	Source string
	Type   *schema.Type // nil unless the view declares it

	needs []string // the columns that Source reads, as an expression
	isSQL bool     // Source is a valid expression
}

// Shows reports whether the table at a path in the mount has the view: it matches the
// view's patterns or, if there are none, it has the columns.
func (v *View) Shows(tablePath string, table schema.Schema) bool {
	if len(v.tables) > 0 {
		return slices.ContainsFunc(v.tables, func(pattern string) bool {
			matches, _ := path.Match(pattern, path.Clean(tablePath))
			return matches
		})
	}
	lacks := func(name string) bool { return table.Index(name) < 0 }
	return !slices.ContainsFunc(v.needs, lacks) && !slices.ContainsFunc(v.Columns, func(c Column) bool {
		return lacks(c.Source) && (!c.isSQL || slices.ContainsFunc(c.needs, lacks))
	})
}

// compile binds the column to a table.
func (c Column) compile(table schema.Schema) (e *expr.Expr, err error) {
	if !c.isSQL || table.Index(c.Source) >= 0 {
		e, err = expr.Column(c.Source, table)
	} else {
		e, err = expr.Compile(c.Source, table)
	}
	switch {
	case err != nil:
		return nil, err
	case e.UsesNow():
		return nil, expr.ErrUsesNow
	case c.Type != nil:
		return e.As(*c.Type)
	}
	return e, nil
}

func isNumeric(kind schema.Kind) bool { return kind >= schema.Byte && kind <= schema.Decimal }

func isFloat(kind schema.Kind) bool { return kind == schema.Float || kind == schema.Double }

// patternFor returns nil unless the view has a pattern for values of this kind.
func (v *View) patternFor(kind schema.Kind) *expr.TimePattern {
	switch kind {
	case schema.Date:
		return v.dates
	case schema.Timestamp, schema.TimestampNTZ:
		return v.timestamps
	}
	return nil
}
