package expr

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var charsetFunctions = catalog{
	"encode":    {2, 2, false, withPattern(binaryType, findCharset, encodeText, stringType)},
	"to_binary": function{2, 2, false, toBinary}.optional(bytesOf(stringType, "hex")),
	"decode": {2, many, false, func(args []*node) (*node, error) {
		if len(args) == 2 {
			return withPattern(stringType, findCharset, decodeText, binaryType, stringType)(args)
		}
		return decodeCases(args)
	}},
}

// charset differs between reading and writing in the mark of byte order.
type charset struct{ read, written encoding.Encoding }

func findCharset(name string) (charset, error) {
	both := func(e encoding.Encoding) (charset, error) { return charset{e, e}, nil }
	switch strings.ToUpper(name) {
	case "UTF-8":
		return both(unicode.UTF8)
	case "US-ASCII":
		ascii, err := ianaindex.IANA.Encoding(name)
		return charset{ascii, ascii}, err
	case "ISO-8859-1":
		return both(charmap.ISO8859_1)
	case "UTF-16":
		return both(unicode.UTF16(unicode.BigEndian, unicode.UseBOM))
	case "UTF-16BE":
		return both(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM))
	case "UTF-16LE":
		return both(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM))
	case "UTF-32":
		return charset{utf32.UTF32(utf32.BigEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}, nil
	}
	return charset{}, fmt.Errorf("the charset %s is not US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32", quote(name))
}

func encodeText(r *row, c charset) error {
	if len(r.bytes(0)) == 0 {
		return r.putBytes(nil)
	}
	data, err := c.written.NewEncoder().Bytes(r.bytes(0))
	if err != nil {
		return fmt.Errorf("the string %s cannot be written in %s", quote(r.bytes(0)), r.bytes(1))
	}
	return r.putBytes(data)
}

func decodeText(r *row, c charset) error {
	text, err := c.read.NewDecoder().Bytes(r.bytes(0))
	// Decoders replace what is malformed, so a replacement character must have been in the input.
	if err == nil && bytes.ContainsRune(text, utf8.RuneError) {
		if again, _ := c.written.NewEncoder().Bytes(text); !bytes.Equal(again, r.bytes(0)) {
			err = errCast
		}
	}
	if err != nil {
		return fmt.Errorf("the bytes %s are not %s", quote(r.bytes(0)), r.bytes(1))
	}
	return r.putBytes(text)
}

func toBinary(args []*node) (*node, error) {
	format, err := literalText(args[1], "format")
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(format) {
	case "utf-8", "utf8":
		return simple(binaryType, func(r *row) error { return r.putBytes(r.bytes(0)) }, stringType).build(args[:1])
	case "base64":
		return simple(binaryType, checked(base64Syntax, "base64", fromBase64), stringType).build(args[:1])
	case "hex":
		return simple(binaryType, checked(hexSyntax, "hexadecimal", fromHex), stringType).build(args[:1])
	}
	return nil, fmt.Errorf("the format %s is not hex, base64 or utf-8", quote(format))
}

var (
	base64Syntax = regexp.MustCompile(`^[A-Za-z0-9+/=\s]*$`)
	hexSyntax    = regexp.MustCompile(`^[[:xdigit:]]*$`)
)

func checked(syntax *regexp.Regexp, name string, fn rowFunc) rowFunc {
	return func(r *row) error {
		if !syntax.Match(r.bytes(0)) {
			return fmt.Errorf("the string %s is not %s", quote(r.bytes(0)), name)
		}
		return fn(r)
	}
}

// decodeCases is Oracle's form: a value, pairs of a match and a result, and perhaps a default.
func decodeCases(args []*node) (*node, error) {
	subject, rest := args[0], args[1:]
	var branches []*node
	for ; len(rest) > 1; rest = rest[2:] {
		same, err := nullSafeEqual([]*node{subject, rest[0]})
		if err != nil {
			return nil, err
		}
		branches = append(branches, same, rest[1])
	}
	return caseWhen(append(branches, append(rest, nullOf(stringType))[0]))
}
