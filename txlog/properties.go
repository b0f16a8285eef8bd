package txlog

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
)

const day = 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
}

// ParseInterval parses the value of a retention property, such as
// "interval 7 days" or "1 day 12 hours". It saturates at about 292 years.
func ParseInterval(text string) (time.Duration, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) > 0 && words[0] == "interval" {
		words = words[1:]
	}
	var total float64
	valid := len(words) > 0 && len(words)%2 == 0
	for ; valid && len(words) > 0; words = words[2:] {
		count, err := strconv.ParseFloat(words[0], 64)
		unit, known := intervalUnits[strings.TrimSuffix(words[1], "s")]
		valid = err == nil && known && count >= 0
		total += count * float64(unit)
	}
	switch {
	case !valid:
		return 0, fmt.Errorf(`%q is not an interval such as "interval 7 days" (weeks are the largest unit)`, text)
	case total >= math.MaxInt64:
		return math.MaxInt64, nil
	}
	return time.Duration(total), nil
}

// FileRetention returns how long removed data files are kept:
// delta.deletedFileRetentionDuration, or 7 days.
func (s *Snapshot) FileRetention() (time.Duration, error) {
	return s.interval(deltakey.FileRetention, 7*day)
}

// LogRetention returns how long log entries are kept: delta.logRetentionDuration, or 30 days.
func (s *Snapshot) LogRetention() (time.Duration, error) {
	return s.interval(deltakey.LogRetention, 30*day)
}

func (s *Snapshot) interval(key string, fallback time.Duration) (time.Duration, error) {
	text := s.Property(key)
	if text == "" {
		return fallback, nil
	}
	interval, err := ParseInterval(text)
	if err != nil {
		return 0, fmt.Errorf("property %s: %w", key, err)
	}
	return interval, nil
}
