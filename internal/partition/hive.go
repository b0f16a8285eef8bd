package partition

import (
	"net/url"
	"strings"
)

// ParseDirectory undoes Directory. It reports false for a name that is not COLUMN=VALUE.
func ParseDirectory(dir string) (name, value string, ok bool) {
	if name, value, ok = strings.Cut(dir, "="); !ok || name == "" {
		return "", "", false
	}
	if value == NullDirectory {
		value = ""
	}
	return unescape(name), unescape(value), true
}

// unescape leaves alone, as Hive does, a % that starts no escape.
func unescape(s string) string {
	return escapedRun.ReplaceAllStringFunc(s, func(run string) string {
		text, _ := url.PathUnescape(run) // the pattern admits only valid escapes
		return text
	})
}
