package expr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/txlog/schema"
)

var defaultTimeFormat = bytesOf(stringType, "yyyy-MM-dd HH:mm:ss")

// timeField is a run of one pattern letter, a bracket around an optional part, or else literal text.
type timeField struct {
	letter byte
	count  int
	text   string
}

// timeFormat is one of Spark's datetime patterns, such as yyyy-MM-dd.
type timeFormat []timeField

// maxTimeFields also bounds the nesting of optional parts.
const maxTimeFields = 4096

// The most repeats of each letter, for writing and for reading.
var (
	writtenLetters = map[byte]int{
		'y': 6, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'Q': 4, 'q': 4, 'E': 4, 'F': 1, 'G': 4, 'a': 1,
		'H': 2, 'k': 2, 'K': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'X': 5, 'x': 5, 'Z': 5, 'z': 4, 'O': 4, 'V': 2,
	}
	readLetters = map[byte]int{
		'y': 6, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'a': 1,
		'H': 2, 'k': 2, 'K': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'X': 3, 'x': 3, 'Z': 3, 'z': 3, 'V': 2,
	}
)

// lenientLetters serves where a failure gives null, which would hide that z does not read abbreviations.
var lenientLetters = func() map[byte]int {
	letters := maps.Clone(readLetters)
	delete(letters, 'z')
	return letters
}()

func timeFormatOf(letters map[byte]int) func(string) (timeFormat, error) {
	return func(pattern string) (timeFormat, error) {
		var format timeFormat
		quoted := false
		for rest := pattern; rest != ""; {
			c, count := rest[0], 1
			switch {
			case strings.HasPrefix(rest, "''"):
				format, count = append(format, timeField{text: "'"}), 2
			case c == '\'':
				quoted = !quoted
			case !quoted && (c == '[' || c == ']'):
				format = append(format, timeField{letter: c})
			case quoted || (c|0x20)-'a' >= 26:
				format = append(format, timeField{text: rest[:1]})
			default:
				if count = len(rest) - len(strings.TrimLeft(rest, rest[:1])); count > letters[c] {
					return nil, fmt.Errorf("%s in the time format %s is not supported", quote(rest[:count]), quote(pattern))
				}
				format = append(format, timeField{letter: c, count: count})
			}
			rest = rest[count:]
		}
		if len(format) > maxTimeFields {
			return nil, fmt.Errorf("the time format %s is too long", quote(pattern))
		}
		if quoted {
			return nil, fmt.Errorf("the time format %s has an unclosed quote", quote(pattern))
		}
		return format, nil
	}
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for ; width > 1 && int64(n) < smallPower(width-1); width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// name shortens the name of a month or a day unless the field has four letters.
func (f timeField) name(full string) string {
	if f.count < 4 {
		return full[:3]
	}
	return full
}

// append counts years from 1 in both directions if the format names the era.
func (f timeField) append(dst []byte, t time.Time, hasEra bool) []byte {
	var n int
	switch f.letter {
	case 'y':
		if n = t.Year(); hasEra && n < 1 {
			n = 1 - n
		}
		if f.count == 2 {
			n = max(n, -n) % 100
		} else if f.count >= 4 && int64(n) >= smallPower(f.count) {
			dst = append(dst, '+')
		}
	case 'F':
		n = (t.Day()-1)%7 + 1
	case 'M', 'L':
		if n = int(t.Month()); f.count > 2 {
			return append(dst, f.name(t.Month().String())...)
		}
	case 'd':
		n = t.Day()
	case 'D':
		n = t.YearDay()
	case 'Q', 'q':
		if n = (int(t.Month()) + 2) / 3; f.count == 3 {
			return fmt.Appendf(dst, "Q%d", n)
		} else if f.count == 4 {
			return fmt.Appendf(dst, "%d%s quarter", n, [...]string{"st", "nd", "rd", "th"}[n-1])
		}
	case 'H':
		n = t.Hour()
	case 'k':
		n = (t.Hour()+23)%24 + 1
	case 'K':
		n = t.Hour() % 12
	case 'h':
		n = (t.Hour()+11)%12 + 1
	case 'm':
		n = t.Minute()
	case 's':
		n = t.Second()
	case 'S':
		n = t.Nanosecond() / int(smallPower(9-f.count))
	default:
		return append(dst, f.word(t)...)
	}
	return appendPadded(dst, n, f.count)
}

// word returns a field that is not a number, for a time in UTC.
func (f timeField) word(t time.Time) string {
	switch f.letter {
	case 'E':
		return f.name(t.Weekday().String())
	case 'a':
		return [...]string{"AM", "PM"}[t.Hour()/12]
	case 'X':
		return "Z"
	case 'x':
		return [...]string{"+00", "+0000", "+00:00", "+0000", "+00:00"}[f.count-1]
	case 'Z':
		return [...]string{"+0000", "GMT", "Z"}[max(f.count-3, 0)]
	case 'O':
		return "GMT"
	case 'z', 'V':
		return [...]string{"UTC", "Coordinated Universal Time"}[f.count/4]
	case 'G':
		return [...][2]string{{"BC", "Before Christ"}, {"AD", "Anno Domini"}}[toInt(t.Year() > 0)][f.count/4]
	}
	return f.text
}

func (format timeFormat) append(dst []byte, t time.Time) []byte {
	hasEra := slices.ContainsFunc(format, func(f timeField) bool { return f.letter == 'G' })
	for _, f := range format {
		dst = f.append(dst, t, hasEra)
	}
	return dst
}

func formatTime(args []*node) (*node, error) {
	return withPattern(stringType, timeFormatOf(writtenLetters), func(r *row, format timeFormat) error {
		return r.putBuilt(format.append(r.buf[:0], timestampTime(r.int(0))))
	}, timestampType, stringType)(args)
}

// toTime builds a cast that may take a format for strings.
func toTime(t schema.Type, lenient bool) builder {
	return func(args []*node) (*node, error) {
		if len(args) == 2 && t.Kind == schema.Date { // an offset in the text moves the date to UTC's
			instant, err := toTime(timestampType, lenient)(args)
			if err != nil {
				return nil, err
			}
			args = []*node{instant}
		}
		if len(args) == 1 || isTime(args[0].typ.Kind) {
			return cast(args[0], t, lenient)
		}
		letters := readLetters
		if lenient {
			letters = lenientLetters
		}
		return withPattern(t, timeFormatOf(letters), func(r *row, format timeFormat) error {
			if v, ok := format.parse(r.bytes(0), t.Kind); ok {
				return r.putInt(v)
			}
			if lenient {
				return r.putNull()
			}
			return fmt.Errorf("the string %s is not a time in the format %s", quote(r.bytes(0)), quote(r.bytes(1)))
		}, stringType)(args)
	}
}

func fromUnixTime(args []*node) (*node, error) {
	instant, err := fromEpoch(microsPerSecond).build(args[:1])
	if err != nil {
		return nil, err
	}
	return formatTime([]*node{instant, args[1]})
}

func unixTimestamp(args []*node) (*node, error) {
	instant, err := toTime(timestampType, false)(args)
	if err != nil {
		return nil, err
	}
	// Unlike unix_seconds, it rounds toward 1970.
	return rowwise(longType, func(r *row) error { return r.putInt(r.int(0) / microsPerSecond) }, instant), nil
}
