package expr

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/deltafs/deltafs/txlog/schema"
)

var patternFunctions = catalog{
	"like":  function{3, 3, false, like}.optional(backslash),
	"ilike": function{3, 3, false, likeIgnoringCase}.optional(backslash),
}

var backslash = bytesOf(stringType, `\`)

// withPattern builds a function whose second argument is a pattern. A constant
// one is compiled at once, so that a fault in it is refused.
func withPattern[P any](result schema.Type, compile func(string) (P, error), fn func(*row, P) error, params ...schema.Type) builder {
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
			pattern, err := compileArg(r, 1, compile)
			if err != nil {
				return err
			}
			return fn(r, pattern)
		}, args...), nil
	}
}

// compiledArg is what was last made of an argument.
type compiledArg struct {
	text    string
	pattern any
	err     error
}

// compileArg compiles an argument, unless it is the same as in the row before.
func compileArg[P any](r *row, arg int, compile func(string) (P, error)) (P, error) {
	last := &r.compiled[arg]
	if last.pattern == nil || r.args[arg].Len > 1 && last.text != string(r.bytes(arg)) {
		last.text = string(r.bytes(arg))
		last.pattern, last.err = compile(last.text)
	}
	return last.pattern.(P), last.err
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
