package viewdef

import (
	"bytes"
	"errors"
	"slices"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Guess finds the type of a field from the spellings that its values fit.
type Guess struct {
	field        Field
	kinds        []schema.Kind // that all the values so far fit, the likeliest first
	seen, zoned  bool
	whole, scale int // the most digits before and after the decimal mark
	scratch      []byte
}

// NewGuess starts on a field of unknown type.
func (f *Field) NewGuess() *Guess {
	g := &Guess{field: *f, zoned: f.view.timestamps != nil && f.view.timestamps.Zoned()}
	for _, kind := range []schema.Kind{schema.Date, schema.Timestamp, schema.Boolean} {
		if f.view.respells(kind) || f.view.Fixed != nil {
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
	trimmed := bytes.Trim(text, " ")
	if len(trimmed) == 0 || string(trimmed) == g.field.view.Dialect.Null {
		return
	}
	g.seen = true
	g.kinds = slices.DeleteFunc(g.kinds, func(kind schema.Kind) bool {
		switch {
		case kind == schema.Long && !bytes.ContainsAny(text, "0123456789"): // a lone letter is hardly an overpunch
			return true
		case kind != schema.Long && !g.field.view.respells(kind):
			return !g.fitsUsualSpelling(kind, trimmed)
		}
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

func (g *Guess) fitsUsualSpelling(kind schema.Kind, text []byte) bool {
	var err error
	switch kind {
	case schema.Boolean:
		return string(text) == "true" || string(text) == "false"
	case schema.Date:
		_, err = scalar.ParseDate(text)
	default:
		var zoned bool
		_, zoned, err = scalar.ParseTimestamp(text)
		g.zoned = g.zoned || zoned
	}
	return err == nil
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
	case t.Kind == schema.Timestamp && v.zone == nil && !g.zoned:
		t.Kind = schema.TimestampNTZ
	case t.Kind == schema.Void && v.Fixed != nil, t.Kind == schema.Long && g.whole+g.scale > schema.MaxPrecision:
		t.Kind = schema.String
	case t.Kind == schema.Long && (g.scale > 0 || g.whole > longDigits):
		t = schema.Type{Kind: schema.Decimal, Precision: max(g.whole+g.scale, longDigits), Scale: g.scale}
	}
	return t, nil
}
