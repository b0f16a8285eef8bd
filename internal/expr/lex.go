package expr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword or a bare name
	tokenName             // a name in backticks
	tokenString           // text holds the value, unescaped
	tokenNumber           // text holds the digits and any suffix
	tokenSymbol
)

type token struct {
	kind       tokenKind
	text       string
	start, end int // byte offsets in the source
}

// Longer symbols come before their prefixes.
var symbols = strings.Fields("<=> >>> -> <> <= >= != !< !> == || :: << >> = < > + - * / % & | ^ ~ ! ( ) [ ] , . :")

// syntaxError reports a fault at a byte offset of the source.
func syntaxError(source string, offset int, format string, args ...any) error {
	return fmt.Errorf("%s at character %d", fmt.Sprintf(format, args...), utf8.RuneCountInString(source[:offset])+1)
}

// tokenize splits source into tokens, of which the last is tokenEnd.
func tokenize(source string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		rest, ok := skipSpace(source[at:])
		if at = len(source) - len(rest); !ok {
			return nil, syntaxError(source, at, "unclosed comment")
		}
		if rest == "" {
			return append(tokens, token{kind: tokenEnd, start: at, end: at}), nil
		}
		kind, text, length := scanToken(rest)
		if length == 0 {
			if kind != tokenSymbol {
				return nil, syntaxError(source, at, "unclosed quote")
			}
			r, _ := utf8.DecodeRuneInString(rest)
			return nil, syntaxError(source, at, "unexpected %q", r)
		}
		tokens = append(tokens, token{kind, text, at, at + length})
		at += length
	}
}

// skipSpace drops white space and comments. It fails at an unclosed comment.
func skipSpace(s string) (string, bool) {
	for {
		s = strings.TrimLeftFunc(s, unicode.IsSpace)
		switch {
		case strings.HasPrefix(s, "--"):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*"):
			length := commentLength(s)
			if length == 0 {
				return s, false
			}
			s = s[length:]
		default:
			return s, true
		}
	}
}

// commentLength measures the comment that starts s, and those nested in it. It is 0 if that is unclosed.
func commentLength(s string) int {
	for i, open := 0, 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			i, open = i+1, open+1
		case "*/":
			if i, open = i+1, open-1; open == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// scanToken reads the token that starts s. Its length is 0 if there is none.
func scanToken(s string) (kind tokenKind, text string, length int) {
	switch c := s[0]; {
	case isQuote(c):
		text, length = scanString(s)
		return tokenString, text, length
	case (c == 'r' || c == 'R') && len(s) > 1 && isQuote(s[1]):
		if raw, _, closed := strings.Cut(s[2:], s[1:2]); closed {
			return tokenString, raw, len(raw) + 3
		}
		return tokenString, "", 0
	case c == '`':
		text, length = scanBackticks(s)
		return tokenName, text, length
	case isDigit(c), c == '.' && len(s) > 1 && isDigit(s[1]):
		length = numberLength(s)
		length += wordLength(s[length:])
		return tokenNumber, s[:length], length
	}
	if length = wordLength(s); length > 0 {
		return tokenWord, s[:length], length
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return tokenSymbol, symbol, len(symbol)
		}
	}
	return tokenSymbol, "", 0
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func wordLength(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	}))
}

func digitsLength[T string | []byte](s T) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

// numberLength measures digits with an optional fraction and exponent.
func numberLength(s string) int {
	n := digitsLength(s)
	if n < len(s) && s[n] == '.' {
		n += 1 + digitsLength(s[n+1:])
	}
	if n < len(s) && (s[n] == 'e' || s[n] == 'E') {
		exponent := n + 1
		if exponent < len(s) && (s[exponent] == '+' || s[exponent] == '-') {
			exponent++
		}
		if digits := digitsLength(s[exponent:]); digits > 0 {
			n = exponent + digits
		}
	}
	return n
}

func scanBackticks(s string) (string, int) {
	for i := 1; i < len(s); i++ {
		if s[i] != '`' {
			continue
		}
		if i+1 == len(s) || s[i+1] != '`' {
			return strings.ReplaceAll(s[1:i], "``", "`"), i + 1
		}
		i++
	}
	return "", 0
}

// scanString reads a quoted string, in which a doubled quote stands for one.
func scanString(s string) (string, int) {
	var value []byte
	for i := 1; i < len(s); {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			var n int
			value, n = appendEscape(value, s[i+1:])
			i += 1 + n
		case c != s[0]:
			value = append(value, c)
			i++
		case i+1 < len(s) && s[i+1] == c:
			value = append(value, c)
			i += 2
		default:
			return string(value), i + 1
		}
	}
	return "", 0
}

// appendEscape decodes what follows a backslash and returns its length.
func appendEscape(dst []byte, s string) ([]byte, int) {
	if r, ok := codePoint(s, "u", 4, 16); ok {
		if low, ok := codePoint(s[5:], `\u`, 4, 16); ok && utf16.IsSurrogate(r) {
			return utf8.AppendRune(dst, utf16.DecodeRune(r, low)), 11
		}
		return utf8.AppendRune(dst, r), 5
	}
	if r, ok := codePoint(s, "U", 8, 16); ok {
		return utf8.AppendRune(dst, r), 9
	}
	if r, ok := codePoint(s, "", 3, 8); ok && r < utf8.RuneSelf {
		return append(dst, byte(r)), 3
	}
	if i := strings.IndexByte("0bnrtZ", s[0]); i >= 0 {
		return append(dst, "\x00\b\n\r\t\x1a"[i]), 1
	}
	if s[0] == '%' || s[0] == '_' {
		dst = append(dst, '\\') // kept for LIKE
	}
	return append(dst, s[0]), 1
}

func codePoint(s, prefix string, digits, base int) (rune, bool) {
	s, ok := strings.CutPrefix(s, prefix)
	if !ok || len(s) < digits {
		return 0, false
	}
	n, err := strconv.ParseUint(s[:digits], base, 31)
	return rune(n), err == nil
}
