package expr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/txlog/schema"
)

// TimePattern is one of Spark's datetime patterns, for the fields of a file.
type TimePattern struct {
	text   string
	format timeFormat
}

// NewTimePattern compiles a pattern that can be both written and read. It refuses the habits of
// other notations, such as HH:MM:SS, which in Spark's would give other numbers than were meant.
func NewTimePattern(pattern string) (*TimePattern, error) {
	format, err := timeFormatOf(lenientLetters)(pattern)
	const example = "want a pattern such as yyyyMMdd or yyyy-MM-dd HH:mm:ss"
	p := &TimePattern{pattern, format}
	switch {
	case err != nil:
		err = fmt.Errorf("%w; %s", err, example)
	case !p.Has("yMLdDHkKhms") || percentLetter.MatchString(pattern):
		err = errors.New(example)
	case p.Has("D") && p.Has("ML") && !p.Has("d"):
		err = errors.New("DD is the day of the year; the day of the month is dd")
	case p.follows("HkKh", "M") && !p.Has("m"):
		err = errors.New("MM is the month; the minute is mm")
	case p.Has("m") && p.Has("d") && !p.Has("ML") && (p.follows("y", "m") || p.follows("d", "m") || p.follows("m", "d")):
		err = errors.New("the month is MM, and mm is the minute")
	case p.Has("S") && !p.Has("s"):
		err = errors.New("SS is a fraction of a second; the second is ss")
	case p.Has("hK") && !p.Has("aHk"):
		err = errors.New("hh is the hour of a 12-hour clock; write HH, or add a for AM and PM")
	}
	return p, err
}

// percentLetter matches a field of strftime.
var percentLetter = regexp.MustCompile(`%[A-Za-z]`)

// String returns the pattern as it was written.
func (p *TimePattern) String() string { return p.text }

// follows reports whether a field of the second letters is the next after one of the first.
func (p *TimePattern) follows(first, second string) bool {
	var last byte
	for _, f := range p.format {
		if strings.IndexByte(first, last) >= 0 && strings.IndexByte(second, f.letter) >= 0 {
			return true
		}
		last = cmp.Or(f.letter, last)
	}
	return false
}

// Has reports whether the pattern has any of these letters.
func (p *TimePattern) Has(letters string) bool {
	return slices.ContainsFunc(p.format, func(f timeField) bool { return strings.IndexByte(letters, f.letter) >= 0 })
}

// Zoned reports whether the text shows its offset or zone.
func (p *TimePattern) Zoned() bool { return p.Has("XxZV") }

// Append writes t as the clocks of its location show it.
func (p *TimePattern) Append(dst []byte, t time.Time) []byte {
	if _, offset := t.Zone(); offset%60 != 0 && p.Zoned() {
		t = t.UTC() // an offset has no seconds
	}
	for _, f := range p.format {
		switch f.letter {
		case 'X':
			dst = t.AppendFormat(dst, [...]string{"Z07", "Z0700", "Z07:00"}[offsetForm(f, t)])
		case 'x':
			dst = t.AppendFormat(dst, [...]string{"-07", "-0700", "-07:00"}[offsetForm(f, t)])
		case 'Z':
			dst = t.AppendFormat(dst, "-0700")
		case 'V':
			dst = append(dst, t.Location().String()...)
		default:
			dst = f.append(dst, t, false)
		}
	}
	return dst
}

// offsetForm counts from 0. A single letter shows the minutes only if there are any.
func offsetForm(f timeField, t time.Time) int {
	if _, offset := t.Zone(); f.count == 1 && offset%3600 != 0 {
		return 1
	}
	return f.count - 1
}

// Parse returns microseconds since 1970: of an instant if the pattern is zoned, and otherwise
// of a clock. A year of two digits is from 1969 to 2068, as in POSIX.
func (p *TimePattern) Parse(text []byte) (micros int64, ok bool) {
	micros, ok = p.format.parse(text, schema.Timestamp)
	shortYear := slices.ContainsFunc(p.format, func(f timeField) bool { return f.letter == 'y' && f.count == 2 })
	if t := timestampTime(micros); shortYear && t.Year() > 2068 {
		micros = t.AddDate(-100, 0, 0).UnixMicro()
	}
	return micros, ok
}
