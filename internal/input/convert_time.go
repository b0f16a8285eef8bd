package input

import (
	"errors"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// dateTime appends a date or a timestamp. If the order of its parts is in
// doubt it asks settle, which may be nil, what the rest of the file shows.
func (c *converter) dateTime(dst *batch.Column, text []byte, format codec.DateFormat, settle func(shortYear bool) codec.DateFormat) *refusal.Fault {
	if dst.Type.Kind == schema.Date {
		if days, err := scalar.ParseDate(text); err == nil {
			dst.AppendInt(days)
			return nil
		}
	}
	micros, zoned, ok := scanTimestamp(text)
	var err error
	if !ok {
		micros, zoned, err = scalar.ParseTimestamp(text)
	}
	if errors.Is(err, scalar.ErrSyntax) {
		c.scratch[0], _, err = codec.RespellDate(c.scratch[0][:0], text, format)
		if short := errors.Is(err, codec.ErrShortYear); settle != nil && (short || errors.Is(err, codec.ErrDateOrder)) {
			c.scratch[0], _, err = codec.RespellDate(c.scratch[0][:0], text, settle(short))
		}
		if err == nil {
			micros, zoned, err = scalar.ParseTimestamp(c.scratch[0])
		}
	}
	if errors.Is(err, scalar.ErrInexact) && c.settings.TruncateNanoseconds {
		c.note(truncatedNanoseconds)
	} else if err != nil {
		return dateFault(err, dst.Type)
	}
	return c.applyZone(dst, micros, zoned)
}

var (
	truncatedNanoseconds = remark{"dropped the digits of times beyond microseconds, as %s says", codec.SettingsPrefix + "nanoseconds"}
	nanosecondsRemedy    = "to drop them, " + codec.SetProperty("nanoseconds", "truncate")
)

func dateFault(err error, t schema.Type) *refusal.Fault {
	var remedy string
	switch {
	case errors.Is(err, codec.ErrDateOrder):
		remedy = "dd/MM/yyyy or MM/dd/yyyy"
	case errors.Is(err, codec.ErrShortYear):
		remedy = "dd/MM/yy, MM/dd/yy or yy/MM/dd"
	case errors.Is(err, codec.ErrSerialDate):
		remedy = "excel or excel1904"
	case errors.Is(err, scalar.ErrRange):
		return &refusal.Fault{Rule: "there is no such " + t.String()}
	case errors.Is(err, scalar.ErrInexact):
		return &refusal.Fault{Rule: "digits beyond microseconds would be lost", Remedy: nanosecondsRemedy}
	default:
		return faultOf(err, t)
	}
	return &refusal.Fault{
		Kind:   refusal.AmbiguousValue,
		Rule:   "ambiguous date: " + err.Error(),
		Remedy: "write dates as 2024-01-31, or " + codec.SetProperty("dateFormat", remedy),
	}
}

// applyZone appends an instant if zoned, and otherwise a reading of the clock.
func (c *converter) applyZone(dst *batch.Column, micros int64, zoned bool) *refusal.Fault {
	zone, kind := c.settings.Zone, dst.Type.Kind
	switch {
	case kind == schema.Timestamp && !zoned && zone != nil:
		var fault *refusal.Fault
		if micros, fault = instantIn(zone, micros); fault != nil {
			return fault
		}
	case kind != schema.Timestamp && zoned && zone == nil:
		return &refusal.Fault{
			Rule:   "the time has a zone, and the column's type, " + kind.String() + ", has none",
			Remedy: codec.SetProperty("timezone", "the zone whose clock the column follows"),
		}
	case kind != schema.Timestamp && zoned:
		micros += offsetAt(zone, micros)
	}
	if kind == schema.Date {
		days, clock := scalar.SplitDay(micros)
		if clock != 0 {
			return &refusal.Fault{Kind: refusal.WrongType, Rule: "the time of day would be lost in the column's type, date"}
		}
		micros = days
	}
	dst.AppendInt(micros)
	return nil
}

// instantIn returns the one instant at which the clocks of zone show clock.
func instantIn(zone *time.Location, clock int64) (int64, *refusal.Fault) {
	before, after := offsetAt(zone, clock-scalar.MicrosPerDay), offsetAt(zone, clock+scalar.MicrosPerDay)
	early, late := offsetAt(zone, clock-before) == before, offsetAt(zone, clock-after) == after
	switch {
	case early && (!late || before == after):
		return clock - before, nil
	case late && !early:
		return clock - after, nil
	}
	kind, rule := refusal.Other, "the clocks of "+zone.String()+" skipped this time"
	if early {
		kind, rule = refusal.AmbiguousValue, "ambiguous time: the clocks of "+zone.String()+" showed it twice"
	}
	return 0, &refusal.Fault{Kind: kind, Rule: rule, Remedy: "write its offset, such as +01:00, or check " + codec.SettingsPrefix + "timezone"}
}

func offsetAt(zone *time.Location, micros int64) int64 {
	_, seconds := time.UnixMicro(micros).In(zone).Zone()
	return int64(seconds) * 1e6
}
