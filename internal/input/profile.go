package input

import (
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// traits is a set of things seen in the values of a column.
type traits uint32

const (
	sawText traits = 1 << iota
	sawBool
	sawNumber
	sawNonFinite
	sawDate
	sawLocalTime
	sawZonedTime
	sawArray
	sawObject

	hasFraction    // a point, a decimal comma or an exponent
	exceedsLong    // an integer beyond 64 bits
	exceedsFloat   // a number whose digits a double does not keep
	hasPlain       // a number with no separators or unusual sign
	hasFormatted   // a number with them, such as 1,000 or +5
	hasDecimalMark // digits after a point or a comma, which rule out lists, addresses and telephone numbers
	isTyped        // from JSON, where text is never a number
	sheetText      // a number that a sheet stores as text
	sheetNumber
	commaDelimited     // from a file with commas between its fields
	semicolonDelimited // from one with semicolons

	showsPoint  // 1.5 or 1,234,567
	showsComma  // 1,5 or 1.234.567
	eitherPoint // 1.234
	eitherComma // 1,234

	hasShortYear        // 03/04/24
	lacksCustomaryOrder // such a date that custom does not make day first
	lacksUnit           // a number other than 0, with no currency sign
	mixesUnits

	sawTime    = sawDate | sawLocalTime | sawZonedTime
	lacksComma = hasPlain | showsPoint | eitherPoint
	sawKinds   = sawText | sawBool | sawNumber | sawNonFinite | sawTime | sawArray | sawObject
)

// hasQuotedCommas reports whether a column has decimal commas in a file with commas between its fields.
func (t traits) hasQuotedCommas() bool {
	return t&(commaDelimited|showsComma) == commaDelimited|showsComma
}

// profile sums up the values of a column or a nested field.
type profile struct {
	name         string
	known        *target // the table's field, if it has one
	seen         traits
	whole, scale int              // the most digits before and after the decimal mark
	misfits      codec.DateOrders // that some date rules out
	unit         string           // the first currency sign
	count        int64            // of values in JSON

	fields  []*profile // of objects, in order of first appearance
	byName  map[string]*profile
	element *profile // of arrays, or the values of a known map
}

// field returns the profile for a member of an object, and whether it is new.
func (g *profile) field(name string) (child *profile, added bool) {
	key := foldName(name)
	if child = g.byName[key]; child != nil {
		return child, false
	}
	child = &profile{name: name}
	if g.known != nil {
		if i := g.known.index.find(name); i >= 0 {
			child.known = g.known.children[i]
		}
	}
	if g.byName == nil {
		g.byName = map[string]*profile{}
	}
	g.byName[key], g.fields = child, append(g.fields, child)
	return child, true
}

func (g *profile) elements() *profile {
	if g.element == nil {
		g.element = &profile{}
		if g.known != nil {
			g.element.known = g.known.children[len(g.known.children)-1]
		}
	}
	return g.element
}

// merge adds what other has seen, moves its count over, and returns how many fields are new to g.
func (g *profile) merge(other *profile) (added int) {
	g.seen, g.misfits = g.seen|other.seen, g.misfits|other.misfits
	g.count, other.count = g.count+other.count, 0
	g.addUnit(other.unit)
	g.whole, g.scale = max(g.whole, other.whole), max(g.scale, other.scale)
	for _, f := range other.fields {
		child, isNew := g.field(f.name)
		if added += child.merge(f); isNew {
			added++
		}
	}
	if other.element != nil {
		added += g.elements().merge(other.element)
	}
	return added
}

var stringType = schema.Type{Kind: schema.String}

// resolver turns profiles into types.
type resolver struct {
	numbers traits // of the columns that certainly hold numbers
	points  bool   // some column of numbers may have decimal points
	zoned   bool   // the table gives a zone to times that have none
	fault   *refusal.Fault
}

func (r *resolver) fields(g *profile, path string) schema.Schema {
	fields := make(schema.Schema, len(g.fields))
	for i, f := range g.fields {
		fields[i] = schema.Field{Name: f.name, Type: r.typeOf(f, joinPath(path, f.name)), Nullable: true}
		if f.name == "" {
			r.refuse(path, "a key is empty, and a field needs a name", "give it a name")
		}
	}
	return fields
}

func (r *resolver) refuse(path, rule, remedy string) schema.Type {
	if r.fault == nil {
		r.fault = &refusal.Fault{Column: path, Rule: rule, Remedy: remedy}
	}
	return stringType
}

func (r *resolver) typeOf(g *profile, path string) schema.Type {
	kinds := g.seen & sawKinds
	switch {
	case g.known != nil && g.known.Type.Kind == schema.Map && g.element != nil:
		return schema.MapOf(g.known.Type.Fields[0].Type, r.typeOf(g.element, joinPath(path, "value")), true)
	case g.known != nil && len(g.fields) == 0 && g.element == nil:
		return g.known.Type
	case kinds == sawObject && len(g.fields) == 0:
		return schema.MapOf(stringType, stringType, true)
	case kinds == sawObject:
		return schema.StructOf(r.fields(g, path)...)
	case kinds == sawArray:
		return schema.ArrayOf(r.typeOf(g.elements(), joinPath(path, "element")), true)
	case kinds == sawBool:
		return schema.Type{Kind: schema.Boolean}
	case kinds&^sawNonFinite == sawNumber:
		if t, ok := r.numberType(g); ok {
			return t
		}
		if g.seen&isTyped != 0 {
			return r.refuse(path, "no numeric type holds all the digits of these numbers", "write them as strings")
		}
	case g.hasUnsettledYears():
	case kinds == sawDate:
		return schema.Type{Kind: schema.Date}
	case kinds == sawZonedTime || kinds != 0 && kinds&^sawTime == 0 && r.zoned:
		return schema.Type{Kind: schema.Timestamp}
	case kinds&^sawDate == sawLocalTime:
		return schema.Type{Kind: schema.TimestampNTZ}
	case g.seen&isTyped != 0 && kinds&^(sawText|sawNonFinite) != 0:
		return r.refuse(path, "the values are of several kinds: "+kindNames(kinds),
			"write them all as one kind, or first create the column as variant, with deltafs create --schema or deltafs alter --add-column")
	}
	return stringType
}

func kindNames(kinds traits) string {
	var names []string
	for _, kind := range []struct {
		traits
		name string
	}{{sawText | sawNonFinite, "string"}, {sawNumber, "number"}, {sawBool, "boolean"}, {sawArray, "array"}, {sawObject, "object"}} {
		if kinds&kind.traits != 0 {
			names = append(names, kind.name)
		}
	}
	return strings.Join(names, " and ")
}

// numberType returns the plainest type that keeps every digit.
func (r *resolver) numberType(g *profile) (schema.Type, bool) {
	seen := g.seen
	marks := seen & (showsPoint | showsComma)
	if marks == 0 {
		marks = r.numbers & (showsPoint | showsComma)
	}
	fraction := seen&(hasFraction|sawNonFinite|eitherPoint) != 0 || seen&eitherComma != 0 && marks != showsPoint
	if seen&(hasFraction|sawNonFinite|eitherComma) == 0 && marks == showsComma && seen&(showsComma|semicolonDelimited) != 0 {
		fraction = false // every point separates thousands
	}
	if seen&(hasFraction|sawNonFinite|eitherPoint|hasPlain|semicolonDelimited) == hasPlain && marks == 0 {
		fraction = false // beside 815, 6,204 is an integer too
	}
	switch {
	case seen&hasFormatted != 0 && seen&(hasPlain|sheetNumber|hasDecimalMark|eitherPoint|eitherComma) == 0:
		return schema.Type{}, false
	case seen.hasQuotedCommas() && (seen&lacksComma != 0 || r.points): // "1,2" is then as likely a list
		return schema.Type{}, false
	case seen&(sheetText|sheetNumber|hasFormatted) == sheetText && !fraction:
		return schema.Type{}, false
	case !fraction && seen&exceedsLong == 0:
		return schema.Type{Kind: schema.Long}, true
	case fraction && seen&exceedsFloat == 0:
		return schema.Type{Kind: schema.Double}, true
	case !fraction:
		return schema.DecimalOf(schema.MaxPrecision, 0), g.whole <= schema.MaxPrecision
	}
	return schema.DecimalOf(schema.MaxPrecision, g.scale), g.whole+g.scale <= schema.MaxPrecision && seen&sawNonFinite == 0
}
