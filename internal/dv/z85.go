package dv

import (
	"encoding/binary"
	"strings"
)

// Z85 writes each four bytes as five digits of base 85, most significant first.
const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// encodeZ85 pads data with zeros to a multiple of four bytes.
func encodeZ85(data []byte) string {
	text := make([]byte, (len(data)+3)/4*5)
	for group := 0; group*4 < len(data); group++ {
		var word [4]byte
		copy(word[:], data[group*4:])
		n := binary.BigEndian.Uint32(word[:])
		for i := 4; i >= 0; i-- {
			text[group*5+i] = z85Digits[n%85]
			n /= 85
		}
	}
	return string(text)
}

func decodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, invalid("its Z85 text has %d characters, which is not a multiple of 5", len(text))
	}
	data := make([]byte, 0, len(text)/5*4)
	for ; text != ""; text = text[5:] {
		// No whole group starts with the greatest digit. The Rust encoder ends with
		// a group that has one for each byte that it lacks.
		digits := text[:5]
		if len(text) == 5 {
			digits = strings.TrimLeft(digits, "#")
		}
		var n uint64
		for i := range len(digits) {
			digit := strings.IndexByte(z85Digits, digits[i])
			if digit < 0 {
				return nil, invalid("%q is not a Z85 character", digits[i])
			}
			n = n*85 + uint64(digit)
		}
		size := len(digits) - 1
		if size < 1 || n>>(8*size) != 0 {
			return nil, invalid("%q is not a Z85 group", text[:5])
		}
		for ; size > 0; size-- {
			data = append(data, byte(n>>(8*(size-1))))
		}
	}
	return data, nil
}
