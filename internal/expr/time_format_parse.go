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
func (t *timeReader) skipWord(word string) bool {
	if len(t.Rest) < len(word) || !bytes.EqualFold(t.Rest[:len(word)], []byte(word)) {
		return false
	}
	t.Rest = t.Rest[len(word):]
	return true
}

func (f timeField) readMonth(t *timeReader) int {
	if f.count <= 2 {
		return t.Number(f.count, 2)
	}
	for month := time.January; month <= time.December; month++ {
		if t.skipWord(f.name(month.String())) {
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
func (t *timeReader) set(field *int, value int) {
	t.Bad = t.Bad || *field >= 0 && *field != value
	*field = value
}

func (t *timeReader) within(f timeField, least, most int) int {
	n := t.Number(f.count, 2+toInt(most > 99))
	t.Bad = t.Bad || n < least || n > most
	return n
}

// read returns the fields after the bracket that closes the present part.
func (t *timeReader) read(format timeFormat) timeFormat {
	for len(format) > 0 {
		f := format[0]
		switch format = format[1:]; f.letter {
		case ']':
			return format
		case '[':
			before := *t
			if format = t.read(format); t.Bad {
				*t = before
			}
		default:
			t.readField(f, format)
		}
	}
	return nil
}

var zoneText = regexp.MustCompile(`^[A-Za-z_/]*([+-][0-9:]+)?`)

// readYear leaves their digits to the numbers that follow it directly.
// With four letters or more, a longer year needs a plus sign.
func (t *timeReader) readYear(f timeField, next timeFormat) int {
	if f.count == 2 {
		return 2000 + t.Number(2, 2)
	}
	plus := f.count >= 4 && t.Skip('+')
	sign := 1 - 2*toInt(!plus && t.Skip('-'))
	digits := digitsLength(t.Rest)
	for ; len(next) > 0 && next[0].isNumber(); next = next[1:] {
		digits -= next[0].count
	}
	t.Bad = t.Bad || f.count >= 4 && sign > 0 && plus != (digits > f.count)
	return sign * t.Number(f.count, min(max(digits, f.count), 9))
}

func (f timeField) isNumber() bool {
	return strings.IndexByte("dDHkKhmsS", f.letter) >= 0 || (f.letter == 'M' || f.letter == 'L') && f.count <= 2
}

func (t *timeReader) readField(f timeField, next timeFormat) {
	switch f.letter {
	case 'y':
		year := t.readYear(f, next)
		t.year, t.hasYear, t.Bad = year, true, t.Bad || t.hasYear && year != t.year
	case 'M', 'L':
		t.set(&t.month, f.readMonth(t))
		t.Bad = t.Bad || t.month == 0
	case 'd':
		t.set(&t.day, t.Number(f.count, 2))
	case 'D':
		t.set(&t.dayOfYear, t.within(f, 1, 366))
	case 'H':
		t.set(&t.hour, t.Number(f.count, 2))
	case 'k':
		t.set(&t.hour, t.within(f, 1, 24)%24)
	case 'h':
		t.set(&t.hourOfHalf, t.within(f, 1, 12)%12)
	case 'K':
		t.set(&t.hourOfHalf, t.within(f, 0, 11))
	case 'a':
		afternoon := t.skipWord("PM")
		t.Bad = t.Bad || !afternoon && !t.skipWord("AM")
		t.set(&t.half, toInt(afternoon))
	case 'm':
		t.set(&t.minute, t.Number(f.count, 2))
	case 's':
		t.set(&t.second, t.Number(f.count, 2))
	case 'S':
		t.Bad = t.Bad || digitsLength(t.Rest) == 0
		t.set(&t.micro, t.Fraction(f.count))
	case 'X', 'x', 'Z':
		t.zone = time.FixedZone("", t.readOffset())
	case 'z', 'V':
		name := zoneText.Find(t.Rest)
		zone, err := loadZone(string(name))
		// Java resolves an abbreviation by the locale, and not as it does the name of a zone.
		isAbbreviation := len(name) > 1 && !bytes.ContainsAny(name, "/+-") && string(name) != "UTC" && string(name) != "GMT"
		if f.letter == 'V' {
			isAbbreviation = isAbbreviation && shortZones[string(name)] != ""
		}
		t.zone, t.Rest, t.Bad = zone, t.Rest[len(name):], t.Bad || err != nil || isAbbreviation
	default:
		t.Bad = t.Bad || !t.Skip(f.text[0]) && (f.text[0] > unicode.MaxASCII || !t.skipWord(f.text))
	}
}

func (format timeFormat) parse(text []byte, kind schema.Kind) (int64, bool) {
	t := timeReader{scalar.Cursor{Rest: text}, 1970, -1, -1, -1, -1, -1, -1, -1, -1, -1, false, nil}
	t.Bad = len(t.read(format)) > 0 || t.Bad || len(t.Rest) > 0
	if t.dayOfYear > 0 {
		first, _ := scalar.Days(t.year, 1, 1)
		year, month, day := scalar.Civil(first + int64(t.dayOfYear) - 1)
		t.Bad = t.Bad || year != t.year
		t.set(&t.month, month)
		t.set(&t.day, day)
	}
	if t.hour < 0 {
		t.hour = max(t.hourOfHalf, 0) + 12*max(t.half, 0)
	} else {
		t.set(&t.half, t.hour/12)
		t.set(&t.hourOfHalf, t.hour%12)
	}
	v, ok := clock{
		year: t.year, month: max(t.month, -t.month), day: max(t.day, -t.day), // 1 if lacking
		hour: t.hour, minute: max(t.minute, 0), second: max(t.second, 0), micro: max(t.micro, 0),
	}.value(kind)
	if ok && !t.Bad && t.zone != nil && kind == schema.Timestamp {
		return clockToInstant(v, t.zone)
	}
	return v, ok && !t.Bad
}

// readOffset reads Z, +1, +01:30 or -0130 as seconds.
func (t *timeReader) readOffset() int {
	if t.Skip('Z') {
		return 0
	}
	sign, hours := t.RequiredSign(), t.Number(1, 2)
	t.Skip(':')
	minutes := t.Number(0, 2)
	t.Bad = t.Bad || hours > 18 || minutes > 59
	return sign * (hours*3600 + minutes*60)
}
