package xlsx

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// appendText appends the text of the element that has just started, up to its end. Of rich
// text it takes only the runs, and not their formats or the phonetic guides.
func (r *xmlReader) appendText(dst []byte, element string) ([]byte, error) {
	start := len(dst)
	rich := element == "si" || element == "is"
	wanted, guide := !rich, false
	for r.inside() {
		switch {
		case r.ends(element):
			if !utf8.Valid(dst[start:]) {
				return dst, damagedPart(r.part, errors.New("a text is not valid UTF-8"))
			}
			return dst[:start+len(unescapeText(dst[start:]))], nil
		case r.kind == startTag:
			wanted, guide = r.starts("t") || !rich, guide || r.starts("rPh")
		case r.kind == endTag:
			wanted, guide = !rich, guide && !r.ends("rPh")
		case !wanted || guide:
		case r.kind == literalText:
			dst = append(dst, r.body...)
		case r.kind == escapedText:
			var ok bool
			if dst, ok = appendCharacters(dst, r.body); !ok {
				return dst, damagedPart(r.part, errors.New("a text has an unknown entity"))
			}
		}
		if len(dst)-start > maxTokenBytes {
			return dst, damagedPart(r.part, errTokenTooLong)
		}
	}
	return dst, r.err
}

var entities = map[string]byte{"amp": '&', "lt": '<', "gt": '>', "quot": '"', "apos": '\''}

// appendCharacters appends XML text with its references resolved, and its line ends as LF.
func appendCharacters(dst, text []byte) (_ []byte, ok bool) {
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	for {
		i := bytes.IndexByte(text, '&')
		if i < 0 {
			return append(dst, text...), true
		}
		name, rest, found := bytes.Cut(text[i+1:], []byte(";"))
		dst, text = append(dst, text[:i]...), rest
		if c := entities[string(name)]; found && c != 0 {
			dst = append(dst, c)
			continue
		}
		digits, numeric := bytes.CutPrefix(name, []byte("#"))
		base := 10
		if hex, isHex := bytes.CutPrefix(digits, []byte("x")); isHex {
			digits, base = hex, 16
		}
		n, err := strconv.ParseUint(string(digits), base, 21)
		if !found || !numeric || err != nil || !utf8.ValidRune(rune(n)) {
			return dst, false
		}
		dst = utf8.AppendRune(dst, rune(n))
	}
}

// unescapeText decodes, in place, the _x000D_ by which workbooks carry what XML cannot.
func unescapeText(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	const length = len("_x0000_")
	unit := func(at int) (rune, bool) {
		if len(text)-at < length || text[at] != '_' || text[at+1] != 'x' || text[at+length-1] != '_' {
			return 0, false
		}
		n, err := strconv.ParseUint(string(text[at+2:at+length-1]), 16, 16)
		return rune(n), err == nil
	}
	out := text[:0]
	for i := 0; i < len(text); {
		r, ok := unit(i)
		size := length
		if ok && utf16.IsSurrogate(r) {
			low, _ := unit(i + length)
			r, size = utf16.DecodeRune(r, low), 2*length
			ok = r != utf8.RuneError
		}
		if ok {
			out, i = utf8.AppendRune(out, r), i+size
		} else {
			out, i = append(out, text[i]), i+1
		}
	}
	return out
}
