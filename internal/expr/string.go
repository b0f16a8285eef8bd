package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	space = bytesOf(stringType, " ")

	length    = stringOrBinary(simple(intType, characterCount, stringType), simple(intType, byteCount(1), binaryType))
	upper     = simple(stringType, changeCase(cases.Upper, appendUpper), stringType)
	lower     = simple(stringType, changeCase(cases.Lower, appendLower), stringType)
	character = simple(stringType, chr, longType)
	locate    = seeingNulls(intType, locateText, stringType, stringType, intType).optional(intOf(intType, 1))
	substring = stringOrBinary(
		simple(stringType, func(r *row) error { return r.putPart(r.int(1), r.int(2)) }, stringType, intType, intType),
		simple(binaryType, func(r *row) error { return r.putPart(r.int(1), r.int(2)) }, binaryType, intType, intType),
	).optional(intOf(intType, math.MaxInt32))
)

var stringFunctions = catalog{
	"length": length, "len": length, "char_length": length, "character_length": length,
	"octet_length": stringOrBinary(simple(intType, byteCount(1), stringType), simple(intType, byteCount(1), binaryType)),
	"bit_length":   stringOrBinary(simple(intType, byteCount(8), stringType), simple(intType, byteCount(8), binaryType)),
	"upper":        upper, "ucase": upper, "lower": lower, "lcase": lower,
	"initcap": simple(stringType, initcap, stringType),
	"trim":    trim(bytes.TrimFunc), "ltrim": trim(bytes.TrimLeftFunc), "rtrim": trim(bytes.TrimRightFunc),
	"btrim": {1, 2, false, func(args []*node) (*node, error) {
		slices.Reverse(args)
		return trim(bytes.TrimFunc).build(args)
	}},
	"substring": substring, "substr": substring,
	"left": stringOrBinary(simple(stringType, leftPart, stringType, intType), simple(binaryType, leftPart, binaryType, intType)),
	"right": simple(stringType, func(r *row) error {
		return r.putPart(-r.int(1), r.int(1))
	}, stringType, intType),
	"concat": {0, many, false, concat}, "||": {2, 2, false, concat},
	"concat_ws": {1, many, false, concatWith},
	"replace":   simple(stringType, replace, stringType, stringType, stringType).optional(bytesOf(stringType, "")),
	"translate": {3, 3, false, withPattern(stringType, firstPositions, translate, stringType)},
	"reverse":   {1, 1, false, reverseAny},
	"repeat":    simple(stringType, repeat, stringType, intType),
	"lpad":      {2, 3, false, padded(true)},
	"rpad":      {2, 3, false, padded(false)},
	"locate":    locate, "position": locate, "charindex": locate,
	"instr": {2, 2, false, func(args []*node) (*node, error) { return locate.build([]*node{args[1], args[0]}) }},

	"contains": search(bytes.Contains), "endswith": search(bytes.HasSuffix),
	"startswith": {2, 2, false, func(args []*node) (*node, error) {
		n, err := search(bytes.HasPrefix).build(args)
		if err == nil && !n.constant && args[0].typ.Kind == schema.String && args[1].value != nil && !args[1].isNull() {
			n.judge = func(s *statistics) outcomes { return s.startsWith(args[0], args[1].value) }
		}
		return n, err
	}},
	"ascii": simple(intType, ascii, stringType), "chr": character, "char": character,
	"split_part":      simple(stringType, splitPart, stringType, stringType, intType),
	"substring_index": simple(stringType, substringIndex, stringType, stringType, intType),
}

var errValueSize = fmt.Errorf("the result is longer than %d MiB", maxValueSize>>20)

// stringOrBinary chooses by the type of the first argument.
func stringOrBinary(forString, forBinary function) function {
	return function{forString.least, forString.most, false, func(args []*node) (*node, error) {
		if args[0].typ.Kind == schema.Binary {
			return forBinary.build(args)
		}
		return forString.build(args)
	}}
}

func characterCount(r *row) error { return r.putInt(int64(utf8.RuneCount(r.bytes(0)))) }

func byteCount(factor int64) rowFunc {
	return func(r *row) error { return r.putInt(factor * int64(len(r.bytes(0)))) }
}

func search(found func(text, part []byte) bool) function {
	fn := func(r *row) error { return r.putBool(found(r.bytes(0), r.bytes(1))) }
	return stringOrBinary(simple(booleanType, fn, stringType, stringType), simple(booleanType, fn, binaryType, binaryType))
}

func appendUpper(dst, text []byte) []byte { return appendShifted(dst, text, 'a') }
func appendLower(dst, text []byte) []byte { return appendShifted(dst, text, 'A') }

// appendShifted changes the case of the ASCII alphabet that starts at first.
func appendShifted(dst, text []byte, first byte) []byte {
	for _, c := range text {
		if c-first < 26 {
			c ^= 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// changeCase uses Unicode's full mappings, in which ß becomes SS.
func changeCase(newCaser func(language.Tag, ...cases.Option) cases.Caser, ascii func(dst, text []byte) []byte) rowFunc {
	return func(r *row) error {
		text := r.bytes(0)
		if utf8.RuneCount(text) == len(text) {
			return r.putBuilt(ascii(r.buf[:0], text))
		}
		if r.state == nil {
			r.state = newCaser(language.Und)
		}
		return r.putBytes(r.state.(cases.Caser).Bytes(text))
	}
}

// initcap starts a word only after a space.
func initcap(r *row) error {
	if r.state == nil {
		r.state = [2]cases.Caser{cases.Lower(language.Und), cases.Title(language.Und)}
	}
	casers, out := r.state.([2]cases.Caser), r.buf[:0]
	for word := range bytes.SplitAfterSeq(r.bytes(0), []byte(" ")) {
		if utf8.RuneCount(word) == len(word) {
			out = appendLower(appendUpper(out, word[:advance(word, 1)]), word[advance(word, 1):])
			continue
		}
		initial := word[:advance(word, 1)]
		rest := casers[0].Bytes(word)[len(casers[0].Bytes(initial)):]
		out = append(append(out, casers[1].Bytes(initial)...), rest...)
	}
	return r.putBuilt(out)
}

// trim takes the text last, after the characters to remove if they are not spaces.
func trim(cut func([]byte, func(rune) bool) []byte) function {
	build := withPattern(stringType, characterSet, func(r *row, isRemoved func(rune) bool) error {
		return r.putBytes(cut(r.bytes(0), isRemoved))
	}, stringType)
	return function{1, 2, false, func(args []*node) (*node, error) {
		slices.Reverse(args)
		return build(append(args, space)[:2])
	}}
}

func characterSet(text string) (has func(rune) bool, _ error) {
	sorted := slices.Sorted(slices.Values([]rune(text)))
	return func(c rune) bool { _, found := slices.BinarySearch(sorted, c); return found }, nil
}

// advance returns the offset that lies n characters into text, or its length.
func advance(text []byte, n int64) int {
	at := 0
	for ; n > 0 && at < len(text); n-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

// putPart appends count characters, or bytes, of the first argument. Positions
// count from 1, or from the end if negative.
func (r *row) putPart(position, count int64) error {
	text, start := r.bytes(0), max(position-1, 0)
	if position < 0 {
		start = r.count(text) + position
	}
	return r.putBytes(r.first(text[len(r.first(text, start)):], count+min(start, 0)))
}

func leftPart(r *row) error { return r.putPart(1, r.int(1)) }

func concat(args []*node) (*node, error) {
	if len(args) == 0 {
		return bytesOf(stringType, ""), nil
	}
	if args[0].typ.Kind == schema.Array {
		return concatLists(args)
	}
	t := binaryType
	if slices.ContainsFunc(args, func(arg *node) bool { return arg.typ.Kind != schema.Binary }) {
		t = stringType
	}
	return simple(t, func(r *row) error {
		out := r.buf[:0]
		for arg := range r.args {
			if out = append(out, r.bytes(arg)...); len(out) > maxColumnSize {
				return errColumnSize
			}
		}
		return r.putBuilt(out)
	}, t).build(args)
}

// concatWith joins strings, and arrays of them, leaving out nulls.
func concatWith(args []*node) (*node, error) {
	for i, arg := range args {
		t := stringType
		if i > 0 && arg.typ.Kind == schema.Array {
			t = schema.ArrayOf(stringType, true)
		}
		if err := coerceEach(args[i:i+1], t); err != nil {
			return nil, err
		}
	}
	return apply(node{typ: stringType, args: args}, eachRow(stringType, func(r *row) error {
		if r.isNull(0) {
			return r.putNull()
		}
		out, separator := r.buf[:0], r.bytes(0)[:0]
		for arg := 1; arg < len(r.args); arg++ {
			c, from := r.at(arg)
			to := from + 1
			if c.Type.Kind == schema.Array {
				from, to = c.Span(from)
				c = c.Children[0]
			}
			for i := from; i < to && len(out) <= maxColumnSize; i++ {
				if !c.IsNull(i) {
					out, separator = append(append(out, separator...), c.BytesAt(i)...), r.bytes(0)
				}
			}
		}
		return r.putBuilt(out)
	})), nil
}

func replace(r *row) error {
	text, old, with := r.bytes(0), r.bytes(1), r.bytes(2)
	if len(old) == 0 {
		return r.putBytes(text)
	}
	if growth := len(with) - len(old); growth > 0 && bytes.Count(text, old)*growth > maxValueSize {
		return errValueSize
	}
	out := r.buf[:0]
	for {
		before, after, found := bytes.Cut(text, old)
		if out = append(out, before...); !found {
			return r.putBuilt(out)
		}
		out, text = append(out, with...), after
	}
}

// firstPositions says where each character first occurs in text.
func firstPositions(text string) (map[rune]int, error) {
	positions := map[rune]int{}
	for i, c := range slices.Backward([]rune(text)) {
		positions[c] = i
	}
	return positions, nil
}

func translate(r *row, from map[rune]int) error {
	to, _ := compileArg(r, 2, func(text string) ([]string, error) { return strings.Split(text, ""), nil })
	out := r.buf[:0]
	for _, c := range string(r.bytes(0)) {
		if at, found := from[c]; !found {
			out = utf8.AppendRune(out, c)
		} else if at < len(to) && to[at] != "\x00" { // Spark's mark for a character to drop
			out = append(out, to[at]...)
		}
	}
	return r.putBuilt(out)
}

func reverseAny(args []*node) (*node, error) {
	if args[0].typ.Kind == schema.Array {
		return reverseArray(args)
	}
	return simple(stringType, reverse, stringType).build(args)
}

func reverse(r *row) error {
	out := r.buf[:0]
	for text := r.bytes(0); len(text) > 0; {
		_, size := utf8.DecodeLastRune(text)
		out, text = append(out, text[len(text)-size:]...), text[:len(text)-size]
	}
	return r.putBuilt(out)
}

func appendRepeated(dst, text []byte, count int64) ([]byte, error) {
	if int64(len(text))*count > maxValueSize {
		return dst, errValueSize
	}
	for ; count > 0 && len(text) > 0; count-- {
		dst = append(dst, text...)
	}
	return dst, nil
}

func repeat(r *row) error {
	out, err := appendRepeated(r.buf[:0], r.bytes(0), r.int(1))
	if err != nil {
		return err
	}
	return r.putBuilt(out)
}

// padded fills a string with spaces, and a binary value with zeros, unless it is given a filler.
func padded(left bool) builder {
	return func(args []*node) (*node, error) {
		t, filler := stringType, space
		if args[0].typ.Kind == schema.Binary && (len(args) == 2 || args[2].typ.Kind == schema.Binary) {
			t, filler = binaryType, bytesOf(binaryType, "\x00")
		}
		return simple(t, pad(left), t, intType, t).optional(filler).build(args)
	}
}

// count is the length of text in the units of the result: characters or bytes.
func (r *row) count(text []byte) int64 {
	if r.out.Type.Kind == schema.Binary {
		return int64(len(text))
	}
	return int64(utf8.RuneCount(text))
}

// first returns the first n characters of text, or bytes if the result is binary.
func (r *row) first(text []byte, n int64) []byte {
	if r.out.Type.Kind == schema.Binary {
		return text[:min(max(n, 0), int64(len(text)))]
	}
	return text[:advance(text, n)]
}

func pad(left bool) rowFunc {
	return func(r *row) error {
		text, filler := r.bytes(0), r.bytes(2)
		if r.int(1) < 0 && r.out.Type.Kind == schema.Binary {
			return errors.New("the length of a binary value cannot be negative")
		}
		lacking, each := r.int(1)-r.count(text), r.count(filler)
		if lacking <= 0 || each == 0 {
			return r.putBytes(r.first(text, r.int(1)))
		}
		before, after := text, text[:0]
		if left {
			before, after = after, before
		}
		out, err := appendRepeated(append(r.buf[:0], before...), filler, lacking/each)
		if err != nil {
			return err
		}
		return r.putBuilt(append(append(out, r.first(filler, lacking%each)...), after...))
	}
}

// locateText gives 0 for a null start, even beside another null.
func locateText(r *row) error {
	if !r.isNull(2) && (r.isNull(0) || r.isNull(1)) {
		return r.putNull()
	}
	part, text, start := r.bytes(0), r.bytes(1), r.int(2)
	from := advance(text, start-1)
	at := bytes.Index(text[from:], part)
	switch {
	case r.isNull(2) || start < 1 || at < 0:
		return r.putInt(0)
	case len(part) == 0:
		return r.putInt(1)
	}
	return r.putInt(int64(utf8.RuneCount(text[:from+at])) + 1)
}

func ascii(r *row) error {
	c, size := utf8.DecodeRune(r.bytes(0))
	return r.putInt(int64(c) * int64(min(size, 1)))
}

func chr(r *row) error {
	if r.int(0) < 0 {
		return r.putBytes(nil)
	}
	return r.putBuilt(utf8.AppendRune(r.buf[:0], rune(r.int(0)&0xFF)))
}

func splitPart(r *row) error {
	text, separator, number := r.bytes(0), r.bytes(1), r.int(2)
	parts := int64(1)
	if len(separator) > 0 {
		parts += int64(bytes.Count(text, separator))
	}
	switch {
	case number == 0:
		return errors.New("parts are numbered from 1, not 0")
	case number > parts || -number > parts:
		return r.putBytes(nil)
	case parts == 1:
		return r.putBytes(text)
	case number < 0:
		number += parts + 1
	}
	var part []byte
	for range number {
		part, text, _ = bytes.Cut(text, separator)
	}
	return r.putBytes(part)
}

func substringIndex(r *row) error {
	text, separator, count := r.bytes(0), r.bytes(1), r.int(2)
	if count == 0 || len(separator) == 0 {
		return r.putBytes(nil)
	}
	if count == math.MinInt32 {
		return overflow(intType) // Spark negates it
	}
	if count > 0 {
		at := -1
		for range count {
			next := bytes.Index(text[at+1:], separator)
			if next < 0 {
				return r.putBytes(text)
			}
			at += 1 + next
		}
		return r.putBytes(text[:at])
	}
	end := len(text) + 1 // of the separator last found
	for range -count {
		at := bytes.LastIndex(text[:end-1], separator)
		if at < 0 {
			return r.putBytes(text)
		}
		end = at + len(separator)
	}
	return r.putBytes(text[end:])
}
