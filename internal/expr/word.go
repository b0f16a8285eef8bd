package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/deltafs/deltafs/txlog/schema"
)

var wordFunctions = catalog{
	"space":       {1, 1, false, func(args []*node) (*node, error) { return stringFunctions["repeat"].build([]*node{space, args[0]}) }},
	"overlay":     stringOrBinary(overlay(stringType), overlay(binaryType)),
	"elt":         {2, many, false, pickArgument},
	"find_in_set": simple(intType, findInSet, stringType, stringType),
	"levenshtein": seeingNulls(intType, levenshtein, stringType, stringType, intType).optional(intOf(intType, math.MaxInt32)),
	"soundex":     simple(stringType, soundex, stringType),
	"luhn_check":  simple(booleanType, luhnCheck, stringType),
	"mask": function{5, 5, false, maskText}.
		optional(bytesOf(stringType, "X"), bytesOf(stringType, "x"), bytesOf(stringType, "n"), nullOf(stringType)),
	"sentences": function{3, 3, false, sentences}.optional(bytesOf(stringType, ""), bytesOf(stringType, "")),
}

func (r *row) putString(v string) error { r.out.AppendString(v); return nil }

// overlay replaces as much as it puts in, unless it is given a length.
func overlay(t schema.Type) function {
	return simple(t, func(r *row) error {
		text, length := r.bytes(0), r.int(3)
		if length < 0 {
			length = r.count(r.bytes(1))
		}
		resume := r.int(2) + length - 1
		if resume >= math.MaxInt32 || r.int(2) == math.MinInt32 {
			return overflow(intType) // Spark's positions wrap
		}
		if resume < -1 { // a negative position counts from the end
			resume += r.count(text) + 1
		}
		return r.putBytes(slices.Concat(r.first(text, r.int(2)-1), r.bytes(1), text[len(r.first(text, resume)):]))
	}, t, t, intType, intType).optional(intOf(intType, -1))
}

// pickArgument evaluates only the argument that the first one numbers.
func pickArgument(args []*node) (*node, error) {
	t := binaryType
	if slices.ContainsFunc(args[1:], func(arg *node) bool { return arg.typ.Kind != schema.Binary }) {
		t = stringType
	}
	if err := coerceEach(args, intType, t); err != nil {
		return nil, err
	}
	var branches []*node
	for i, choice := range args[1:] {
		isChosen := rowwise(booleanType, func(r *row) error { return r.putBool(r.int(0) == int64(i+1)) }, args[0])
		branches = append(branches, isChosen, choice)
	}
	return caseWhen(append(branches, rowwise(t, func(r *row) error {
		return fmt.Errorf("the index %d is outside a list of %d values", r.int(0), len(args)-1)
	}, args[0])))
}

func findInSet(r *row) error {
	return r.putInt(int64(slices.Index(strings.Split(string(r.bytes(1)), ","), string(r.bytes(0))) + 1))
}

// levenshtein gives -1 for a distance beyond its third argument.
func levenshtein(r *row) error {
	const maxPairs = 1 << 30
	if r.isNull(0) || r.isNull(1) {
		return r.putNull()
	} else if r.isNull(2) {
		return fmt.Errorf("a null limit is at times 0 in Spark, and at times gives null: %w", errors.ErrUnsupported)
	}
	a, b := bytes.Runes(r.bytes(0)), bytes.Runes(r.bytes(1))
	if len(a)*len(b) > maxPairs {
		return errors.New("the strings are too long to compare")
	}
	distances := sequence(len(b) + 1)
	for _, c := range a {
		diagonal := distances[0]
		distances[0]++
		for j, d := range b {
			diagonal, distances[j+1] = distances[j+1], min(distances[j]+1, distances[j+1]+1, diagonal+int32(toInt(c != d)))
		}
	}
	if distance := int64(distances[len(b)]); distance <= r.int(2) {
		return r.putInt(distance)
	}
	return r.putInt(-1)
}

// soundex leaves alone a text that does not start with an ASCII letter.
func soundex(r *row) error {
	const codes = "0123012-02245501262301-202" // from A to Z; H and W do not part equal codes
	text := appendUpper(nil, r.bytes(0))
	if len(text) == 0 || text[0]-'A' >= 26 {
		return r.putBytes(r.bytes(0))
	}
	out, last := append(r.buf[:0], text[0]), codes[text[0]-'A']
	for _, c := range text[1:] {
		code := byte('0')
		if c-'A' < 26 {
			code = codes[c-'A']
		}
		if code > '0' && code != last {
			out = append(out, code)
		}
		if code != '-' {
			last = code
		}
	}
	return r.putBuilt(append(out, "000"...)[:4])
}

func luhnCheck(r *row) error {
	digits, sum := r.bytes(0), 0
	for i, c := range digits {
		n := int(c-'0') << ((len(digits) - 1 - i) % 2)
		sum += n/10 + n%10
	}
	return r.putBool(len(digits) > 0 && digitsLength(digits) == len(digits) && sum%10 == 0)
}

// maskText takes replacements for upper case, lower case, digits and the rest. A null keeps them.
func maskText(args []*node) (*node, error) {
	if err := coerceEach(args, stringType); err != nil {
		return nil, err
	}
	for _, arg := range args[1:] {
		if text, _ := literalText(arg, ""); !arg.isNull() && utf8.RuneCountInString(text) != 1 {
			return nil, errors.New("a replacement must be one constant character, or null")
		}
	}
	return nullAware(stringType, func(r *row) error {
		if r.isNull(0) {
			return r.putNull()
		}
		out := r.buf[:0]
		for _, c := range string(r.bytes(0)) {
			isSplit := c > 0xFFFF // Spark sees two halves, which are no letters
			arg := 1 + slices.Index([]bool{!isSplit && unicode.IsUpper(c), !isSplit && unicode.IsLower(c), !isSplit && unicode.IsDigit(c), true}, true)
			if r.isNull(arg) {
				out = utf8.AppendRune(out, c)
			} else {
				out = append(out, bytes.Repeat(r.bytes(arg), 1+toInt(isSplit))...)
			}
		}
		return r.putBuilt(out)
	}, args...), nil
}

// These follow the rules of Java's BreakIterator for the scripts that put spaces between words.
const (
	letterRun    = `\pL+(?:[\p{Pd}\p{Pc}"'.]\pL+)*`
	numberRun    = `\pN+(?:["',.]\pN+)*`
	closing      = `\p{Pe}\p{Pf}"'`
	sentenceGap  = `\t\n\f\r\p{Zs}`
	otherLetters = `[^\P{L}\p{Latin}\p{Greek}\p{Cyrillic}]|[\pM\p{Cf}\x{0964}\x{0965}\x{2027}-\x{2029}\x{3002}\x{FF00}-\x{FFEF}]`
)

var (
	wordPattern = lazyRegexp(`(?:` + letterRun + `|[\p{Sc}#.]?` + numberRun + `)(?:` + letterRun + `|` + numberRun + `)*`)
	// A sentence ends where one of the groups does.
	sentenceEnd = lazyRegexp(`([!?][!?.` + closing + `]*[` + sentenceGap + `]*)` +
		`|(\.[.` + closing + `]*[` + sentenceGap + `]+)[\p{Lu}\p{Lt}\p{Lm}\p{Lo}]` +
		`|(\.[.` + closing + `]*[` + sentenceGap + `]*)(?:[^\pL\pN!?.,` + sentenceGap + closing + `]|["'])+\pL`)
	unbreakable = lazyRegexp(otherLetters)
)

// sentences gives the words of each sentence. The language makes no difference to the scripts that it takes.
func sentences(args []*node) (*node, error) {
	if err := coerceEach(args, stringType); err != nil {
		return nil, err
	}
	return rowwise(schema.ArrayOf(schema.ArrayOf(stringType, false), false), func(r *row) error {
		if found := unbreakable().Find(r.bytes(0)); found != nil {
			return fmt.Errorf("sentences cannot tell where words end around %q", found)
		}
		for text := r.bytes(0); len(text) > 0; {
			end := len(text)
			if m := sentenceEnd().FindSubmatchIndex(text); m != nil {
				end = max(m[3], m[5], m[7])
			}
			appendWords(r, text[:end])
			text = text[end:]
		}
		return r.putNested(nil)
	}, args[0]), nil
}

// appendWords keeps a sign such as % after a number, and drops an amount that starts with one such as $.
func appendWords(r *row, sentence []byte) {
	words := r.out.Children[0]
	for _, m := range wordPattern().FindAllIndex(sentence, -1) {
		first, _ := utf8.DecodeRune(sentence[m[0]:])
		last, _ := utf8.DecodeLastRune(sentence[:m[1]])
		if next, size := utf8.DecodeRune(sentence[m[1]:]); unicode.IsNumber(last) && strings.ContainsRune("%&¢‰‱", next) {
			m[1] += size
		}
		if unicode.IsLetter(first) || unicode.IsDigit(first) {
			words.Children[0].AppendBytes(sentence[m[0]:m[1]])
		}
	}
	words.AppendNested()
}
