package expr

import (
	"bytes"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// skipWord consumes a word in any letter case.
func (in *timeReader) skipWord(word string) bool {
	if len(in.Rest) < len(word) || !bytes.EqualFold(in.Rest[:len(word)], []byte(word)) {
		return false
	}
	in.Rest = in.Rest[len(word):]
	return true
}

func (f timeField) readMonth(in *timeReader) int {
	if f.count <= 2 {
		return in.Number(f.count, 2)
	}
	for month := time.January; month <= time.December; month++ {
		if in.skipWord(f.name(month.String())) {
			return int(month)
		}
	}
	return 0
}

// timeReader reads a text by a format. A field that the text lacks is -1, but for the year.
type timeReader struct {
	scalar.Cursor
	year, month, day, dayOfYear                   int
	hour, hourOfHalf, half, minute, second, micro int
	hasYear                                       bool
	zone                                          *time.Location
}

// set refuses a field that contradicts an earlier one.
func (in *timeReader) set(field *int, value int) {
	in.Bad = in.Bad || *field >= 0 && *field != value
	*field = value
}

func (in *timeReader) within(f timeField, least, most int) int {
	n := in.Number(f.count, 2+toInt(most > 99))
	in.Bad = in.Bad || n < least || n > most
	return n
}

// read returns the fields after the bracket that closes the present part.
func (in *timeReader) read(format timeFormat) timeFormat {
	for len(format) > 0 {
		f := format[0]
		switch format = format[1:]; f.letter {
		case ']':
			return format
		case '[':
			before := *in
			if format = in.read(format); in.Bad {
				*in = before
			}
		default:
			in.readField(f, format)
		}
	}
	return nil
}

var zoneText = regexp.MustCompile(`^[A-Za-z_/]*([+-][0-9:]+)?`)

// readYear leaves their digits to the numbers that follow it directly.
// With four letters or more, a longer year needs a plus sign.
func (in *timeReader) readYear(f timeField, next timeFormat) int {
	if f.count == 2 {
		return 2000 + in.Number(2, 2)
	}
	plus := f.count >= 4 && in.Skip('+')
	sign := 1 - 2*toInt(!plus && in.Skip('-'))
	digits := digitsLength(in.Rest)
	for ; len(next) > 0 && next[0].isNumber(); next = next[1:] {
		digits -= next[0].count
	}
	in.Bad = in.Bad || f.count >= 4 && sign > 0 && plus != (digits > f.count)
	return sign * in.Number(f.count, min(max(digits, f.count), 9))
}

func (f timeField) isNumber() bool {
	return strings.IndexByte("dDHkKhmsS", f.letter) >= 0 || (f.letter == 'M' || f.letter == 'L') && f.count <= 2
}

func (in *timeReader) readField(f timeField, next timeFormat) {
	switch f.letter {
	case 'y':
		year := in.readYear(f, next)
		in.year, in.hasYear, in.Bad = year, true, in.Bad || in.hasYear && year != in.year
	case 'M', 'L':
		in.set(&in.month, f.readMonth(in))
		in.Bad = in.Bad || in.month == 0
	case 'd':
		in.set(&in.day, in.Number(f.count, 2))
	case 'D':
		in.set(&in.dayOfYear, in.within(f, 1, 366))
	case 'H':
		in.set(&in.hour, in.Number(f.count, 2))
	case 'k':
		in.set(&in.hour, in.within(f, 1, 24)%24)
	case 'h':
		in.set(&in.hourOfHalf, in.within(f, 1, 12)%12)
	case 'K':
		in.set(&in.hourOfHalf, in.within(f, 0, 11))
	case 'a':
		afternoon := in.skipWord("PM")
		in.Bad = in.Bad || !afternoon && !in.skipWord("AM")
		in.set(&in.half, toInt(afternoon))
	case 'm':
		in.set(&in.minute, in.Number(f.count, 2))
	case 's':
		in.set(&in.second, in.Number(f.count, 2))
	case 'S':
		in.Bad = in.Bad || digitsLength(in.Rest) == 0
		in.set(&in.micro, in.Fraction(f.count))
	case 'X', 'x', 'Z':
		in.zone = time.FixedZone("", in.readOffset())
	case 'z', 'V':
		name := zoneText.Find(in.Rest)
		zone, err := loadZone(string(name))
		// Java resolves an abbreviation by the locale, and not as it does the name of a zone.
		isAbbreviation := len(name) > 1 && !bytes.ContainsAny(name, "/+-") && string(name) != "UTC" && string(name) != "GMT"
		if f.letter == 'V' {
			isAbbreviation = isAbbreviation && shortZones[string(name)] != ""
		}
		in.zone, in.Rest, in.Bad = zone, in.Rest[len(name):], in.Bad || err != nil || isAbbreviation
	default:
		in.Bad = in.Bad || !in.Skip(f.text[0]) && (f.text[0] > unicode.MaxASCII || !in.skipWord(f.text))
	}
}

func (format timeFormat) parse(text []byte, kind schema.Kind) (int64, bool) {
	in := timeReader{scalar.Cursor{Rest: text}, 1970, -1, -1, -1, -1, -1, -1, -1, -1, -1, false, nil}
	in.Bad = len(in.read(format)) > 0 || in.Bad || len(in.Rest) > 0
	if in.dayOfYear > 0 {
		first, _ := scalar.Days(in.year, 1, 1)
		year, month, day := scalar.Civil(first + int64(in.dayOfYear) - 1)
		in.Bad = in.Bad || year != in.year
		in.set(&in.month, month)
		in.set(&in.day, day)
	}
	if in.hour < 0 {
		in.hour = max(in.hourOfHalf, 0) + 12*max(in.half, 0)
	} else {
		in.set(&in.half, in.hour/12)
		in.set(&in.hourOfHalf, in.hour%12)
	}
	v, ok := clock{
		year: in.year, month: max(in.month, -in.month), day: max(in.day, -in.day), // 1 if lacking
		hour: in.hour, minute: max(in.minute, 0), second: max(in.second, 0), micro: max(in.micro, 0),
	}.value(kind)
	if ok && !in.Bad && in.zone != nil && kind == schema.Timestamp {
		return clockToInstant(v, in.zone)
	}
	return v, ok && !in.Bad
}

// readOffset reads Z, +1, +01:30 or -0130 as seconds.
func (in *timeReader) readOffset() int {
	if in.Skip('Z') {
		return 0
	}
	sign, hours := in.RequiredSign(), in.Number(1, 2)
	in.Skip(':')
	minutes := in.Number(0, 2)
	in.Bad = in.Bad || hours > 18 || minutes > 59
	return sign * (hours*3600 + minutes*60)
}
