package viewdef

import (
	"bytes"
	"errors"
	"slices"

	"github.com/deltafs/deltafs/txlog/schema"
)

// Guess finds the type of a field from the spellings that its values fit.
type Guess struct {
	field        Field
	kinds        []schema.Kind // that all the values so far fit, the likeliest first
	seen         bool
	whole, scale int // the most digits before and after the decimal mark
	scratch      []byte
}

// NewGuess starts on a field of unknown type.
func (f *Field) NewGuess() *Guess {
	g := &Guess{field: *f}
	for _, kind := range []schema.Kind{schema.Date, schema.Timestamp, schema.Boolean} {
		if f.view.respells(kind) {
			g.kinds = append(g.kinds, kind)
		}
	}
	if f.view.Fixed != nil || f.view.decimal == "implied" {
		g.kinds = append(g.kinds, schema.Long)
	}
	return g
}

// Add takes one more value.
func (g *Guess) Add(text []byte) {
	if trimmed := bytes.Trim(text, " "); len(trimmed) == 0 || string(trimmed) == g.field.view.Dialect.Null {
		return
	}
	g.seen = true
	g.kinds = slices.DeleteFunc(g.kinds, func(kind schema.Kind) bool {
		var want string
		g.field.Type.Kind = kind
		if g.scratch, want = g.field.read(g.scratch[:0], text); want == "" && kind == schema.Long {
			digits := bytes.TrimLeft(g.scratch, "-")
			if mark := bytes.IndexAny(digits, ".,"); mark >= 0 {
				g.scale, digits = max(g.scale, len(digits)-mark-1), digits[:mark]
			}
			g.whole = max(g.whole, len(digits))
		}
		return want != ""
	})
}

// Type returns void if the values are to be judged as those of any CSV.
func (g *Guess) Type() (schema.Type, error) {
	const longDigits = 18
	v, t := g.field.view, schema.Type{Kind: schema.Void}
	if g.seen && len(g.kinds) > 0 {
		t.Kind = g.kinds[0]
	}
	switch {
	case t.Kind == schema.Long && v.decimal == "implied":
		return t, errors.New("its digits do not show how many decimals are implied")
	case t.Kind == schema.Timestamp && v.zone == nil && !v.timestamps.Zoned():
		t.Kind = schema.TimestampNTZ
	case t.Kind == schema.Void && v.Fixed != nil, t.Kind == schema.Long && g.whole+g.scale > schema.MaxPrecision:
		t.Kind = schema.String
	case t.Kind == schema.Long && (g.scale > 0 || g.whole > longDigits):
		t = schema.Type{Kind: schema.Decimal, Precision: max(g.whole+g.scale, longDigits), Scale: g.scale}
	}
	return t, nil
}
