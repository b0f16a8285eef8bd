package expr

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dlclark/regexp2"

	"github.com/deltafs/deltafs/txlog/schema"
)

// maxValueTime is how long a regular expression, an XPath or a lambda may work on one value.
var maxValueTime = 10 * time.Second

var (
	rlike           = withRegexp(booleanType, matches)
	stringArrayType = schema.ArrayOf(stringType, true)
)

var regexpFunctions = catalog{
	"rlike": rlike, "regexp": rlike, "regexp_like": rlike,
	"regexp_extract":     withRegexp(stringType, extract, intType).optional(intOf(intType, 1)),
	"regexp_extract_all": withRegexp(stringArrayType, extractAll, intType).optional(intOf(intType, 1)),
	"regexp_replace":     withRegexp(stringType, replaceMatches, stringType, intType).optional(intOf(intType, 1)),
	"regexp_count":       withRegexp(intType, countMatches),
	"regexp_substr":      withRegexp(stringType, firstMatch),
	"regexp_instr":       withRegexp(intType, matchPosition, intType).optional(intOf(intType, 0)),
	"split":              withRegexp(schema.ArrayOf(stringType, false), split, intType).optional(intOf(intType, -1)),
	"str_to_map": withRegexp(schema.MapOf(stringType, stringType, true), stringToMap, stringType).
		optional(bytesOf(stringType, ","), bytesOf(stringType, ":")),
}

// withRegexp is a function of a text, a regular expression and any further parameters.
func withRegexp(result schema.Type, fn func(*row, *javaRegexp) error, more ...schema.Type) function {
	params := append([]schema.Type{stringType, stringType}, more...)
	return function{len(params), len(params), false, withPattern(result, compileRegexp, fn, params...)}
}

// javaRegexp is a regular expression that was written in Java's syntax.
type javaRegexp struct {
	source   string
	compiled *regexp2.Regexp
	groups   int
	names    map[string]int
}

func compileRegexp(source string) (*javaRegexp, error) {
	t := regexpTranslator{rest: source, names: map[string]int{}}
	translated, err := t.translate()
	var compiled *regexp2.Regexp
	if err == nil {
		compiled, err = regexp2.Compile(translated, regexp2.None)
	}
	if err != nil {
		return nil, fmt.Errorf("the pattern %s is invalid or not supported: %.200s", quote(source), err.Error())
	}
	compiled.MatchTimeout = maxValueTime
	return &javaRegexp{source, compiled, t.groups, t.names}, nil
}

func (p *javaRegexp) tooSlow() error {
	return fmt.Errorf("the pattern %s took more than %v on one value", quote(p.source), maxValueTime)
}

// each visits the first limit matches, or all if limit is negative.
func (p *javaRegexp) each(text []rune, limit int, visit func(*regexp2.Match) error) error {
	deadline := time.Now().Add(maxValueTime)
	m, err := p.compiled.FindRunesMatch(text)
	for ; m != nil; m, err = p.compiled.FindNextMatch(m) {
		if err := visit(m); err != nil {
			return err
		}
		if limit--; limit == 0 {
			return nil
		}
		if m.Length == 0 && m.Index < len(text) && utf16.RuneLen(text[m.Index]) == 2 {
			return fmt.Errorf("the pattern %s matches no text before %q, which Spark would cut in half", quote(p.source), text[m.Index])
		}
		if time.Now().After(deadline) {
			return p.tooSlow()
		}
	}
	if err != nil {
		return p.tooSlow()
	}
	return nil
}

// first returns nil if nothing matches.
func (p *javaRegexp) first(text []byte) (found *regexp2.Match, err error) {
	err = p.each(bytes.Runes(text), 1, func(m *regexp2.Match) error { found = m; return nil })
	return found, err
}

// appendGroup appends the text of a group, which is empty if it took no part.
func (p *javaRegexp) appendGroup(dst []byte, m *regexp2.Match, group int64) ([]byte, error) {
	if group < 0 || group > int64(p.groups) {
		return dst, fmt.Errorf("there is no group %d in a pattern of %d groups", group, p.groups)
	}
	return appendRunes(dst, m.GroupByNumber(int(group)).Runes()), nil
}

func appendRunes(dst []byte, text []rune) []byte {
	for _, c := range text {
		dst = utf8.AppendRune(dst, c)
	}
	return dst
}

func matches(r *row, p *javaRegexp) error {
	found, err := p.compiled.MatchString(string(r.bytes(0)))
	if err != nil {
		return p.tooSlow()
	}
	return r.putBool(found)
}

func extract(r *row, p *javaRegexp) error {
	m, err := p.first(r.bytes(0))
	if r.buf = r.buf[:0]; m != nil {
		r.buf, err = p.appendGroup(r.buf, m, r.int(2))
	}
	if err != nil {
		return err
	}
	return r.putBytes(r.buf)
}

func extractAll(r *row, p *javaRegexp) error {
	return r.putNested(p.each(bytes.Runes(r.bytes(0)), -1, func(m *regexp2.Match) (err error) {
		r.buf, err = p.appendGroup(r.buf[:0], m, r.int(2))
		r.out.Children[0].AppendBytes(r.buf)
		return errors.Join(err, r.checkSize())
	}))
}

func countMatches(r *row, p *javaRegexp) error {
	var count int64
	if err := p.each(bytes.Runes(r.bytes(0)), -1, func(*regexp2.Match) error { count++; return nil }); err != nil {
		return err
	}
	return r.putInt(count)
}

func firstMatch(r *row, p *javaRegexp) error {
	m, err := p.first(r.bytes(0))
	switch {
	case err != nil:
		return err
	case m == nil || m.Length == 0:
		return r.putNull()
	}
	return r.putBuilt(appendRunes(r.buf[:0], m.Runes()))
}

// matchPosition counts in UTF-16 units, and ignores the number of a group, as Spark does.
func matchPosition(r *row, p *javaRegexp) error {
	m, err := p.first(r.bytes(0))
	switch {
	case err != nil:
		return err
	case m == nil:
		return r.putInt(0)
	}
	return r.putInt(int64(len(utf16.Encode(bytes.Runes(r.bytes(0))[:m.Index]))) + 1)
}

// replaceMatches searches from a position, which counts UTF-16 units.
func replaceMatches(r *row, p *javaRegexp) error {
	text, skipped := bytes.Runes(r.bytes(0)), r.int(3)-1
	out := r.buf[:0]
	for ; skipped > 0 && len(text) > 0; text = text[1:] {
		out, skipped = utf8.AppendRune(out, text[0]), skipped-int64(utf16.RuneLen(text[0]))
	}
	switch {
	case skipped < 0:
		return fmt.Errorf("no character starts at position %d", r.int(3))
	case len(text) == 0 && r.int(3) > 1:
		return r.putBuilt(out)
	}
	done := 0
	err := p.each(text, -1, func(m *regexp2.Match) (err error) {
		out, err = p.appendReplacement(appendRunes(out, text[done:m.Index]), m, r.bytes(2), len(r.bytes(0))+maxValueSize)
		done = m.Index + m.Length
		return err
	})
	if err != nil {
		return err
	}
	return r.putBuilt(appendRunes(out, text[done:]))
}

// appendReplacement takes $1 and ${name} for groups, and \ as an escape.
func (p *javaRegexp) appendReplacement(out []byte, m *regexp2.Match, with []byte, maxSize int) (_ []byte, err error) {
	for rest := with; len(rest) > 0 && err == nil; {
		c := rest[0]
		switch rest = rest[1:]; {
		case len(out) > maxSize:
			err = errValueSize
		case c != '\\' && c != '$':
			out = append(out, c)
		case len(rest) == 0 || c == '$' && !isDigit(rest[0]) && rest[0] != '{':
			err = fmt.Errorf("the replacement %s has a stray %c", quote(with), c)
		case c == '\\':
			out, rest = append(out, rest[0]), rest[1:]
		case rest[0] == '{':
			name, after, closed := bytes.Cut(rest[1:], []byte("}"))
			if !closed || p.names[string(name)] == 0 {
				return nil, fmt.Errorf("the pattern has no group named %s", quote(name))
			}
			out, err = p.appendGroup(out, m, int64(p.names[string(name)]))
			rest = after
		default:
			group, size := groupNumber(rest, p.groups)
			out, err = p.appendGroup(out, m, int64(group))
			rest = rest[size:]
		}
	}
	return out, err
}

// groupNumber reads one digit, and more for as long as they name one of the groups.
func groupNumber[T string | []byte](text T, groups int) (number, size int) {
	number, size = int(text[0]-'0'), 1
	for ; size < len(text) && isDigit(text[size]) && number*10+int(text[size]-'0') <= groups; size++ {
		number = number*10 + int(text[size]-'0')
	}
	return number, size
}

// split gives at most limit parts if that is positive. An empty pattern parts every character.
func (p *javaRegexp) split(text []rune, limit int) (parts [][]rune, err error) {
	if p.source == "" && len(text) > 0 {
		for i := 0; i < len(text) && (limit <= 0 || i < limit); i++ {
			parts = append(parts, text[i:i+1])
		}
		return parts, nil
	}
	done := 0
	err = p.each(text, -1, func(m *regexp2.Match) error {
		if end := m.Index + m.Length; end > 0 && len(parts) != limit-1 {
			parts, done = append(parts, text[done:m.Index]), end
		}
		return nil
	})
	return append(parts, text[done:]), err
}

func split(r *row, p *javaRegexp) error {
	parts, err := p.split(bytes.Runes(r.bytes(0)), int(r.int(2)))
	for _, part := range parts {
		r.out.Children[0].AppendString(string(part))
	}
	return r.putNested(err)
}

func stringToMap(r *row, between *javaRegexp) error {
	within, err := compileArg(r, 2, compileRegexp)
	if err != nil {
		return err
	}
	entries, err := between.split(bytes.Runes(r.bytes(0)), -1)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		parts, err := within.split(entry, 2)
		if err != nil {
			return err
		}
		if r.out.Children[0].AppendString(string(parts[0])); len(parts) == 2 {
			r.out.Children[1].AppendString(string(parts[1]))
		} else {
			r.out.Children[1].AppendNull()
		}
	}
	return r.putMap()
}
