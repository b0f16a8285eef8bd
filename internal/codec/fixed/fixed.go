// Package fixed writes and reads records whose fields have fixed widths, as COBOL programs do.
// Text is padded with spaces on the right, numbers with zeros on the left, and null is all spaces.
package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
)

// Layout describes a record.
type Layout struct {
	Fields  []Field
	Newline string // "\n", "\r\n" or none
	Charset codec.Charset
}

// Field is one column of a record.
type Field struct {
	Name  string
	Width int // in bytes
	Sign  Sign
}

// Sign says how a number shows its sign.
type Sign uint8

// The ways to show a sign.
const (
	MinusOnly Sign = iota // a minus comes first, and a positive number has only digits
	Leading               // + or - comes first
	Trailing              // + or - comes last
	Overpunch             // the last digit is a letter, which gives the sign too
	Unsigned
)

const (
	positivePunches = "{ABCDEFGHI"
	negativePunches = "}JKLMNOPQR"
	asciiPunches    = "pqrstuvwxy" // negative, as compilers for Unix write them
)

// RecordSize returns the bytes of a record, with its line end.
func (l *Layout) RecordSize() int {
	size := len(l.Newline)
	for _, f := range l.Fields {
		size += f.Width
	}
	return size
}

// CheckCharset refuses an encoding in which padding could not fill every width.
func CheckCharset(c codec.Charset) error {
	if c.Mark != "" || len(encodeASCII(c, " ")) != 1 {
		return errors.New("fixed-width records need an encoding without a byte order mark, in which a space is one byte")
	}
	return nil
}

func encodeASCII(c codec.Charset, text string) string {
	if c.Encoding != nil {
		text, _ = c.Encoding.NewEncoder().String(text)
	}
	return text
}

func (f Field) tooWide(size int) error {
	return fmt.Errorf("it needs %d bytes, and the width is %d", size, f.Width)
}

// appendNumber pads and signs a number such as -12.5.
func (f Field) appendNumber(dst, plain []byte) ([]byte, error) {
	digits, negative := bytes.CutPrefix(plain, []byte("-"))
	if len(digits) == 0 || !isDigit(digits[len(digits)-1]) {
		return dst, errors.New("it cannot be written in digits")
	}
	sign, punches, size := byte('+'), positivePunches, len(digits)
	if negative {
		sign, punches = '-', negativePunches
	}
	leads := f.Sign == Leading || f.Sign == MinusOnly && negative
	if leads || f.Sign == Trailing {
		size++
	}
	switch {
	case negative && f.Sign == Unsigned:
		return dst, errors.New("it is negative, and the field is unsigned")
	case size > f.Width:
		return dst, f.tooWide(size)
	case leads:
		dst = append(dst, sign)
	}
	for range f.Width - size {
		dst = append(dst, '0')
	}
	if dst = append(dst, digits...); f.Sign == Trailing {
		dst = append(dst, sign)
	} else if last := &dst[len(dst)-1]; f.Sign == Overpunch {
		*last = punches[*last-'0']
	}
	return dst, nil
}

// ReadNumber appends the text of a field as a number such as -0012.5, with the decimal mark that it
// has. The number must reach the field's end, or it might be one that a short line has cut.
func (f Field) ReadNumber(dst, text []byte) (plain []byte, ok bool) {
	if text = bytes.TrimLeft(text, " "); len(text) == 0 {
		return dst, false
	}
	negative, punched := false, -1
	switch first, last := text[0], text[len(text)-1]; {
	case f.Sign == Trailing && (last == '+' || last == '-'):
		negative, text = last == '-', text[:len(text)-1]
	case f.Sign == Trailing && last == ' ' && len(text) > 1: // a blank for a plus
		text = text[:len(text)-1]
	case f.Sign == Overpunch && !isDigit(last):
		if punched = strings.IndexByte(positivePunches+negativePunches+asciiPunches, last); punched < 0 {
			return dst, false
		}
		negative, text = punched >= len(positivePunches), text[:len(text)-1]
	case f.Sign <= Leading && (first == '+' || first == '-'):
		negative, text = first == '-', bytes.TrimLeft(text[1:], " ")
	}
	if negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, text...); punched >= 0 {
		dst = append(dst, byte('0'+punched%10))
	}
	return dst, (len(text) > 0 || punched >= 0) && len(bytes.Trim(text, "0123456789.,")) == 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }
