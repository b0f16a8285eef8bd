package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	addDays = simple(dateType, func(r *row) error { return r.putInt(r.int(0) + r.int(1)) }, dateType, intType)
	dayDiff = simple(intType, func(r *row) error { return r.putInt(r.int(0) - r.int(1)) }, dateType, dateType)
)

var timeFunctions = catalog{
	"year": timePart("year"), "quarter": timePart("quarter"), "month": timePart("month"),
	"day": timePart("day"), "dayofmonth": timePart("day"), "dayofweek": timePart("dow"), "weekday": timePart("weekday"),
	"dayofyear": timePart("doy"), "weekofyear": timePart("week"),
	"hour": timePart("hour"), "minute": timePart("minute"), "second": timePart("second"),
	"date_part": {2, 2, false, datePart}, "datepart": {2, 2, false, datePart},
	"date_trunc": {2, 2, false, func(args []*node) (*node, error) { return truncateTime(args[1], args[0], timestampType) }},
	"trunc":      {2, 2, false, func(args []*node) (*node, error) { return truncateTime(args[0], args[1], dateType) }},

	"date_add": addDays, "dateadd": addDays, "datediff": dayDiff, "date_diff": dayDiff,
	"date_sub":       simple(dateType, func(r *row) error { return r.putInt(r.int(0) - r.int(1)) }, dateType, intType),
	"add_months":     simple(dateType, func(r *row) error { return r.putMoved(0, unitMonth, r.int(1)) }, dateType, intType),
	"months_between": simple(doubleType, monthsBetween, timestampType, timestampType, booleanType).optional(boolOf(true)),
	"timestampadd":   {3, 3, false, timestampAdd},
	"timestampdiff":  {3, 3, false, timestampDiff},
	"last_day":       simple(dateType, lastDay, dateType),
	"make_date":      simple(dateType, makeDate, intType, intType, intType),

	"unix_date":           simple(intType, func(r *row) error { return r.putInt(r.int(0)) }, dateType),
	"date_from_unix_date": simple(dateType, func(r *row) error { return r.putInt(r.int(0)) }, intType),
	"unix_seconds":        sinceEpoch(microsPerSecond), "unix_millis": sinceEpoch(1000), "unix_micros": sinceEpoch(1),
	"timestamp_millis": fromEpoch(1000), "timestamp_micros": fromEpoch(1),
	"timestamp_seconds":  {1, 1, false, fromSeconds},
	"from_utc_timestamp": {2, 2, false, withPattern(timestampType, loadZone, fromUTC, timestampType, stringType)},
	"to_utc_timestamp":   {2, 2, false, withPattern(timestampType, loadZone, toUTC, timestampType, stringType)},

	"to_date":          {1, 2, false, toTime(dateType, false)},
	"to_timestamp":     {1, 2, false, toTime(timestampType, false)},
	"try_to_timestamp": {1, 2, false, toTime(timestampType, true)},
	"to_timestamp_ltz": {1, 2, false, toTime(timestampType, false)},
	"to_timestamp_ntz": {1, 2, false, toTime(localTimestampType, false)},
	"date_format":      {2, 2, false, formatTime},
	"from_unixtime":    function{2, 2, false, fromUnixTime}.optional(defaultTimeFormat),
	"unix_timestamp":   function{2, 2, false, unixTimestamp}.optional(defaultTimeFormat),

	"to_unix_timestamp": function{2, 2, false, unixTimestamp}.optional(defaultTimeFormat),
}

func timestampTime(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
func dateTime(days int64) time.Time        { return time.Unix(days*(microsPerDay/microsPerSecond), 0).UTC() }

// dayAndTime returns a date or timestamp argument as days and microseconds since midnight.
func (r *row) dayAndTime(arg int) (days, rest int64) {
	if r.args[arg].Type.Kind == schema.Date {
		return r.int(arg), 0
	}
	return scalar.SplitDay(r.int(arg))
}

func joinDay(days, rest int64) (int64, bool) {
	midnight, dayFits := mulChecked(days, microsPerDay)
	micros, fits := addChecked(midnight, rest)
	return micros, dayFits && fits
}

// putTime appends to a date or timestamp column.
func (r *row) putTime(days, rest int64) error {
	if r.out.Type.Kind == schema.Date {
		return r.putInt(days)
	}
	return r.putChecked(joinDay(days, rest))
}

// weekday counts from 0 for Monday.
func weekday(days int64) int64 { return floorMod(days+3, 7) }

var timeParts = map[string]func(days, rest int64) int{
	"year":       func(days, _ int64) int { year, _, _ := scalar.Civil(days); return year },
	"quarter":    func(days, _ int64) int { _, month, _ := scalar.Civil(days); return (month + 2) / 3 },
	"month":      func(days, _ int64) int { _, month, _ := scalar.Civil(days); return month },
	"day":        func(days, _ int64) int { _, _, day := scalar.Civil(days); return day },
	"yearofweek": func(days, _ int64) int { year, _ := dateTime(days).ISOWeek(); return year },
	"week":       func(days, _ int64) int { _, week := dateTime(days).ISOWeek(); return week },
	"doy":        func(days, _ int64) int { return dateTime(days).YearDay() },
	"dow":        func(days, _ int64) int { return int(weekday(days+1)) + 1 },
	"dow_iso":    func(days, _ int64) int { return int(weekday(days)) + 1 },
	"weekday":    func(days, _ int64) int { return int(weekday(days)) },
	"hour":       func(_, rest int64) int { return int(rest / microsPerHour) },
	"minute":     func(_, rest int64) int { return int(rest / microsPerMinute % 60) },
	"second":     func(_, rest int64) int { return int(rest / microsPerSecond % 60) },
}

var partAliases = map[string]string{
	"y": "year", "yr": "year", "yy": "year", "yyyy": "year", "qtr": "quarter", "mon": "month", "mm": "month",
	"w": "week", "d": "day", "dd": "day", "dayofweek": "dow", "dayofweek_iso": "dow_iso", "h": "hour", "hr": "hour",
	"m": "minute", "min": "minute", "s": "second", "sec": "second",
}

// partName returns the usual name of the part or period that a constant spells.
func partName(n *node) (string, error) {
	name, err := literalText(n, "unit")
	if name = strings.ToLower(name); len(name) > 1 {
		name = strings.TrimSuffix(name, "s")
	}
	if usual, ok := partAliases[name]; ok {
		return usual, err
	}
	return name, err
}

func timePart(name string) function {
	return function{1, 1, false, func(args []*node) (*node, error) {
		arg, err := temporal(args[0])
		if isOfClock := name == "hour" || name == "minute" || name == "second"; !isOfClock && args[0].typ.Kind == schema.String {
			arg, err = coerce(args[0], dateType) // which drops a zone
		}
		if err != nil {
			return nil, err
		}
		part := timeParts[name]
		return apply(node{typ: intType, args: []*node{arg}, ordered: name == "year"}, eachRow(intType, strict(func(r *row) error {
			return r.putInt(int64(part(r.dayAndTime(0))))
		}))), nil
	}}
}

// datePart gives seconds with their fraction, unlike the function second.
func datePart(args []*node) (*node, error) {
	name, err := partName(args[0])
	switch {
	case err != nil:
		return nil, err
	case timeParts[name] == nil:
		return nil, fmt.Errorf("unknown part of a time %q", name)
	case name != "second":
		return timePart(name).build(args[1:])
	}
	return simple(schema.DecimalOf(8, 6), func(r *row) error {
		r.out.AppendDecimal(batch.Int128Of(floorMod(r.int(0), microsPerMinute)))
		return nil
	}, timestampType).build(args[1:])
}

func namedPeriod(n *node) (period, error) {
	name, err := partName(n)
	p, known := periods[name]
	if err == nil && !known {
		err = fmt.Errorf("unknown unit of time %q", name)
	}
	return p, err
}

var truncationAliases = map[string]string{"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}

// truncateTime goes back to the start of a period, and gives null for an unknown one.
func truncateTime(arg, name *node, t schema.Type) (*node, error) {
	find := func(name string) (period, error) {
		name = strings.ToLower(name)
		if p := periods[cmp.Or(truncationAliases[name], name)]; t.Kind != schema.Date || p.unit.isMonths() || p.length > microsPerDay {
			return p, nil
		}
		return period{}, nil
	}
	text, err := literalText(name, "unit")
	p, _ := find(text)
	if err != nil || p.unit == noUnit {
		return withPattern(t, find, startOfPeriod, t, stringType)([]*node{arg, name})
	}
	if arg, err = coerce(arg, t); err != nil {
		return nil, err
	}
	return apply(node{typ: t, args: []*node{arg}, ordered: true}, eachRow(t, strict(func(r *row) error { return startOfPeriod(r, p) }))), nil
}

// startOfPeriod starts weeks on Monday.
func startOfPeriod(r *row, p period) error {
	days, rest := r.dayAndTime(0)
	switch {
	case p.unit == noUnit:
		return r.putNull()
	case p.unit.isMonths():
		year, month, _ := scalar.Civil(days)
		first, ok := scalar.Days(year, month-(month-1)%int(p.length), 1)
		if !ok {
			return r.overflow()
		}
		return r.putTime(first, 0)
	case p.length > microsPerDay:
		return r.putTime(days-weekday(days), 0)
	}
	return r.putTime(days, rest-rest%p.length)
}

func timestampAdd(args []*node) (*node, error) {
	p, err := namedPeriod(args[0])
	if err != nil {
		return nil, err
	}
	t := timestampType
	if args[2].typ.Kind == schema.TimestampNTZ {
		t = localTimestampType
	}
	return simple(t, func(r *row) error {
		amount, ok := mulChecked(r.int(0), p.length)
		if !ok {
			return r.overflow()
		}
		return r.putMoved(1, p.unit, amount)
	}, longType, t).build(args[1:])
}

// monthAndOffset returns a timestamp argument as a count of months and the microseconds into the last.
func (r *row) monthAndOffset(arg int) (months, offset int64, isLastDay bool) {
	days, rest := r.dayAndTime(arg)
	year, month, day := scalar.Civil(days)
	return int64(year*12 + month), int64(day-1)*microsPerDay + rest, day == scalar.DaysIn(year, month)
}

// timestampDiff counts whole periods.
func timestampDiff(args []*node) (*node, error) {
	p, err := namedPeriod(args[0])
	if err != nil {
		return nil, err
	}
	return simple(longType, func(r *row) error {
		if !p.unit.isMonths() {
			micros, ok := subChecked(r.int(1), r.int(0))
			return r.putChecked(micros/p.length, ok)
		}
		start, startOffset, _ := r.monthAndOffset(0)
		end, endOffset, _ := r.monthAndOffset(1)
		partial := toInt(end > start && endOffset < startOffset) - toInt(end < start && endOffset > startOffset)
		return r.putInt((end - start - int64(partial)) / p.length)
	}, timestampType, timestampType).build(args[1:])
}

// monthsBetween takes a month as 31 days, unless both times are on the same or the last day of theirs.
func monthsBetween(r *row) error {
	end, endOffset, endIsLast := r.monthAndOffset(0)
	start, startOffset, startIsLast := r.monthAndOffset(1)
	months := float64(end - start)
	if endOffset/microsPerDay != startOffset/microsPerDay && (!endIsLast || !startIsLast) {
		months += float64(endOffset/microsPerSecond-startOffset/microsPerSecond) / (31 * microsPerDay / microsPerSecond)
	}
	if r.bool(2) {
		months = math.Floor(float64(months*1e8)+0.5) / 1e8
	}
	return r.putFloat(months)
}

func lastDay(r *row) error {
	year, month, day := scalar.Civil(r.int(0))
	return r.putInt(r.int(0) + int64(scalar.DaysIn(year, month)-day))
}

func makeDate(r *row) error {
	days, ok := scalar.Days(int(r.int(0)), int(r.int(1)), int(r.int(2)))
	if !ok {
		return fmt.Errorf("there is no date %d-%02d-%02d", r.int(0), r.int(1), r.int(2))
	}
	return r.putInt(days)
}

func sinceEpoch(micros int64) function {
	return simple(longType, func(r *row) error { return r.putInt(scalar.FloorDiv(r.int(0), micros)) }, timestampType)
}

func fromEpoch(micros int64) function {
	return simple(timestampType, func(r *row) error { return r.putChecked(mulChecked(r.int(0), micros)) }, longType)
}

// fromSeconds, unlike a cast, fails on an integer that is too large and on a decimal that is too fine.
func fromSeconds(args []*node) (*node, error) {
	seconds, err := numeric(args[0])
	if err != nil {
		return nil, err
	}
	if seconds.typ.Kind.IsInteger() {
		return fromEpoch(microsPerSecond).build(args)
	}
	if seconds.typ.Scale > secondsType.Scale {
		seconds = rowwise(seconds.typ, func(r *row) error {
			if places, _ := exactValue(r.at(0)).FloatPrec(); places > secondsType.Scale {
				return errors.New("the seconds have a fraction of a microsecond")
			}
			return r.putCopy(r.at(0))
		}, seconds)
	}
	return cast(seconds, timestampType, false)
}

func fromUTC(r *row, zone *time.Location) error {
	_, offset := time.UnixMicro(r.int(0)).In(zone).Zone()
	return r.putChecked(addChecked(r.int(0), int64(offset)*microsPerSecond))
}

func toUTC(r *row, zone *time.Location) error { return r.putChecked(clockToInstant(r.int(0), zone)) }
