package parquetio

import (
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Spark before 3.0, and later ones when asked, count days in a calendar that is
// Julian until October 1582. These footer keys tell.
const (
	sparkVersionKey     = "org.apache.spark.version"
	sparkLegacyKey      = "org.apache.spark.legacyDateTime"
	sparkLegacyInt96Key = "org.apache.spark.legacyINT96"
	sparkTimeZoneKey    = "org.apache.spark.timeZone"
)

const (
	firstGregorianDay = -141_427 // 1582-10-15
	// Before 1900 the old calendar's offsets from UTC differ too, by zone.
	firstZoneSafeMicros = -25_567 * scalar.MicrosPerDay
)

var utcZoneNames = []string{"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "UCT", "Etc/UCT", "Universal", "Zulu"}

// calendarDeclaration returns the footer entry by which Spark knows that a file's
// dates are proleptic Gregorian: a version of its own that wrote them so. Without
// it, Spark refuses or shifts old dates. A file without dates needs none.
func calendarDeclaration(fields schema.Schema) []format.KeyValue {
	if !fields.Contains(schema.Date) && !fields.Contains(schema.Timestamp) {
		return nil
	}
	return []format.KeyValue{{Key: sparkVersionKey, Value: "3.1.0"}}
}

func (f *File) footerValue(key string) (string, bool) {
	for _, entry := range f.meta.KeyValueMetadata {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// markLegacyCalendar flags the leaves whose old dates need rebasing.
func (f *File) markLegacyCalendar() {
	version, _ := f.footerValue(sparkVersionKey)
	majorText, rest, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(majorText)
	if err != nil {
		return
	}
	_, dates := f.footerValue(sparkLegacyKey)
	_, int96 := f.footerValue(sparkLegacyInt96Key)
	for _, leaf := range f.leaves {
		switch {
		case leaf.storage == storedInt96:
			leaf.legacy = int96 || major < 3 || major == 3 && strings.HasPrefix(rest, "0.")
		case leaf.typ.Kind == schema.Date, leaf.typ.Kind == schema.Timestamp:
			leaf.legacy = dates || major < 3
		}
	}
}

// rebaseStep gives old dates the day, month and year that their writer meant.
// Old timestamps are rebased if the writer's zone was UTC, and otherwise refused.
func (f *File) rebaseStep(leaf *node) conversionStep {
	zone, _ := f.footerValue(sparkTimeZoneKey)
	utc := slices.Contains(utcZoneNames, zone)
	return func(v *denseValues) *badValue {
		for i, t := range v.Ints {
			switch {
			case leaf.typ.Kind == schema.Date:
				v.Ints[i] = rebaseDay(t)
			case t >= firstZoneSafeMicros:
			case utc:
				day, rest := scalar.SplitDay(t)
				v.Ints[i] = rebaseDay(day)*scalar.MicrosPerDay + rest
			default:
				return &badValue{i, string(scalar.AppendTimestamp(nil, t, true)),
					"is before 1900 in Spark's legacy calendar, where its meaning depends on the writer's time zone; " +
						"rewrite the file with Spark's rebase modes for writing set to CORRECTED"}
			}
		}
		return nil
	}
}

// rebaseDay returns the proleptic Gregorian day that is spelt like the given day
// of the hybrid calendar. A 29 February that only the Julian calendar has becomes 1 March.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	const marchOfYear0 = -719_470 // in the Julian calendar
	const daysIn4Years = 1461
	year := scalar.FloorDiv(4*(day-marchOfYear0)+3, daysIn4Years) // starting in March
	return day + 2 - scalar.FloorDiv(year, 100) + scalar.FloorDiv(year, 400)
}
