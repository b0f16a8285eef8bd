package expr

import (
	"bytes"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// timeText reads the parts of a time. A failure is remembered in bad.
type timeText struct {
	rest []byte
	bad  bool
}

func (t *timeText) skip(c byte) bool {
	if len(t.rest) == 0 || t.rest[0] != c {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

// sign reads an optional + or -, and returns 1 or -1.
func (t *timeText) sign() int {
	if t.skip('-') {
		return -1
	}
	t.skip('+')
	return 1
}

func (t *timeText) number(leastDigits, mostDigits int) int {
	count, n := min(digitsLength(t.rest), mostDigits), 0
	for _, c := range t.rest[:count] {
		n = n*10 + int(c-'0')
	}
	t.rest, t.bad = t.rest[count:], t.bad || count < leastDigits
	return n
}

// fraction reads the digits after a point as microseconds, dropping any finer.
func (t *timeText) fraction(mostDigits int) int {
	count := min(digitsLength(t.rest), mostDigits)
	kept := min(count, 6)
	micros := t.number(0, kept) * int(smallPower(6-kept))
	t.rest = t.rest[count-kept:]
	return micros
}

// offset reads Z, +1, +01:30 or -0130 as seconds.
func (t *timeText) offset() int {
	if t.skip('Z') {
		return 0
	}
	t.bad = t.bad || len(t.rest) == 0 || t.rest[0] != '+' && t.rest[0] != '-'
	sign, hours := t.sign(), t.number(1, 2)
	t.skip(':')
	minutes := t.number(0, 2)
	t.bad = t.bad || hours > 18 || minutes > 59
	return sign * (hours*3600 + minutes*60)
}

// clock is a date and time as written.
type clock struct {
	year, month, day, hour, minute, second, micro int
	offset                                        int // seconds east of UTC
}

// value returns the clock as a value of the given kind, if there is such a time.
func (c clock) value(kind schema.Kind) (int64, bool) {
	days, ok := scalar.Days(c.year, c.month, c.day)
	if ok = ok && c.hour < 24 && c.minute < 60 && c.second < 60; !ok || kind == schema.Date {
		return days, ok
	}
	seconds := c.hour*3600 + c.minute*60 + c.second
	if kind == schema.Timestamp {
		seconds -= c.offset
	}
	return joinDay(days, int64(seconds)*microsPerSecond+int64(c.micro))
}

// parseTime reads what Spark casts to a time: a year, then as much as is given
// of month, day, hour, minute, second, fraction and zone.
func parseTime(text []byte, kind schema.Kind) (int64, bool) {
	t, c := timeText{rest: text}, clock{month: 1, day: 1}
	c.year = t.sign() * t.number(4, 6+toInt(kind == schema.Date))
	hasTime := false
	if t.skip('-') {
		if c.month = t.number(1, 2); t.skip('-') {
			c.day = t.number(1, 2)
			hasTime = t.skip(' ') || t.skip('T')
		}
	}
	if !hasTime || kind == schema.Date {
		v, ok := c.value(kind)
		return v, ok && !t.bad && (hasTime || len(t.rest) == 0)
	}
	var name []byte // of a zone, which may follow only the seconds
	if c.hour = t.number(1, 2); t.skip(':') {
		if c.minute = t.number(1, 2); t.skip(':') {
			if c.second = t.number(1, 2); t.skip('.') {
				c.micro = t.fraction(len(text))
			}
			name, t.rest = bytes.TrimSpace(t.rest), nil
		}
	}
	v, ok := c.value(kind)
	if ok = ok && !t.bad && len(t.rest) == 0; !ok || len(name) == 0 {
		return v, ok
	}
	zone, err := loadZone(string(name))
	if err != nil || kind == schema.TimestampNTZ {
		return v, err == nil
	}
	return clockToInstant(v, zone)
}
