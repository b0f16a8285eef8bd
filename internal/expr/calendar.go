package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/deltafs/deltafs/txlog/schema"
)

var calendarFunctions = catalog{
	"next_day":  simple(dateType, nextDay, dateType, stringType),
	"dayname":   simple(stringType, func(r *row) error { return r.putString(dateTime(r.int(0)).Format("Mon")) }, dateType),
	"monthname": simple(stringType, func(r *row) error { return r.putString(dateTime(r.int(0)).Format("Jan")) }, dateType),

	"make_timestamp": makeTimestamp(timestampType), "make_timestamp_ltz": makeTimestamp(timestampType),
	"make_timestamp_ntz": makeTimestamp(localTimestampType),
	"convert_timezone":   simple(localTimestampType, convertZone, stringType, stringType, localTimestampType),
}

func nextDay(r *row) error {
	name := string(r.bytes(1))
	for day := time.Sunday; day <= time.Saturday; day++ {
		if full := day.String(); strings.EqualFold(name, full) || strings.EqualFold(name, full[:2]) || strings.EqualFold(name, full[:3]) {
			return r.putInt(r.int(0) + 1 + floorMod(int64(day)-2-weekday(r.int(0)), 7))
		}
	}
	return fmt.Errorf("%s is not a day of the week", quote(name))
}

// makeTimestamp takes second 60 for the start of the next minute.
func makeTimestamp(t schema.Type) function {
	return simple(t, func(r *row) error {
		zone, err := loadZone(string(r.bytes(6)))
		if err != nil {
			return fmt.Errorf("%w: %w", err, errors.ErrUnsupported) // so that try_make_timestamp fails too
		}
		c := clock{year: int(r.int(0)), month: int(r.int(1)), day: int(r.int(2)), hour: int(r.int(3)), minute: int(r.int(4))}
		minute, ok := c.value(t.Kind)
		micros, fits := addChecked(minute, r.int(5))
		if !ok || !fits || min(r.int(3), r.int(4), r.int(5)) < 0 || r.int(5) > microsPerMinute {
			return fmt.Errorf("there is no time %d-%02d-%02d %02d:%02d with %g seconds", c.year, c.month, c.day, c.hour, c.minute, float64(r.int(5))/microsPerSecond)
		}
		return r.putChecked(clockToInstant(micros, zone))
	}, timestampParts...).optional(bytesOf(stringType, "UTC"))
}

// timestampParts holds the types of year, month, day, hour, minute, seconds and zone.
var timestampParts = []schema.Type{intType, intType, intType, intType, intType, secondsType, stringType}

func convertZone(r *row) error {
	from, fromErr := loadZone(string(r.bytes(0)))
	to, toErr := loadZone(string(r.bytes(1)))
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	instant, ok := clockToInstant(r.int(2), from)
	_, offset := time.UnixMicro(instant).In(to).Zone()
	local, fits := addChecked(instant, int64(offset)*microsPerSecond)
	return r.putChecked(local, ok && fits)
}
