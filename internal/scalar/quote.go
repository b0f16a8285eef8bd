package scalar

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"
)

// ErrNotUTF8 is the error for a string that a Unicode format cannot carry.
var ErrNotUTF8 = errors.New("a string is not valid UTF-8")

// AppendJSONString appends text in quotes, escaping only what JSON requires.
func AppendJSONString(dst, text []byte) ([]byte, error) {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) && plainInJSON(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
			continue
		}
		c := text[i]
		if c >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return dst, ErrNotUTF8
			}
			i += size
			continue
		}
		if i++; c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, text[start:i-1]...), i
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"'), nil
}

// plainInJSON reports whether eight bytes are all ASCII that needs no escape.
func plainInJSON(w uint64) bool {
	const ones = 0x0101010101010101
	return (w|(w-' '*ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&(0x80*ones) == 0
}

// AppendJSONFloat is AppendFloat with quotes around NaN and the infinities, which JSON lacks.
func AppendJSONFloat(dst []byte, v float64, bitSize int) []byte {
	if math.Abs(v) <= math.MaxFloat64 {
		return AppendFloat(dst, v, bitSize)
	}
	return append(AppendFloat(append(dst, '"'), v, bitSize), '"')
}
