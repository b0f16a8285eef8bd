package scalar

import "time"

// ParseCompactTime reads a time in the basic format of ISO 8601, which has no colons:
// 20240301, 20240301T1200 or 20240301T120005Z. Without a zone it is in UTC.
func ParseCompactTime(text string) (time.Time, bool) {
	const date = "20060102"
	for _, clock := range []string{"T150405", "T1504"} {
		for _, zone := range []string{"Z0700", "Z07", ""} {
			if t, err := time.Parse(date+clock+zone, text); err == nil {
				return t, true
			}
		}
	}
	t, err := time.Parse(date, text)
	return t, err == nil
}
