package csv

import "encoding/binary"

// markSpan is how many bytes one word of marks covers.
const markSpan = 64

// markSpecials sets a bit in marks for each delimiter, quote, CR and LF in data.
func markSpecials(marks []uint64, data []byte, delimiter byte) {
	whole := len(data) / markSpan
	markSpans(marks[:whole], data, delimiter)
	if whole < len(marks) {
		var tail [markSpan]byte
		copy(tail[:], data[whole*markSpan:])
		markSpans(marks[whole:], tail[:], delimiter)
	}
}

// markSpansPortable marks len(marks) whole spans of data, eight bytes at a step.
func markSpansPortable(marks []uint64, data []byte, delimiter byte) {
	const (
		ones   = 0x0101010101010101
		low    = 0x7f * ones
		gather = 0x0102040810204080 // multiplies the lowest bit of each byte into the top byte
	)
	// differs sets the top bit of each byte of word that is not c.
	differs := func(word, c uint64) uint64 { x := word ^ c*ones; return (x&low + low) | x }
	for i := range marks {
		span, mask := data[i*markSpan:][:markSpan], uint64(0)
		for at := 0; at < markSpan; at += 8 {
			w := binary.LittleEndian.Uint64(span[at:])
			hits := ^(differs(w, uint64(delimiter))&differs(w, '"')&differs(w, '\n')&differs(w, '\r') | low)
			mask |= (hits >> 7) * gather >> 56 << at
		}
		marks[i] = mask
	}
}
