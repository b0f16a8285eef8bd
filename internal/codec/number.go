package codec

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// fullWidthLead is the first byte of every full-width digit and sign.
const fullWidthLead = 0xef

// RespellNumber reads text as people write a number whose decimal mark is '.'
// or ',', and appends it in plain notation, such as -1234.5e3. It takes
// thousands separators, full-width digits, the typographic minus, a trailing
// minus and an accountant's brackets.
func RespellNumber(dst, text []byte, mark byte) (plain []byte, ok bool) {
	if bytes.IndexByte(text, fullWidthLead) >= 0 {
		text = width.Fold.Bytes(text)
	}
	text, negative := cutSign(text)
	if negative {
		dst = append(dst, '-')
	}
	var exponent []byte
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		text, exponent = text[:i], text[i:]
		if !isExponent(exponent[1:]) {
			return dst, false
		}
	}
	whole, fraction, _ := bytes.Cut(text, []byte{mark})
	if len(whole)+len(fraction) == 0 || countDigits(fraction) < len(fraction) {
		return dst, false
	}
	if countDigits(whole) == len(whole) {
		dst = append(dst, whole...)
	} else if dst, ok = appendUngrouped(dst, whole); !ok || exponent != nil {
		return dst, false
	}
	if len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return append(dst, exponent...), true
}

// RoughNumber reads a number with a decimal point, or else with a decimal comma. It does not
// notice that 1,234 has two readings.
func RoughNumber(text []byte) (float64, bool) {
	var buffer [32]byte
	plain, ok := RespellNumber(buffer[:0], text, '.')
	if !ok {
		plain, ok = RespellNumber(buffer[:0], text, ',')
	}
	if !ok {
		return 0, false
	}
	v, err := strconv.ParseFloat(string(plain), 64)
	return v, err == nil
}

func cutSign(text []byte) (rest []byte, negative bool) {
	const minusSign = "\u2212"
	if len(text) < 2 {
		return text, false
	}
	switch first, last := text[0], text[len(text)-1]; {
	case first == '-' || first == '+':
		return text[1:], first == '-'
	case first == '(' && last == ')':
		return text[1 : len(text)-1], true
	case last == '-':
		return text[:len(text)-1], true
	}
	return bytes.CutPrefix(text, []byte(minusSign))
}

func isExponent(text []byte) bool {
	const maxExponentDigits = 6
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	return len(text) > 0 && len(text) <= maxExponentDigits && countDigits(text) == len(text)
}

// appendUngrouped appends the digits of 1,234,567 or of India's 12,34,567.
func appendUngrouped(dst, text []byte) ([]byte, bool) {
	lead := countDigits(text)
	if lead == 0 || lead > 3 || text[0] == '0' {
		return dst, false
	}
	separator, size := utf8.DecodeRune(text[lead:])
	switch separator {
	case ',', '.', ' ', '\'', '\u2019', '\u00a0', '\u202f', '\u2009':
	default:
		return dst, false
	}
	spelling := text[lead : lead+size]
	inner := countDigits(text[lead+size:])
	if inner != 2 || separator != ',' || lead > 2 {
		inner = 3
	}
	for dst, text = append(dst, text[:lead]...), text[lead:]; len(text) > 0; {
		rest, found := bytes.CutPrefix(text, spelling)
		n, want := countDigits(rest), inner
		if n == len(rest) {
			want = 3
		}
		if !found || n != want {
			return dst, false
		}
		dst, text = append(dst, rest[:n]...), rest[n:]
	}
	return dst, true
}

// countDigits returns how many digits text starts with.
func countDigits(text []byte) int {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}
