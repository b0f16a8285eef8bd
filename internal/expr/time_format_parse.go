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
func (t *timeText) skipWord(word string) bool {
	if len(t.rest) < len(word) || !bytes.EqualFold(t.rest[:len(word)], []byte(word)) {
		return false
	}
	t.rest = t.rest[len(word):]
	return true
}

func (f timeField) readMonth(t *timeText) int {
	if f.count <= 2 {
		return t.number(f.count, 2)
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
	timeText
	year, month, day, dayOfYear                   int
	hour, hourOfHalf, half, minute, second, micro int
	hasYear                                       bool
	zone                                          *time.Location
}

// set refuses a field that contradicts an earlier one.
func (t *timeReader) set(field *int, value int) {
	t.bad = t.bad || *field >= 0 && *field != value
	*field = value
}

func (t *timeReader) within(f timeField, least, most int) int {
	n := t.number(f.count, 2+toInt(most > 99))
	t.bad = t.bad || n < least || n > most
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
			if format = t.read(format); t.bad {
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
		return 2000 + t.number(2, 2)
	}
	plus := f.count >= 4 && t.skip('+')
	sign := 1 - 2*toInt(!plus && t.skip('-'))
	digits := digitsLength(t.rest)
	for ; len(next) > 0 && next[0].isNumber(); next = next[1:] {
		digits -= next[0].count
	}
	t.bad = t.bad || f.count >= 4 && sign > 0 && plus != (digits > f.count)
	return sign * t.number(f.count, min(max(digits, f.count), 9))
}

func (f timeField) isNumber() bool {
	return strings.IndexByte("dDHkKhmsS", f.letter) >= 0 || (f.letter == 'M' || f.letter == 'L') && f.count <= 2
}

func (t *timeReader) readField(f timeField, next timeFormat) {
	switch f.letter {
	case 'y':
		year := t.readYear(f, next)
		t.year, t.hasYear, t.bad = year, true, t.bad || t.hasYear && year != t.year
	case 'M', 'L':
		t.set(&t.month, f.readMonth(&t.timeText))
		t.bad = t.bad || t.month == 0
	case 'd':
		t.set(&t.day, t.number(f.count, 2))
	case 'D':
		t.set(&t.dayOfYear, t.within(f, 1, 366))
	case 'H':
		t.set(&t.hour, t.number(f.count, 2))
	case 'k':
		t.set(&t.hour, t.within(f, 1, 24)%24)
	case 'h':
		t.set(&t.hourOfHalf, t.within(f, 1, 12)%12)
	case 'K':
		t.set(&t.hourOfHalf, t.within(f, 0, 11))
	case 'a':
		afternoon := t.skipWord("PM")
		t.bad = t.bad || !afternoon && !t.skipWord("AM")
		t.set(&t.half, toInt(afternoon))
	case 'm':
		t.set(&t.minute, t.number(f.count, 2))
	case 's':
		t.set(&t.second, t.number(f.count, 2))
	case 'S':
		t.bad = t.bad || digitsLength(t.rest) == 0
		t.set(&t.micro, t.fraction(f.count))
	case 'X', 'x', 'Z':
		t.zone = time.FixedZone("", t.offset())
	case 'z', 'V':
		name := zoneText.Find(t.rest)
		zone, err := loadZone(string(name))
		// Java resolves an abbreviation by the locale, and not as it does the name of a zone.
		isAbbreviation := len(name) > 1 && !bytes.ContainsAny(name, "/+-") && string(name) != "UTC" && string(name) != "GMT"
		if f.letter == 'V' {
			isAbbreviation = isAbbreviation && shortZones[string(name)] != ""
		}
		t.zone, t.rest, t.bad = zone, t.rest[len(name):], t.bad || err != nil || isAbbreviation
	default:
		t.bad = t.bad || !t.skip(f.text[0]) && (f.text[0] > unicode.MaxASCII || !t.skipWord(f.text))
	}
}

func (format timeFormat) parse(text []byte, kind schema.Kind) (int64, bool) {
	t := timeReader{timeText{rest: text}, 1970, -1, -1, -1, -1, -1, -1, -1, -1, -1, false, nil}
	t.bad = len(t.read(format)) > 0 || t.bad || len(t.rest) > 0
	if t.dayOfYear > 0 {
		first, _ := scalar.Days(t.year, 1, 1)
		year, month, day := scalar.Civil(first + int64(t.dayOfYear) - 1)
		t.bad = t.bad || year != t.year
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
	if ok && !t.bad && t.zone != nil && kind == schema.Timestamp {
		return clockToInstant(v, t.zone)
	}
	return v, ok && !t.bad
}
