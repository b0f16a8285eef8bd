package input

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// safeDigits is how many digits every double keeps.
const safeDigits = 15

// profiler adds values to profiles. The zero value reads cells with no settings.
type profiler struct {
	settings codec.Settings
	typed    bool // the columns are known to hold numbers or dates

	scratch [2][]byte
	digits  []byte
	floats  floatChecker
	scanner jsonScanner
	added   int            // fields met in JSON
	given   int64          // values met since the last delivery
	refusal *refusal.Fault // why no schema can be inferred
}

// cell adds a cell of text or of a sheet.
func (p *profiler) cell(g *profile, text []byte, form codec.CellKind) {
	switch {
	case form == codec.Broken || len(text) == 0:
	case form == codec.Number:
		g.seen |= sheetNumber
		p.number(g, text)
	case p.settings.Null != "" && form == codec.Bare && string(trimPadding(text)) == p.settings.Null:
	case !p.strict(g, text):
		if text = bytes.TrimSpace(text); len(text) == 0 || form == codec.Bare && nullMarker(text) != "" {
			return
		}
		if !p.strict(g, text) && !p.formattedNumber(g, text) && !p.dateTime(g, text) && !p.numberWithUnit(g, text) {
			g.seen |= sawText
		}
	}
}

// strict adds a value that is written as programs write it.
func (p *profiler) strict(g *profile, text []byte) bool {
	if len(text) >= isoDateLength && text[4] == '-' {
		if len(text) == isoDateLength {
			_, ok := scanDate(text)
			return g.add(sawDate, ok)
		}
		_, zoned, ok := scanTimestamp(text)
		if zoned {
			return g.add(sawZonedTime, ok)
		}
		return g.add(sawLocalTime, ok)
	}
	if text[0] > '9' {
		_, ok := scanBool(text)
		return g.add(sawBool, ok)
	}
	digits, scale, negative, ok := scanNumber(text)
	if negative {
		text = text[1:]
	}
	if !ok || len(text) > safeDigits || hasLeadingZero(text) || scale > 0 && p.settings.Decimal == ',' {
		return false
	}
	seen, whole := sawNumber|hasPlain|lacksUnit, len(text)
	if digits == 0 {
		seen &^= lacksUnit
	}
	switch {
	case couldBeGrouped(digits, scale) && p.settings.Decimal == 0:
		seen, whole = seen|eitherPoint, whole-1
	case scale > 0:
		seen, whole = seen|hasFraction|hasDecimalMark|showsPoint, whole-1-scale
	}
	g.seen, g.whole, g.scale = g.seen|seen, max(g.whole, whole), max(g.scale, scale)
	return true
}

func (g *profile) add(seen traits, ok bool) bool {
	if ok {
		g.seen |= seen
	}
	return ok
}

// hasLeadingZero is true for a code such as 007, whose zeros a number would lose.
func hasLeadingZero(digits []byte) bool {
	return len(digits) > 1 && digits[0] == '0' && digits[1]-'0' <= 9
}

// formattedNumber adds a number in any spelling.
func (p *profiler) formattedNumber(g *profile, text []byte) bool {
	if _, ok := nonFinite(text); ok {
		return g.add(sawNonFinite, true)
	}
	plain, withComma, shown := readBothWays(&p.scratch, text)
	switch {
	case shown == 0, p.settings.Decimal == '.' && shown == showsComma, p.settings.Decimal == ',' && shown == showsPoint:
		return false
	case p.settings.Decimal == ',' || shown == showsComma:
		plain, shown = withComma, showsComma
	case p.settings.Decimal == '.' && shown != sawNumber:
		shown = showsPoint
	}
	g.seen |= shown | lacksUnit
	if shown == eitherPoint || shown == eitherComma {
		g.seen, g.whole, g.scale = g.seen|sawNumber, max(g.whole, 6), max(g.scale, 3)
		return true
	}
	exponent := bytes.IndexAny(plain, "eE")
	hasPoint := bytes.IndexByte(plain, '.') >= 0
	switch {
	// These are codes and telephone numbers more often than quantities: 007, +4420, 12E3, and 1. in a list.
	case hasLeadingZero(bytes.TrimPrefix(plain, []byte("-"))), text[0] == '+' && !hasPoint,
		exponent >= 0 && !hasPoint && plain[exponent+1]-'0' <= 9, text[len(text)-1] == '.' || text[len(text)-1] == ',':
		g.seen |= sawText
	case bytes.Equal(plain, text):
		g.seen |= hasPlain
	default:
		g.seen |= hasFormatted
	}
	g.add(hasDecimalMark, hasPoint)
	p.number(g, plain)
	return true
}

// number adds a number in plain notation.
func (p *profiler) number(g *profile, plain []byte) {
	var point int
	p.digits, point = significant(p.digits[:0], plain)
	g.seen, g.whole, g.scale = g.seen|sawNumber, max(g.whole, point), max(g.scale, len(p.digits)-point)
	if bytes.ContainsAny(plain, ".eE") {
		g.seen |= hasFraction
	} else if point > maxPlainDigits {
		_, err := strconv.ParseInt(string(plain), 10, 64)
		g.add(exceedsLong, err != nil)
	}
	const safeExponent = 300
	if g.seen&exceedsFloat == 0 && (len(p.digits) > safeDigits || point > safeExponent || point < -safeExponent) {
		v, err := strconv.ParseFloat(string(plain), 64)
		g.add(exceedsFloat, err != nil || !p.floats.keepsDigits(plain, v, 64))
	}
}

// dateTime adds a date or a time in any spelling. One that is ambiguous counts, so that
// loading it either settles it or names the property that would.
func (p *profiler) dateTime(g *profile, text []byte) bool {
	iso, shown, err := codec.RespellDate(p.scratch[0][:0], text, p.settings.DateFormat)
	p.scratch[0] = iso
	ok := err == nil || errors.Is(err, codec.ErrDateOrder)
	if errors.Is(err, codec.ErrShortYear) {
		iso, ok = p.addShortDate(g, text)
	}
	if !ok {
		return false
	}
	_, zoned, err := scalar.ParseTimestamp(iso)
	switch {
	case err != nil && !errors.Is(err, scalar.ErrInexact), !isLikelyDate(text, iso):
		return false
	case zoned:
		g.seen |= sawZonedTime
	case len(iso) > isoDateLength:
		g.seen |= sawLocalTime
	default:
		g.seen |= sawDate
	}
	if shown != codec.UnknownDates {
		g.misfits |= codec.AllDateOrders &^ (1 << shown)
	}
	return true
}

// isLikelyDate tells a date from a code such as 1234.5.6. The year 9999 commonly stands for never.
func isLikelyDate(text, iso []byte) bool {
	year := string(iso[:4])
	return isYear(year) || year == "9999" || bytes.HasPrefix(text, iso[:isoDateLength])
}

// document adds a JSON text. It passes over bad syntax, which loading will report.
func (p *profiler) document(g *profile, text []byte) {
	p.scanner.start(text)
	p.value(g, 0)
}

// value adds the scanner's next value, and reports whether there may be more.
func (p *profiler) value(g *profile, depth int) bool {
	s := &p.scanner
	found := s.PeekKind()
	g.count, p.given = g.count+1, p.given+1
	if g.known != nil && !opens(byte(found), g.known.Type) {
		return s.SkipValue() == nil
	}
	if g.seen |= isTyped; found == '{' || found == '[' {
		if depth >= schema.MaxDepth {
			p.refusal = &refusal.Fault{Rule: fmt.Sprintf("values nest deeper than the limit of %d", schema.MaxDepth)}
			return false
		}
		if s.token() != nil {
			return false
		}
		if found == '{' {
			return p.members(g, depth+1)
		}
		for g.seen |= sawArray; ; {
			if more, fault := s.next(); !more || !p.value(g.elements(), depth+1) {
				return !more && fault == nil
			}
		}
	}
	raw, err := s.ReadValue()
	switch {
	case err != nil:
		return false
	case found == '0' && isBareNonFinite(raw):
		g.seen |= sawNumber | hasFraction
	case found == '0':
		p.number(g, raw)
	case found == 't' || found == 'f':
		g.seen |= sawBool
	case found != '"':
	case string(raw) == `"NaN"` || string(raw) == `"Infinity"` || string(raw) == `"-Infinity"`:
		g.seen |= sawNonFinite
	default:
		g.seen |= sawText
	}
	return true
}

// opens reports whether a JSON value that starts so could add fields to a type of the table.
func opens(found byte, t schema.Type) bool {
	return (found == '{' && t.Kind != schema.Array || found == '[' && t.Kind == schema.Array) && t.Contains(schema.Struct)
}

func (p *profiler) members(g *profile, depth int) bool {
	g.seen |= sawObject
	for i := 0; ; i++ {
		name, more, fault := p.scanner.nextName()
		var child *profile
		switch {
		case !more:
			return fault == nil
		case g.known != nil && g.known.Type.Kind == schema.Map:
			child = g.elements()
		case i < len(g.fields) && g.fields[i].name == string(name):
			child = g.fields[i]
		default:
			var added bool
			if child, added = g.field(string(name)); added {
				p.added++
			}
		}
		if p.added > codec.MaxColumns {
			p.refusal = &codec.TooManyColumns(0).Faults[0]
			return false
		}
		if !p.value(child, depth) {
			return false
		}
	}
}
