package expr

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/deltafs/deltafs/txlog/schema"
)

var defaultTimeFormat = bytesOf(stringType, "yyyy-MM-dd HH:mm:ss")

// timeField is a run of one pattern letter, or else literal text.
type timeField struct {
	letter byte
	count  int
	text   string
}

// timeFormat is one of Spark's datetime patterns, such as yyyy-MM-dd.
type timeFormat []timeField

// The most repeats of each letter, for writing and for reading.
var (
	writtenLetters = map[byte]int{
		'y': 6, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'Q': 2, 'q': 2, 'E': 4, 'a': 1,
		'H': 2, 'k': 2, 'K': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'X': 3, 'x': 3, 'Z': 3, 'z': 3,
	}
	readLetters = map[byte]int{
		'y': 6, 'M': 4, 'L': 4, 'd': 2, 'a': 1, 'H': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'X': 3, 'x': 3, 'Z': 3,
	}
)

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
			case quoted || (c|0x20)-'a' >= 26 && c != '[' && c != ']':
				format = append(format, timeField{text: rest[:1]})
			default:
				if count = len(rest) - len(strings.TrimLeft(rest, rest[:1])); count > letters[c] {
					return nil, fmt.Errorf("%s in the time format %s is not supported", quote(rest[:count]), quote(pattern))
				}
				format = append(format, timeField{letter: c, count: count})
			}
			rest = rest[count:]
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

func (f timeField) append(dst []byte, t time.Time) []byte {
	var n int
	switch f.letter {
	case 'y':
		if n = t.Year(); f.count == 2 {
			n = int(floorMod(int64(n), 100))
		}
	case 'M', 'L':
		if n = int(t.Month()); f.count > 2 {
			return append(dst, f.name(t.Month().String())...)
		}
	case 'd':
		n = t.Day()
	case 'D':
		n = t.YearDay()
	case 'Q', 'q':
		n = (int(t.Month()) + 2) / 3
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
		return [...]string{"+00", "+0000", "+00:00"}[f.count-1]
	case 'Z':
		return "+0000"
	case 'z':
		return "UTC"
	}
	return f.text
}

func formatTime(args []*node) (*node, error) {
	return withPattern(stringType, timeFormatOf(writtenLetters), func(r *row, format timeFormat) error {
		out, t := r.buf[:0], timestampTime(r.int(0))
		for _, f := range format {
			out = f.append(out, t)
		}
		return r.putBuilt(out)
	}, timestampType, stringType)(args)
}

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

func (format timeFormat) parse(text []byte, kind schema.Kind) (int64, bool) {
	t, c := timeText{rest: text}, clock{year: 1970, month: 1, day: 1}
	afternoon := false
	for _, f := range format {
		switch f.letter {
		case 'y':
			if f.count == 2 {
				c.year = 2000 + t.number(2, 2)
			} else {
				c.year = t.number(f.count, max(f.count, 4))
			}
		case 'M', 'L':
			c.month = f.readMonth(&t)
		case 'd':
			c.day = t.number(f.count, 2)
		case 'H':
			c.hour = t.number(f.count, 2)
		case 'h':
			hour := t.number(f.count, 2)
			c.hour, t.bad = hour%12, t.bad || hour < 1 || hour > 12
		case 'a':
			afternoon = t.skipWord("PM")
			t.bad = t.bad || !afternoon && !t.skipWord("AM")
		case 'm':
			c.minute = t.number(f.count, 2)
		case 's':
			c.second = t.number(f.count, 2)
		case 'S':
			t.bad = t.bad || digitsLength(t.rest) == 0
			c.micro = t.fraction(f.count)
		case 'X', 'x', 'Z':
			c.offset = t.offset()
		default:
			t.bad = t.bad || !t.skip(f.text[0]) && (f.text[0] > unicode.MaxASCII || !t.skipWord(f.text))
		}
	}
	if afternoon && c.hour < 12 {
		c.hour += 12
	}
	v, ok := c.value(kind)
	return v, ok && !t.bad && len(t.rest) == 0
}

// toTime builds a cast that may take a format for strings.
func toTime(t schema.Type, lenient bool) builder {
	if t.Kind == schema.Date {
		// With a format, an offset in the text moves the date to UTC's.
		return func(args []*node) (*node, error) {
			if len(args) == 2 {
				instant, err := toTime(timestampType, lenient)(args)
				if err != nil {
					return nil, err
				}
				args = []*node{instant}
			}
			return cast(args[0], t, lenient)
		}
	}
	return func(args []*node) (*node, error) {
		if len(args) == 1 || isTime(args[0].typ.Kind) {
			return cast(args[0], t, lenient)
		}
		return withPattern(t, timeFormatOf(readLetters), func(r *row, format timeFormat) error {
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
	return sinceEpoch(microsPerSecond).build([]*node{instant})
}
