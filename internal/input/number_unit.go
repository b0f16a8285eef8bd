package input

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

const percentSign = "%"

// cutUnit takes a percent sign or a currency sign, such as € or US$, from either side of a
// number's digits. If there is none, it returns text and "".
func cutUnit(text []byte) (number []byte, unit string) {
	start := bytes.IndexFunc(text, func(r rune) bool { return r == '%' || r == '$' || r > unicode.MaxASCII && unicode.Is(unicode.Sc, r) })
	if start < 0 {
		return text, ""
	}
	sign, size := utf8.DecodeRune(text[start:])
	end := start + size
	for sign == '$' && start > 0 && text[start-1]-'A' < 26 {
		start--
	}
	before, after := bytes.TrimSpace(text[:start]), bytes.TrimSpace(text[end:])
	if len(bytes.Trim(before, "+-−(")) > 0 && len(bytes.Trim(after, "-)")) > 0 {
		return text, ""
	}
	return append(bytes.Clone(before), after...), string(text[start:end])
}

// addUnit records the currency sign of a number.
func (g *profile) addUnit(unit string) {
	if g.unit == "" {
		g.unit = unit
	}
	g.add(mixesUnits, unit != "" && unit != g.unit)
}

// numberWithUnit adds a percentage if the table says how to read one, and an amount of
// money if the column is known to be numeric. A new column keeps such signs, as text.
func (p *profiler) numberWithUnit(g *profile, text []byte) bool {
	number, unit := cutUnit(text)
	if unit == "" || len(number) == 0 || !p.typed && (unit != percentSign || p.settings.Percent == codec.RefusePercent) {
		return false
	}
	before := g.seen & lacksUnit
	if !p.formattedNumber(g, number) {
		return false
	}
	g.seen = g.seen&^lacksUnit | before
	g.addUnit(unit)
	g.add(hasFraction, unit == percentSign && p.settings.Percent == codec.PercentAsFraction)
	return true
}

// checkUnit returns why a number may not go without its sign, if so.
func (r *cellReader) checkUnit(column *boundColumn, unit string) *refusal.Fault {
	switch {
	case unit == percentSign && r.settings.Percent == codec.RefusePercent:
		return &refusal.Fault{
			Kind: refusal.AmbiguousValue, Rule: "ambiguous percentage: 12% could be stored as 12 or as 0.12",
			Remedy: codec.SetProperty("percent", "number or fraction"),
		}
	case unit == percentSign:
	case !r.conventions.sharesUnit(column):
		return &refusal.Fault{
			Kind: refusal.AmbiguousValue, Rule: "ambiguous amount: not every number of the column has the sign " + unit,
			Remedy: "give them all one sign or none, and put the currency in a column of its own",
		}
	default:
		r.note(remark{"column %q: read the amounts without their sign, %s", column.path, unit})
	}
	return nil
}
