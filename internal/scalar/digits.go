package scalar

import (
	"encoding/binary"
	"math/bits"
)

// Digits are made eight at a time in a word, whose lowest byte is the first character.
// So the Append functions may write to a few bytes of spare capacity past their result.

// zeros turns a word of digit values into characters.
const zeros = 0x3030303030303030

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// AppendInt appends n in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	return appendUint(dst, uint64(n))
}

func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return appendWord(appendUint(dst, n/1e8), eightDigits(n%1e8)|zeros, 8)
	}
	digits := eightDigits(n)
	leading := bits.TrailingZeros64(digits|1<<56) / 8
	return appendWord(dst, (digits|zeros)>>(8*leading&63), 8-leading)
}

// appendPadded appends n with leading zeros up to width.
func appendPadded(dst []byte, n uint64, width int) []byte {
	for ; width > 1 && (width > len(powersOfTen) || n < powersOfTen[width-1]); width-- {
		dst = append(dst, '0')
	}
	return appendUint(dst, n)
}

// eightDigits splits n, which is below 1e8, into halves, quarters and single digits.
func eightDigits(n uint64) uint64 {
	v := n/1e4 | n%1e4<<32
	high := v * 10486 >> 20 & 0x0000007f0000007f
	v = high | (v-high*100)<<16
	high = v * 103 >> 10 & 0x000f000f000f000f
	return high | (v-high*10)<<8
}

// pair returns the two characters of n, which is below 100.
func pair(n uint32) uint64 {
	tens := n * 103 >> 10
	return uint64(tens | (n-tens*10)<<8 | 0x3030)
}

// appendWord appends the first n characters of word.
func appendWord(dst []byte, word uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+n]
}
