package expr

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"sync"
	"time"
	_ "time/tzdata" // a static binary cannot count on the system's zones

	"github.com/deltafs/deltafs/internal/scalar"
)

// shortZones holds the abbreviations that Java takes for zones.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", //nolint:misspell // Java names a zone so
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh", "EST": "-05:00", "MST": "-07:00", "HST": "-10:00", "Z": "UTC", "UT": "UTC",
}

// zoneOffset matches +1, -0130 and GMT+1:30:15. Its groups are the sign, then
// hours, minutes and seconds in either spelling.
var zoneOffset = regexp.MustCompile(`^(?:UTC?|GMT)?([+-])(?:(\d\d?)(?::(\d\d?)(?::(\d\d))?)?|(\d\d)(\d\d)(\d\d)?)$`)

// zones holds the zones that were found. There are only so many spellings.
var zones sync.Map

// loadZone takes an offset, perhaps after UTC or GMT, or a name such as Europe/Paris.
func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone := findZone(cmp.Or(shortZones[name], name))
	if zone == nil {
		return nil, fmt.Errorf("unknown time zone %s", quote(name))
	}
	zones.Store(name, zone)
	return zone, nil
}

func findZone(name string) *time.Location {
	parts := zoneOffset.FindStringSubmatch(name)
	if parts == nil {
		if name == "" || name == "Local" || name[0] < 'A' || name[0] > 'Z' || path.Clean(name) != name {
			return nil
		}
		zone, _ := time.LoadLocation(name)
		return zone
	}
	number := func(group int) int { n, _ := strconv.Atoi(parts[group] + parts[group+3]); return n }
	seconds := number(2)*3600 + number(3)*60 + number(4)
	if seconds > 18*3600 || number(3) > 59 || number(4) > 59 {
		return nil
	}
	if parts[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone("", seconds)
}

// clockToInstant converts a wall clock's reading. One that a change of offset
// skips or repeats is read with the offset before the change.
func clockToInstant(micros int64, zone *time.Location) (int64, bool) {
	seconds := scalar.FloorDiv(micros, microsPerSecond)
	offsetAt := func(instant int64) int64 {
		_, offset := time.Unix(instant, 0).In(zone).Zone()
		return int64(offset)
	}
	const day = microsPerDay / microsPerSecond
	offset, later := offsetAt(seconds-day), offsetAt(seconds+day)
	if offsetAt(seconds-offset) != offset && offsetAt(seconds-later) == later {
		offset = later
	}
	return subChecked(micros, offset*microsPerSecond)
}
