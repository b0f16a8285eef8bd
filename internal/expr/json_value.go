package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonValue is parsed JSON. Its kind is the first character of its spelling, or 0 for a number.
type jsonValue struct {
	kind  byte
	text  string   // of a string or another plain value
	keys  []string // of an object
	items []*jsonValue
}

const jsonNumber = '0'

func (v *jsonValue) isInteger() bool {
	return v.kind == jsonNumber && !strings.ContainsAny(v.text, ".eEIN")
}

// jsonParser reads what Spark takes beyond the standard, and no JSON library
// does: single quotes and, by choice, control characters in strings or NaN.
type jsonParser struct {
	rest                 string
	controls, nonNumbers bool
}

var (
	errJSON       = errors.New("the string is not JSON")
	jsonPlain     = regexp.MustCompile(`^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)\b`)
	jsonNonNumber = regexp.MustCompile(`^(?:NaN|[+-]?Infinity|[+-]INF)\b`)
)

func (p *jsonParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), prefix)
	return found
}

// value reads one value and ignores what follows it. It fails with errJSON if the text is malformed.
func (p *jsonParser) value(depth int) (*jsonValue, error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	case p.skip("{"):
		return p.members('{', "}", depth)
	case p.skip("["):
		return p.members('[', "]", depth)
	case p.skip(`"`):
		return p.string('"')
	case p.skip(`'`):
		return p.string('\'')
	}
	text := jsonPlain.FindString(p.rest)
	if text == "" && p.nonNumbers {
		text = jsonNonNumber.FindString(p.rest)
	}
	if p.rest = p.rest[len(text):]; text == "" || strings.HasPrefix(p.rest, ".") {
		return nil, errJSON
	} else if text[0] >= 'a' {
		return &jsonValue{kind: text[0], text: text}, nil
	}
	if depth == 0 && p.rest != "" && p.rest[0] > ' ' { // only white space may follow a number that stands alone
		return nil, errJSON
	}
	return &jsonValue{kind: jsonNumber, text: text}, nil
}

// members returns those that it has read even if it fails.
func (p *jsonParser) members(kind byte, end string, depth int) (*jsonValue, error) {
	v := &jsonValue{kind: kind}
	for !p.skip(end) {
		if len(v.items) > 0 && !p.skip(",") {
			return v, errJSON
		}
		item, err := p.value(depth + 1)
		if err == nil && kind == '{' {
			if item.kind != '"' || !p.skip(":") {
				return v, errJSON
			}
			v.keys = append(v.keys, item.text)
			item, err = p.value(depth + 1)
		}
		if err != nil {
			return v, err
		}
		v.items = append(v.items, item)
	}
	return v, nil
}

func (p *jsonParser) string(delimiter byte) (*jsonValue, error) {
	standard := []byte{'"'}
	for i := 0; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == delimiter:
			text, err := jsontext.AppendUnquote(nil, append(standard, '"'))
			if p.rest = p.rest[i+1:]; err != nil {
				return nil, errJSON
			}
			return &jsonValue{kind: '"', text: string(text)}, nil
		case strings.HasPrefix(p.rest[i:], `\'`):
			standard, i = append(standard, '\''), i+1
		case c == '\\' && i+1 < len(p.rest):
			standard, i = append(standard, c, p.rest[i+1]), i+1
		case c == '"', c < ' ' && p.controls:
			standard = fmt.Appendf(standard, `\u%04x`, c)
		default:
			standard = append(standard, c)
		}
	}
	return nil, errJSON
}

// appendJSONString escapes as Jackson does, which splits characters beyond U+FFFF only when it writes bytes.
func appendJSONString(dst []byte, text string, splitPairs bool) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch at := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case at >= 0:
			dst = append(dst, '\\', `"\bfnrt`[at])
		case c < ' ', c > 0xFFFF && splitPairs:
			for _, unit := range utf16.AppendRune(nil, c) {
				dst = fmt.Appendf(dst, `\u%04X`, unit)
			}
		default:
			dst = append(dst, string(c)...)
		}
	}
	return append(dst, '"')
}

func appendJSONFloat(dst []byte, v float64, size int) []byte {
	text := appendJavaFloat(nil, v, size)
	if !isDigit(text[len(text)-1]) {
		return appendJSONString(dst, string(text), false)
	}
	return append(dst, text...)
}

// float reads a number. One that is too large is infinite.
func (v *jsonValue) float(size int) float64 { x, _ := strconv.ParseFloat(v.text, size); return x }

// append writes v without spaces, and its fractions as doubles.
func (v *jsonValue) append(dst []byte, splitPairs bool) []byte {
	switch {
	case v.kind == '"':
		return appendJSONString(dst, v.text, splitPairs)
	case v.kind == jsonNumber && !v.isInteger():
		return appendJSONFloat(dst, v.float(64), 64)
	case v.text == "-0":
		return append(dst, '0')
	case v.text != "":
		return append(dst, v.text...)
	}
	dst = append(dst, v.kind)
	for i, item := range v.items {
		if dst = append(dst, ","[:min(i, 1)]...); v.kind == '{' {
			dst = append(appendJSONString(dst, v.keys[i], splitPairs), ':')
		}
		dst = item.append(dst, splitPairs)
	}
	return append(dst, v.kind+2) // the closing bracket
}

// jsonStep is a key, an index or [*].
type jsonStep struct {
	key   string
	index int
}

const everyIndex = -1

var jsonStepSyntax = regexp.MustCompile(`^(?:\[(\*|\d{1,9})\]|\.\s*([^.\[]+)|\['\s*([^'?]+)'\])`)

// compileJSONPath returns nil for a path that selects nothing.
func compileJSONPath(text string) ([]jsonStep, error) {
	steps := []jsonStep{}
	rest, ok := strings.CutPrefix(text, "$")
	for ok && rest != "" {
		m := jsonStepSyntax.FindStringSubmatch(rest)
		if m == nil || m[2]+m[3] == "*" {
			return nil, nil
		}
		index, err := strconv.Atoi(m[1])
		if err != nil {
			index = everyIndex
		}
		steps, rest = append(steps, jsonStep{m[2] + m[3], index}), rest[len(m[0]):]
	}
	if !ok {
		return nil, nil
	}
	return steps, nil
}

// jsonStyle is how get_json_object writes what it selects.
type jsonStyle struct{ quoted, flat, splitPairs bool }

// selected returns the texts of what a path selects. Spark may write an empty array and yet find nothing.
func (v *jsonValue) selected(path []jsonStep, style jsonStyle) (texts []string, found bool) {
	isEvery := func(i int) bool { return i < len(path) && path[i] == jsonStep{index: everyIndex} }
	switch {
	case len(path) == 0 && v.kind == '"' && !style.quoted:
		return []string{v.text}, true
	case len(path) == 0 && v.kind == '[' && style.flat:
		texts, count := v.selectedInEach(nil, style)
		return texts, count > 0
	case len(path) == 0:
		return []string{string(v.append(nil, style.splitPairs))}, true
	case path[0].key != "":
		for i := 0; i < len(v.keys) && !found; i++ {
			if v.keys[i] == path[0].key && v.items[i].kind != 'n' {
				var more []string
				more, found = v.items[i].selected(path[1:], style)
				texts = slices.Concat(texts, more)
			}
		}
		return texts, found
	case v.kind != '[' || path[0].index >= len(v.items):
		return nil, false
	case !isEvery(0) && isEvery(1):
		return v.items[path[0].index].selected(path[1:], jsonStyle{quoted: true, splitPairs: style.splitPairs})
	case !isEvery(0):
		return v.items[path[0].index].selected(path[1:], style)
	}
	// Only the outermost [*] drops its brackets around a single value.
	unwraps := !isEvery(1) && (!style.quoted || style.flat)
	if style.quoted, style.splitPairs = true, style.splitPairs && !unwraps; isEvery(1) {
		path, style.flat = path[1:], true
	}
	texts, count := v.selectedInEach(path[1:], style)
	switch joined := strings.Join(texts, ","); {
	case unwraps && count == 0:
		return nil, false
	case unwraps && count == 1:
		return []string{joined}, true
	default:
		return []string{"[" + joined + "]"}, count > 0
	}
}

func (v *jsonValue) selectedInEach(path []jsonStep, style jsonStyle) (texts []string, count int) {
	for _, item := range v.items {
		more, found := item.selected(path, style)
		texts, count = append(texts, more...), count+toInt(found)
	}
	return texts, count
}
