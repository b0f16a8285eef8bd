package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// regexpTranslator rewrites Java's syntax as .NET's, which regexp2 reads. The
// two differ in classes, anchors, flags and the numbering of named groups, so it
// spells all of these out. After an error it sees only the end of the pattern.
type regexpTranslator struct {
	rest   string
	flags  string // the letters that are on
	groups int
	names  map[string]int
	depth  int
	steps  int // that any match of the last atom takes
	err    error
}

const (
	lineEnd    = `[\n\r\u0085\u2028\u2029]`
	notInCRLF  = `(?!(?<=\r)\n)`
	wordLetter = `[\p{L}\p{Nd}]`
	// A mark belongs to the letter before it.
	afterWord  = `(?<=_|` + wordLetter + `\p{Mn}*)`
	beforeWord = `(?=_|` + wordLetter + `|\p{Mn}(?<=` + wordLetter + `\p{Mn}+))`
	boundary   = `(?:` + afterWord + `(?!` + beforeWord + `)|(?!` + afterWord + `)` + beforeWord + `)`
)

var (
	regexpQuotation  = regexp.MustCompile(`(?s)\\Q.*?(\\E|$)|\\.`)
	regexpQuantifier = regexp.MustCompile(`^([?*+]|\{\d+(,\d*)?\})[?+]?`)
	regexpGroupKind  = regexp.MustCompile(`^\?([=!>]|<[=!])`)
	regexpName       = regexp.MustCompile(`^\??<([a-zA-Z][a-zA-Z0-9]*)>`)
	regexpFlags      = regexp.MustCompile(`^\?([idmsux]*)(?:-([idmsux]*))?([:)])`)
	regexpComment    = regexp.MustCompile(`^([ \t-\r]|#[^\n\r]*)+`)
	regexpOctal      = regexp.MustCompile(`^0([0-3][0-7]{2}|[0-7]{1,2})`)
	regexpHex        = regexp.MustCompile(`^(?:x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4}))`)
	regexpLowHalf    = regexp.MustCompile(`^\\u([dD][c-fC-F][[:xdigit:]]{2})`)
)

func (t *regexpTranslator) translate() (string, error) {
	t.rest = regexpQuotation.ReplaceAllStringFunc(t.rest, func(escape string) string {
		if escape[1] != 'Q' {
			return escape
		}
		var literal []byte
		for _, c := range strings.TrimSuffix(escape[2:], `\E`) {
			literal = fmt.Appendf(literal, `\x{%x}`, c)
		}
		return string(literal)
	})
	out := t.sequence()
	if t.rest != "" {
		t.fail("a parenthesis closes no group")
	}
	return out, t.err
}

func (t *regexpTranslator) fail(cause string) {
	if t.rest = ""; t.err == nil {
		t.err = errors.New(cause)
	}
}

func (t *regexpTranslator) flag(letter string) bool { return strings.Contains(t.flags, letter) }

func (t *regexpTranslator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// take consumes a match and returns its groups, or nil.
func (t *regexpTranslator) take(pattern *regexp.Regexp) []string {
	m := pattern.FindStringSubmatch(t.rest)
	if m != nil {
		t.rest = t.rest[len(m[0]):]
	}
	return m
}

func (t *regexpTranslator) next() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	if t.rest = t.rest[size:]; size == 0 {
		t.fail("it ends too soon")
	}
	return c
}

// more passes over comments, and reports whether anything follows.
func (t *regexpTranslator) more() bool {
	if t.flag("x") {
		t.take(regexpComment)
	}
	return t.rest != ""
}

func (t *regexpTranslator) enter() {
	if t.depth++; t.depth > maxDepth {
		t.fail("it is nested too deep")
	}
}

// sequence translates up to the end of the pattern or of the current group.
func (t *regexpTranslator) sequence() string {
	var out strings.Builder
	steps := 1
	for t.more() && t.rest[0] != ')' {
		if t.skip("|") {
			out.WriteByte('|')
			continue
		}
		t.steps = 1
		atom := t.atom()
		t.more()
		q := t.take(regexpQuantifier)
		// The library keeps memory for each repeat, even of a group that matches no text.
		if steps += t.steps * leastRepeats(q); steps > maxSteps {
			t.fail("it repeats too often")
		}
		switch {
		case q == nil:
			out.WriteString(atom)
		case q[0] == q[1]+"+": // possessive
			out.WriteString("(?>" + atom + q[1] + ")")
		default:
			out.WriteString(atom + q[0])
		}
		if out.Len() > maxValueSize {
			t.fail("it is too long")
		}
	}
	t.steps = min(steps, maxSteps)
	return out.String()
}

// leastRepeats returns the first number in a quantifier, or else 1.
func leastRepeats(quantifier []string) int {
	if quantifier == nil {
		return 1
	}
	digits := quantifier[1][1:]
	least, _ := strconv.Atoi(digits[:digitsLength(digits)])
	return min(max(least, 1), maxSteps)
}

func (t *regexpTranslator) atom() string {
	switch c := t.next(); c {
	case '(':
		return t.group()
	case '[':
		return t.class().String()
	case '\\':
		return t.escape()
	case '.':
		if t.flag("s") {
			return `[\s\S]`
		}
		return "[^" + t.lineEnd()[1:]
	case '^':
		if t.flag("m") {
			return `(?:(?<=\A|` + t.lineEnd() + `)(?!\z)` + t.outsideLineEnd() + `)`
		}
		return `\A`
	case '$':
		if t.flag("m") {
			return `(?=\z|` + t.outsideLineEnd() + t.lineEnd() + `)`
		}
		return t.textEnd()
	case '*', '+', '?', '{':
		t.fail(fmt.Sprintf("a %c repeats nothing", c))
		return ""
	default:
		return t.fold(runeSet{{c, c}}).String()
	}
}

func (t *regexpTranslator) lineEnd() string {
	if t.flag("d") {
		return `[\n]`
	}
	return lineEnd
}

func (t *regexpTranslator) outsideLineEnd() string {
	if t.flag("d") {
		return ""
	}
	return notInCRLF
}

// textEnd also matches before a final line end.
func (t *regexpTranslator) textEnd() string {
	if t.flag("d") {
		return `(?=\n?\z)`
	}
	return `(?=(?:\r\n|` + notInCRLF + lineEnd + `)?\z)`
}

func (t *regexpTranslator) group() string {
	opening, outerFlags := "(", t.flags
	if m := t.take(regexpGroupKind); m != nil {
		opening += m[0]
	} else if m := t.take(regexpFlags); m != nil {
		t.flags = changedFlags(t.flags+m[1], m[2])
		if opening = "(?:"; m[3] == ")" {
			return ""
		}
	} else if t.groups++; t.skip("?") {
		if m := t.take(regexpName); m == nil || t.names[m[1]] != 0 {
			t.fail("a group has an unknown flag or a bad name")
		} else {
			t.names[m[1]] = t.groups
		}
	}
	t.enter()
	inner := t.sequence()
	if t.depth, t.flags = t.depth-1, outerFlags; !t.skip(")") {
		t.fail("a group is not closed")
	}
	return opening + inner + ")"
}

// changedFlags returns each flag that is among on and not among off.
func changedFlags(on, off string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(on, c) && !strings.ContainsRune(off, c) {
			return c
		}
		return -1
	}, "idmsux")
}

func (t *regexpTranslator) escape() string {
	switch {
	case t.skip("A"):
		return `\A`
	case t.skip("z"):
		return `\z`
	case t.skip("G"):
		return `\G`
	case t.skip("Z"):
		return t.textEnd()
	case t.skip("b"):
		return boundary
	case t.skip("B"):
		return `(?!` + boundary + `)`
	case t.skip("R"):
		return `(?:\r\n|` + escapedClasses['v'].String() + `)`
	case t.skip("k"):
		if m := t.take(regexpName); m != nil && t.names[m[1]] != 0 {
			return t.backreference(t.names[m[1]])
		}
		t.fail(`\k names no group`)
		return ""
	case t.rest != "" && t.rest[0] != '0' && isDigit(t.rest[0]):
		group, size := groupNumber(t.rest, t.groups)
		t.rest = t.rest[size:]
		return t.backreference(group)
	}
	if set := t.namedClass(); set != nil {
		return set.String()
	}
	c := t.escapedRune()
	return t.fold(runeSet{{c, c}}).String()
}

func (t *regexpTranslator) backreference(group int) string {
	if !t.flag("i") {
		return fmt.Sprintf(`\k<%d>`, group)
	}
	if !t.flag("u") {
		t.fail("a backreference that ignores case needs the flags (?iu)")
	}
	return fmt.Sprintf(`(?i:\k<%d>)`, group)
}

// escapedRune reads the character that follows a backslash.
func (t *regexpTranslator) escapedRune() rune {
	number := func(digits string, base int) rune { n, _ := strconv.ParseInt(digits, base, 32); return rune(n) }
	if m := t.take(regexpOctal); m != nil {
		return number(m[1], 8)
	}
	if m := t.take(regexpHex); m != nil {
		c := number(m[1]+m[2]+m[3], 16)
		if c > utf8.MaxRune {
			t.fail("a code point is too large")
		}
		if utf16.IsSurrogate(c) && c < 0xDC00 {
			if low := t.take(regexpLowHalf); low != nil {
				return utf16.DecodeRune(c, number(low[1], 16))
			}
		}
		return c
	}
	c := t.next()
	if i := strings.IndexRune("tnrfae", c); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	if c == 'c' {
		return t.next() ^ 64
	}
	if escapedClasses['w'].has(c) && c != '_' {
		t.fail(fmt.Sprintf(`\%c is unknown here`, c))
	}
	return c
}
