package input

import (
	"encoding/binary"
	"math/bits"

	"github.com/deltafs/deltafs/internal/scalar"
)

// The scanners here take only the spellings that programs write, as fast as
// they can. Whatever they decline goes to the converter, which takes the same
// text to the same value.

// maxPlainDigits is how many digits always fit an int64.
const maxPlainDigits = 18

var powersOfTen = [maxPlainDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// scanNumber reads -123.45 as its digits, 12345, and how many follow the point.
func scanNumber(text []byte) (digits int64, scale int, negative, ok bool) {
	if len(text) > 0 && text[0] == '-' {
		text, negative = text[1:], true
	}
	if n := len(text); n > 0 && n <= 9 && cap(text) >= 9 {
		digits, scale, ok = scanShort(text)
		if ok || n < 9 {
			return digits, scale, negative, ok
		}
		digits = 0
	}
	i := 0
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		digits = digits*10 + int64(text[i]-'0')
	}
	if i == len(text) {
		return digits, 0, negative, i > 0 && i <= maxPlainDigits
	}
	if i == 0 || text[i] != '.' || len(text) > maxPlainDigits+1 {
		return 0, 0, false, false
	}
	fraction := text[i+1:]
	for _, c := range fraction {
		if c-'0' > 9 {
			return 0, 0, false, false
		}
		digits = digits*10 + int64(c-'0')
	}
	return digits, len(fraction), negative, len(fraction) > 0
}

// scanShort is scanNumber for up to eight digits, taken as one word so that it does not branch
// on their count. It looks at nine bytes, whatever the length.
func scanShort(text []byte) (digits int64, scale int, ok bool) {
	const ones = 0x0101010101010101
	count, window := len(text), text[:9]
	word := binary.LittleEndian.Uint64(window) ^ '0'*ones
	point := bits.TrailingZeros64(nonDigits(word)) / 8
	if point < count {
		if count--; point == 0 || point == count || window[point] != '.' {
			return 0, 0, false
		}
		before := uint64(1)<<(8*point&63) - 1
		word, scale = word&before|(binary.LittleEndian.Uint64(window[1:])^'0'*ones)&^before, count-point
	}
	word <<= 8 * (8 - count) & 63
	ok = nonDigits(word) == 0
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64(uint32(word*10000 + word>>32)), scale, ok
}

// nonDigits sets the top bit of the first byte of values that is over 9, and perhaps of later ones.
func nonDigits(values uint64) uint64 {
	return (values | (values + 0x7676767676767676)) & 0x8080808080808080
}

// couldBeGrouped reports whether a scanned number, such as 1.234, might be thousands.
func couldBeGrouped(digits int64, scale int) bool { return scale == 3 && digits >= 1e3 && digits < 1e6 }

// scanBool reads true or false in any letter case. It does not branch on which,
// since a processor often cannot predict that.
func scanBool(text []byte) (value, ok bool) {
	const lower = 0x20202020
	if len(text) < 4 || len(text) > 5 {
		return false, false
	}
	long := uint32(len(text) & 1)
	const trueWord, falseWord = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24, 'f' | 'a'<<8 | 'l'<<16 | 's'<<24
	want := trueWord ^ (trueWord^falseWord)*long
	return long == 0, binary.LittleEndian.Uint32(text)|lower == want && text[len(text)-1]|0x20 == 'e'
}

// digitValues checks eight bytes against a pattern, in which 0 stands for any
// digit and marks has 0xff at every other place. It returns the digits' values.
func digitValues(text []byte, pattern, marks uint64) (values uint64, ok bool) {
	values = binary.LittleEndian.Uint64(text) ^ pattern
	return values, nonDigits(values)|values&marks == 0
}

// pairAt returns the two-digit number at byte i of digit values.
func pairAt(values uint64, i int) int { return int(values>>(8*i)&0xf*10 + values>>(8*i+8)&0xf) }

const isoDateLength = len("2006-01-02")

// scanDate reads the 2006-01-02 that text starts with.
func scanDate(text []byte) (days int64, ok bool) {
	if len(text) < isoDateLength {
		return 0, false
	}
	values, ok := digitValues(text, 0x2d30302d30303030, 0xff0000ff00000000)
	tens, units := text[8]-'0', text[9]-'0'
	if !ok || tens > 9 || units > 9 {
		return 0, false
	}
	return scalar.Days(pairAt(values, 0)*100+pairAt(values, 2), pairAt(values, 5), int(tens*10+units))
}

// scanTimestamp reads 2006-01-02T15:04:05, with a space for the T if need be,
// up to six more digits, and perhaps Z, +01 or +01:00.
func scanTimestamp(text []byte) (micros int64, zoned, ok bool) {
	const length = len("2006-01-02T15:04:05")
	if len(text) < length || text[isoDateLength] != 'T' && text[isoDateLength] != ' ' {
		return 0, false, false
	}
	days, dateOK := scanDate(text)
	values, clockOK := digitValues(text[isoDateLength+1:], 0x30303a30303a3030, 0x0000ff0000ff0000)
	hour, minute, second := pairAt(values, 0), pairAt(values, 3), pairAt(values, 6)
	if !dateOK || !clockOK || hour > 23 || minute > 59 || second > 59 {
		return 0, false, false
	}
	micros = (days*86400 + int64((hour*60+minute)*60+second)) * 1e6
	if text = text[length:]; len(text) > 1 && text[0] == '.' {
		n, fraction := 1, int64(0)
		for ; n < len(text) && n <= 6 && text[n]-'0' <= 9; n++ {
			fraction = fraction*10 + int64(text[n]-'0')
		}
		if n == 1 {
			return 0, false, false
		}
		micros, text = micros+fraction*powersOfTen[7-n], text[n:]
	}
	switch string(text) {
	case "":
		return micros, false, true
	case "Z", "+00", "+00:00":
		return micros, true, true
	}
	offset, ok := scanOffset(text)
	return micros - offset, true, ok
}

func scanOffset(text []byte) (micros int64, ok bool) {
	if len(text) != 3 && (len(text) != 6 || text[3] != ':') || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	minutes := 0
	if len(text) == 6 {
		if text[4]-'0' > 5 || text[5]-'0' > 9 {
			return 0, false
		}
		minutes = int((text[4]-'0')*10 + text[5] - '0')
	}
	if text[1]-'0' > 9 || text[2]-'0' > 9 {
		return 0, false
	}
	minutes += 60 * int((text[1]-'0')*10+text[2]-'0')
	if micros = int64(minutes) * 60e6; text[0] == '-' {
		micros = -micros
	}
	return micros, minutes <= 18*60
}
