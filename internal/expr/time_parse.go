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
	in, c := scalar.Cursor{Rest: text}, clock{month: 1, day: 1}
	c.year = in.Sign() * in.Number(4, 6+toInt(kind == schema.Date))
	hasTime := false
	if in.Skip('-') {
		if c.month = in.Number(1, 2); in.Skip('-') {
			c.day = in.Number(1, 2)
			hasTime = in.Skip(' ') || in.Skip('T')
		}
	}
	if !hasTime || kind == schema.Date {
		v, ok := c.value(kind)
		return v, ok && !in.Bad && (hasTime || len(in.Rest) == 0)
	}
	var name []byte // of a zone, which may follow only the seconds
	if c.hour = in.Number(1, 2); in.Skip(':') {
		if c.minute = in.Number(1, 2); in.Skip(':') {
			if c.second = in.Number(1, 2); in.Skip('.') {
				c.micro = in.Fraction(len(text))
			}
			name, in.Rest = bytes.TrimSpace(in.Rest), nil
		}
	}
	v, ok := c.value(kind)
	if ok = ok && !in.Bad && len(in.Rest) == 0; !ok || len(name) == 0 {
		return v, ok
	}
	zone, err := loadZone(string(name))
	if err != nil || kind == schema.TimestampNTZ {
		return v, err == nil
	}
	return clockToInstant(v, zone)
}
