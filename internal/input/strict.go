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

// scanNumber reads -123.45 as its digits, 12345, and how many follow the point. It takes up to
// eight digits as one word, so that it does not branch on their count, and so looks at nine bytes.
func scanNumber(text []byte) (digits int64, scale int, negative, ok bool) {
	if len(text) > 0 && text[0] == '-' {
		text, negative = text[1:], true
	}
	count := len(text)
	if count == 0 || count > 9 || cap(text) < 9 {
		return scanLong(text, negative)
	}
	window := text[:9]
	word := binary.LittleEndian.Uint64(window) ^ zeroDigits
	if point := bits.TrailingZeros64(nonDigits(word)) >> 3; point < count {
		if count--; point == 0 || point == count || window[point] != '.' {
			return scanLong(text, negative)
		}
		before := uint64(1)<<(8*point&63) - 1
		word, scale = word&before|(binary.LittleEndian.Uint64(window[1:9])^zeroDigits)&^before, count-point
	}
	word <<= 8 * (8 - count) & 63
	return joinDigits(word), scale, negative, nonDigits(word) == 0
}

// scanLong is scanNumber for text of any length, after its sign.
func scanLong(text []byte, negative bool) (digits int64, scale int, _, ok bool) {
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

// zeroDigits turns eight characters into the values of digits.
const zeroDigits = 0x3030303030303030

// joinDigits returns the number that eight digit values spell, the lowest byte first.
func joinDigits(values uint64) int64 {
	values = values * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	values = values * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(values * (10000<<32 + 1) >> 32)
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

// digitPairs puts in each byte the number that its digit value and the next one spell.
func digitPairs(values uint64) uint64 { return values*10 + values>>8 }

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
	pairs := digitPairs(values)
	return scalar.Days(int(byte(pairs))*100+int(byte(pairs>>16)), int(byte(pairs>>40)), int(tens*10+units))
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
	pairs := digitPairs(values)
	hour, minute, second := int(byte(pairs)), int(byte(pairs>>24)), int(byte(pairs>>48))
	if !dateOK || !clockOK || hour > 23 || minute > 59 || second > 59 {
		return 0, false, false
	}
	micros = (days*86400 + int64((hour*60+minute)*60+second)) * 1e6
	if text = text[length:]; len(text) > 1 && text[0] == '.' {
		var word uint64
		if cap(text) >= 8 {
			word = binary.LittleEndian.Uint64(text[:8])
		} else {
			var padded [8]byte
			copy(padded[:], text)
			word = binary.LittleEndian.Uint64(padded[:])
		}
		word = (word ^ zeroDigits) >> 8
		n := min(bits.TrailingZeros64(nonDigits(word)|1<<55)>>3, len(text)-1) // at most six
		if n == 0 {
			return 0, false, false
		}
		micros, text = micros+joinDigits(word&(1<<(8*n&63)-1)<<16), text[1+n:]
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
