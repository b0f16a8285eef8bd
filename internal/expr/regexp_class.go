package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// runeSet is a class of characters: the first and last of each range, in any order.
type runeSet [][2]rune

// rangesOf reads the first and last characters of ranges in turn.
func rangesOf(ends string) (set runeSet) {
	for pair := range slices.Chunk([]rune(ends), 2) {
		set = append(set, [2]rune(pair))
	}
	return set
}

func tableSet(tables ...*unicode.RangeTable) (set runeSet) {
	add := func(first, last, stride rune) {
		if stride == 1 {
			set = append(set, [2]rune{first, last})
			return
		}
		for c := first; c <= last; c += stride {
			set = append(set, [2]rune{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return set
}

func (s runeSet) has(c rune) bool {
	return slices.ContainsFunc(s, func(r [2]rune) bool { return r[0] <= c && c <= r[1] })
}

// negated gives ranges that are in order and apart, and is never nil.
func (s runeSet) negated() runeSet {
	out, next := runeSet{}, rune(0)
	for _, r := range slices.SortedFunc(slices.Values(s), func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) }) {
		if r[0] > next {
			out = append(out, [2]rune{next, r[0] - 1})
		}
		next = max(next, r[1]+1)
	}
	if next <= unicode.MaxRune {
		out = append(out, [2]rune{next, unicode.MaxRune})
	}
	return out
}

// String spells the set for regexp2.
func (s runeSet) String() string {
	spell := func(c rune) string {
		if c > 0xFFFF {
			return string(c)
		}
		return fmt.Sprintf(`\u%04x`, c)
	}
	switch {
	case len(s) == 0:
		return `(?!)`
	case len(s) == 1 && s[0][0] == s[0][1]:
		return spell(s[0][0])
	}
	var out strings.Builder
	for _, r := range s.negated().negated() {
		out.WriteString(spell(r[0]) + "-" + spell(r[1]))
	}
	return "[" + out.String() + "]"
}

// fold adds the other cases of letters under the flag i: of ASCII, or of Unicode with the flag u.
func (t *regexpTranslator) fold(set runeSet) runeSet {
	if !t.flag("i") {
		return set
	}
	folded := slices.Clone(set)
	for _, cased := range unicode.CaseRanges {
		for c := rune(cased.Lo); c <= rune(cased.Hi) && (c <= unicode.MaxASCII || t.flag("u")); c++ {
			upper := unicode.ToUpper(c)
			if set.has(upper) || set.has(unicode.ToLower(upper)) {
				folded = append(folded, [2]rune{c, c})
			}
		}
	}
	return folded
}

// class reads what follows an opening bracket, with nested classes and intersections.
func (t *regexpTranslator) class() runeSet {
	t.enter()
	negated := t.skip("^")
	var members, excluded runeSet
	for first := true; t.more() && (first || t.rest[0] != ']'); first = false {
		switch {
		case t.skip("["):
			members = append(members, t.class()...)
		case t.skip("&&"):
			if members == nil || strings.HasPrefix(t.rest, "]") {
				t.fail("&& lacks a class on one side")
			}
			members, excluded = nil, append(excluded, members.negated()...)
		default:
			members = append(members, t.classMember()...)
		}
		if len(members)+len(excluded) > maxLength {
			t.fail("it is too long")
		}
	}
	if t.depth--; !t.skip("]") {
		t.fail("a class is not closed")
	}
	if excluded = append(excluded, members.negated()...); negated {
		return excluded
	}
	return excluded.negated()
}

func (t *regexpTranslator) classMember() runeSet {
	first := t.next()
	if first == '\\' {
		if set := t.namedClass(); set != nil {
			return set
		}
		first = t.escapedRune()
	}
	last := first
	if !strings.HasPrefix(t.rest, "-]") && !strings.HasPrefix(t.rest, "-[") && t.skip("-") {
		if last = t.next(); last == '\\' {
			last = t.escapedRune()
		}
	}
	if last < first {
		t.fail("a range of characters runs backwards")
	}
	return t.fold(runeSet{{first, last}})
}

var (
	escapedClasses = map[byte]runeSet{
		'd': rangesOf("09"), 'w': rangesOf("09AZaz__"), 's': rangesOf("\t\r  "), 'v': rangesOf("\n\r\u0085\u0085\u2028\u2029"),
		'h': append(tableSet(unicode.Zs), rangesOf("\t\t\u180e\u180e")...),
	}
	posixClasses = map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09", "Punct": "!/:@[`{~",
		"Graph": "!~", "Print": " ~", "Blank": "  \t\t", "Cntrl": "\x00\x1f\x7f\x7f", "XDigit": "09afAF", "Space": "\t\r  ",
	}
	unicodeProperties = map[string][]*unicode.RangeTable{
		"ALPHABETIC": {unicode.L, unicode.Nl, unicode.Other_Alphabetic}, "LETTER": {unicode.L}, "DIGIT": {unicode.Nd},
		"LOWERCASE": {unicode.Ll, unicode.Other_Lowercase}, "UPPERCASE": {unicode.Lu, unicode.Other_Uppercase},
		"PUNCTUATION": {unicode.P}, "CONTROL": {unicode.Cc}, "IDEOGRAPHIC": {unicode.Ideographic},
		"WHITE_SPACE": {unicode.White_Space}, "WHITESPACE": {unicode.White_Space},
	}
	regexpProperty = regexp.MustCompile(`^[pP](?:\{([^}]*)\}|([A-Z]))`)
)

// namedClass reads a class such as \d or \P{L} after its backslash. It returns nil if none is there.
func (t *regexpTranslator) namedClass() runeSet {
	if t.rest == "" {
		return nil
	}
	letter := t.rest[0]
	set := escapedClasses[letter|0x20]
	if set != nil {
		t.next()
	} else if m := t.take(regexpProperty); m == nil {
		return nil
	} else if set = t.property(m[1] + m[2]); set == nil {
		t.fail(fmt.Sprintf(`the class \%s is unknown`, m[0]))
	}
	if letter < 'a' {
		return set.negated()
	}
	return set
}

func (t *regexpTranslator) property(name string) runeSet {
	if t.flag("i") && (name == "Lower" || name == "Upper") {
		name = "Alpha"
	}
	if ends, ok := posixClasses[name]; ok {
		return rangesOf(ends)
	}
	bare := name
	for _, prefix := range []string{"Is", "script=", "sc=", "general_category=", "gc="} {
		bare = strings.TrimPrefix(bare, prefix)
	}
	tables := unicodeProperties[strings.ToUpper(bare)]
	for script, table := range unicode.Scripts {
		if strings.EqualFold(script, bare) {
			tables = append(tables, table)
		}
	}
	switch {
	case t.flag("i") && (bare == "Lu" || bare == "Ll" || bare == "Lt"):
		return tableSet(unicode.Lu, unicode.Ll, unicode.Lt)
	case unicode.Categories[bare] != nil:
		return tableSet(unicode.Categories[bare])
	case bare == name:
		return nil
	case t.flag("i") && strings.HasSuffix(strings.ToUpper(bare), "ERCASE"):
		return tableSet(unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
	}
	return tableSet(tables...)
}
