package expr

import (
	"bytes"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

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
	t, c := scalar.Cursor{Rest: text}, clock{month: 1, day: 1}
	c.year = t.Sign() * t.Number(4, 6+toInt(kind == schema.Date))
	hasTime := false
	if t.Skip('-') {
		if c.month = t.Number(1, 2); t.Skip('-') {
			c.day = t.Number(1, 2)
			hasTime = t.Skip(' ') || t.Skip('T')
		}
	}
	if !hasTime || kind == schema.Date {
		v, ok := c.value(kind)
		return v, ok && !t.Bad && (hasTime || len(t.Rest) == 0)
	}
	var name []byte // of a zone, which may follow only the seconds
	if c.hour = t.Number(1, 2); t.Skip(':') {
		if c.minute = t.Number(1, 2); t.Skip(':') {
			if c.second = t.Number(1, 2); t.Skip('.') {
				c.micro = t.Fraction(len(text))
			}
			name, t.Rest = bytes.TrimSpace(t.Rest), nil
		}
	}
	v, ok := c.value(kind)
	if ok = ok && !t.Bad && len(t.Rest) == 0; !ok || len(name) == 0 {
		return v, ok
	}
	zone, err := loadZone(string(name))
	if err != nil || kind == schema.TimestampNTZ {
		return v, err == nil
	}
	return clockToInstant(v, zone)
}
