package fusefs

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/scalar"
)

// The extensions of the files that show a version.
const (
	schemaExtension = "schema.json"
	countExtension  = "count"
)

var (
	viewExtensions    = []string{"csv", "tsv", "jsonl", "parquet", "xlsx"}
	versionExtensions = append([]string{schemaExtension, countExtension}, viewExtensions...)
	logExtensions     = []string{"csv", "jsonl"} // of changes and history
)

// cutExtension splits off one of the extensions. Without one, stem is the name.
func cutExtension(name string, extensions []string) (stem, extension string) {
	i := slices.IndexFunc(extensions, func(e string) bool { return strings.HasSuffix(name, "."+e) })
	if i < 0 {
		return name, ""
	}
	return strings.TrimSuffix(name, "."+extensions[i]), extensions[i]
}

// parseVersion reads a version's number, which has one spelling.
func parseVersion(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && strconv.FormatInt(n, 10) == text
}

// parseRange reads N or A-B.
func parseRange(text string) (from, to int64, ok bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, fromOK := parseVersion(first)
	to, toOK := parseVersion(last)
	return from, to, fromOK && toOK && from <= to
}

// parseTime reads a date, or a date and a time with T or a space between them.
// Without a zone it is in UTC, and a date alone is its first instant.
// It may also be without dashes and colons.
func parseTime(text string) (time.Time, bool) {
	if t, ok := scalar.ParseCompactTime(text); ok {
		return t, true
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if t, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return t, true
			}
		}
	}
	t, err := time.Parse(time.DateOnly, text)
	return t, err == nil
}
