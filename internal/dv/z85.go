package dv

import (
	"encoding/binary"
	"math"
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
		var n uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			if digit < 0 {
				return nil, invalid("%q is not a Z85 character", text[i])
			}
			n = n*85 + uint64(digit)
		}
		if n > math.MaxUint32 {
			return nil, invalid("the Z85 group %q exceeds four bytes", text[:5])
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data, nil
}
