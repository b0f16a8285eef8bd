package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/txlog/schema"
)

var rlike = function{2, 2, false, withPattern(booleanType, javaPattern(true), matches, stringType)}

var patternFunctions = catalog{
	"like":  function{3, 3, false, like}.optional(backslash),
	"ilike": function{3, 3, false, likeIgnoringCase}.optional(backslash),
	"rlike": rlike, "regexp": rlike, "regexp_like": rlike,
	"regexp_extract": function{3, 3, false, withPattern(stringType, javaPattern(false), extract, stringType, stringType, intType)}.
		optional(intOf(intType, 1)),
	"regexp_replace": {3, 3, false, withPattern(stringType, javaPattern(false), replaceMatches, stringType)},
	"split": function{3, 3, false, withPattern(schema.ArrayOf(stringType, false), javaPattern(false), split, stringType, stringType, intType)}.
		optional(intOf(intType, -1)),
}

var backslash = bytesOf(stringType, `\`)

// withPattern builds a function whose second argument is a pattern. A constant
// one is compiled once, and any other whenever it changes.
func withPattern[P any](result schema.Type, compile func(string) (P, error), fn func(*row, P) error, params ...schema.Type) builder {
	type compiled struct {
		text    string
		pattern P
	}
	return func(args []*node) (*node, error) {
		if err := coerceEach(args, params...); err != nil {
			return nil, err
		}
		if text, err := literalText(args[1], "pattern"); err == nil {
			pattern, err := compile(text)
			if err != nil {
				return nil, err
			}
			return rowwise(result, func(r *row) error { return fn(r, pattern) }, args...), nil
		}
		return rowwise(result, func(r *row) error {
			last, _ := r.state.(*compiled)
			if last == nil || last.text != string(r.bytes(1)) {
				last = &compiled{text: string(r.bytes(1))}
				var err error
				if last.pattern, err = compile(last.text); err != nil {
					return err
				}
				r.state = last
			}
			return fn(r, last.pattern)
		}, args...), nil
	}
}

// likePattern holds literal bytes and the two wildcards.
type likePattern []int16

const (
	anyCharacter = -1
	anyText      = -2
)

func compileLike(text string, escape rune) (likePattern, error) {
	var pattern likePattern
	escaped := false
	for at, c := range text {
		switch {
		case escaped && c != '_' && c != '%' && c != escape:
			return nil, fmt.Errorf("in the pattern %s, the escape character may not precede %q", quote(text), c)
		case !escaped && c == escape:
			escaped = true
		case !escaped && c == '_':
			pattern = append(pattern, anyCharacter)
		case !escaped && c == '%':
			pattern = append(pattern, anyText)
		default:
			_, size := utf8.DecodeRuneInString(text[at:])
			for i := range size {
				pattern = append(pattern, int16(text[at+i]))
			}
			escaped = false
		}
	}
	if escaped {
		return nil, fmt.Errorf("the pattern %s ends with the escape character", quote(text))
	}
	return pattern, nil
}

// match needs to go back only to the latest %, so it cannot take exponential time.
func (p likePattern) match(text []byte) bool {
	at, next := 0, 0
	resumeAt, resumeNext := 0, -1
	for at < len(text) {
		switch {
		case next < len(p) && p[next] == int16(text[at]):
			at, next = at+1, next+1
		case next < len(p) && p[next] == anyCharacter:
			at, next = at+advance(text[at:], 1), next+1
		case next < len(p) && p[next] == anyText:
			if next++; next == len(p) {
				return true
			}
			resumeAt, resumeNext = at, next
		case resumeNext < 0:
			return false
		default:
			resumeAt += advance(text[resumeAt:], 1)
			at, next = resumeAt, resumeNext
		}
	}
	for next < len(p) && p[next] == anyText {
		next++
	}
	return next == len(p)
}

// prefix returns the text before the first wildcard.
func (p likePattern) prefix() string {
	var text []byte
	for _, c := range p {
		if c < 0 {
			break
		}
		text = append(text, byte(c))
	}
	return string(text)
}

func like(args []*node) (*node, error) {
	escape, err := literalText(args[2], "escape character")
	if err != nil || utf8.RuneCountInString(escape) != 1 {
		return nil, errors.New("the escape must be one constant character")
	}
	compile := func(text string) (likePattern, error) { return compileLike(text, []rune(escape)[0]) }
	match := func(r *row, p likePattern) error { return r.putBool(p.match(r.bytes(0))) }
	n, err := withPattern(booleanType, compile, match, stringType)(args[:2])
	if err != nil || n.constant {
		return n, err
	}
	if text, err := literalText(args[1], "pattern"); err == nil {
		pattern, _ := compile(text)
		prefix := bytesOf(stringType, pattern.prefix()).value
		n.judge = func(s *statistics) outcomes { return s.startsWith(args[0], prefix) }
	}
	return n, nil
}

func likeIgnoringCase(args []*node) (*node, error) {
	for i := range 2 {
		var err error
		if args[i], err = lower.build([]*node{args[i]}); err != nil {
			return nil, err
		}
	}
	return like(args)
}

const lineEnds = `\n\r\x{85}\x{2028}\x{2029}`

var (
	javaEscape = regexp.MustCompile(`^\\(?s:Q.*?(\\E|$)|u[0-9a-fA-F]{4}|[pP]\{\w+\}|.)`)
	javaFlags  = regexp.MustCompile(`\(\?[a-z]*[sm]`)
	posixClass = regexp.MustCompile(`^\\[pP]\{(Alnum|Alpha|ASCII|Blank|Cntrl|Digit|Graph|Lower|Print|Punct|Space|Upper|XDigit)\}$`)
)

// javaPattern compiles Java's syntax, translating where Go would read it
// otherwise. Java's $ also matches before a final line end; Go can only say
// that by consuming it, which is harmless just when a match is all that is asked.
func javaPattern(onlyMatches bool) func(string) (*regexp.Regexp, error) {
	return func(text string) (*regexp.Regexp, error) {
		var out strings.Builder
		inClass, plain := false, !javaFlags.MatchString(text)
		for rest := text; rest != ""; {
			piece := rest[:1]
			if piece == `\` && len(rest) > 1 {
				piece = javaEscape.FindString(rest)
			}
			switch rest = rest[len(piece):]; {
			case len(piece) > 1:
				piece = translateEscape(piece, inClass)
			case inClass && (piece == "[" || piece == "&" && strings.HasPrefix(rest, "&")):
				return nil, fmt.Errorf("the pattern %s has a nested or intersected class, which is not supported", quote(text))
			case inClass:
				inClass = piece != "]"
			case piece == "[":
				// A bracket that comes first in a class is a member of it.
				opening := len(rest) - len(strings.TrimPrefix(strings.TrimPrefix(rest, "^"), "]"))
				piece, rest, inClass = piece+rest[:opening], rest[opening:], true
			case piece == "." && plain:
				piece = "[^" + lineEnds + "]"
			case piece == "$" && plain && onlyMatches:
				piece = `(?:(?:\r\n|[` + lineEnds + `])?\z)`
			}
			out.WriteString(piece)
		}
		pattern, err := regexp.Compile(out.String())
		if err != nil {
			return nil, fmt.Errorf("the pattern %s is invalid or not supported: %w", quote(text), err)
		}
		return pattern, nil
	}
}

func translateEscape(escape string, inClass bool) string {
	var class string
	switch {
	case escape[1] == 'u' && len(escape) > 2:
		return `\x{` + escape[2:] + "}"
	case escape == `\s`:
		class = "[:space:]"
	case escape == `\S`:
		class = "[:^space:]"
	case posixClass.MatchString(escape):
		class = "[:" + strings.Repeat("^", toInt(escape[1] == 'P')) + strings.ToLower(escape[3:len(escape)-1]) + ":]"
	case escape == `\v`:
		class = `\v\f` + lineEnds
	default:
		return escape
	}
	if inClass {
		return class
	}
	return "[" + class + "]"
}

func matches(r *row, pattern *regexp.Regexp) error { return r.putBool(pattern.Match(r.bytes(0))) }

func noGroup(pattern *regexp.Regexp, group int64) error {
	return fmt.Errorf("there is no group %d in a pattern of %d groups", group, pattern.NumSubexp())
}

// captured returns the text of a group, which is empty if it took no part.
func captured(text []byte, match []int, group int) []byte {
	if match == nil || match[2*group] < 0 {
		return nil
	}
	return text[match[2*group]:match[2*group+1]]
}

func extract(r *row, pattern *regexp.Regexp) error {
	group := r.int(2)
	if group < 0 || group > int64(pattern.NumSubexp()) {
		return noGroup(pattern, group)
	}
	return r.putBytes(captured(r.bytes(0), pattern.FindSubmatchIndex(r.bytes(0)), int(group)))
}

// replaceMatches takes $1 in the replacement for a group, and \ as its escape.
func replaceMatches(r *row, pattern *regexp.Regexp) error {
	text, with := r.bytes(0), r.bytes(2)
	out, done := r.buf[:0], 0
	for _, match := range pattern.FindAllSubmatchIndex(text, -1) {
		out, done = append(out, text[done:match[0]]...), match[1]
		for i := 0; i < len(with); i++ {
			switch c := with[i]; {
			case len(out) > len(text)+maxValueSize:
				return errValueSize
			case c != '\\' && c != '$':
				out = append(out, c)
			case i+1 == len(with) || c == '$' && !isDigit(with[i+1]):
				return fmt.Errorf("the replacement %s has a stray %c", quote(with), c)
			case c == '\\':
				i++
				out = append(out, with[i])
			default:
				i++
				group := int(with[i] - '0')
				for ; i+1 < len(with) && isDigit(with[i+1]) && group*10+int(with[i+1]-'0') <= pattern.NumSubexp(); i++ {
					group = group*10 + int(with[i+1]-'0')
				}
				if group > pattern.NumSubexp() {
					return noGroup(pattern, int64(group))
				}
				out = append(out, captured(text, match, group)...)
			}
		}
	}
	return r.putBuilt(append(out, text[done:]...))
}

func split(r *row, pattern *regexp.Regexp) error {
	limit := int(r.int(2))
	if limit == 0 {
		limit = -1
	}
	parts := pattern.Split(string(r.bytes(0)), limit)
	if len(parts) == 0 {
		parts = []string{""}
	}
	for _, part := range parts {
		r.out.Children[0].AppendString(part)
	}
	r.out.AppendNested()
	return nil
}
