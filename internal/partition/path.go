package partition

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// NullDirectory is the value that stands for null in a directory's name.
const NullDirectory = "__HIVE_DEFAULT_PARTITION__"

// Directory returns name=value, escaped as Hive does it. An empty value is null.
func Directory(name, value string) string {
	switch value {
	case "":
		value = NullDirectory
	case NullDirectory:
		value = "%5F" + value[1:]
	default:
		value = escape(value, hiveEscapes)
	}
	return escape(name, hiveEscapes) + "=" + value
}

// StoredDirectory is Directory for the files that a log names. Spark's VACUUM and
// delta-rs each spell a file's path anew, and compare it as text with the log's. So
// this escapes all but the few characters that both spell as EncodePath does.
func StoredDirectory(name, value string) string {
	return escape(Directory(name, value), func(r rune) bool { return r != '%' && logEscapes(r) })
}

func hiveEscapes(r rune) bool {
	return r < ' ' || r == 0x7f || r == utf8.RuneError || strings.ContainsRune(`"#%'*/:=?\{[]^`, r)
}

// EncodePath turns an object's name into the URI form that the log uses. It
// leaves alone what delta-rs does. That spells a path anew when it removes a file, and
// compares paths as text, so under another spelling it would still read the rows.
func EncodePath(name string) string { return escape(name, logEscapes) }

func logEscapes(r rune) bool {
	alphanumeric := r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	return !alphanumeric && !strings.ContainsRune("-._~/=!$&()+,;@", r)
}

var escapedRun = regexp.MustCompile(`(%[[:xdigit:]]{2})+`)

// SparkPath returns a log's path with its escapes as Spark's VACUUM spells them
// when it lists the file. If the two differ, VACUUM takes the file for an orphan.
func SparkPath(logPath string) string {
	if !strings.Contains(logPath, "%") || strings.HasPrefix(logPath, "/") { // Spark respells the latter itself
		return logPath
	}
	return escapedRun.ReplaceAllStringFunc(logPath, func(run string) string {
		text, _ := url.PathUnescape(run) // the pattern admits only valid escapes
		if !utf8.ValidString(text) {
			return run
		}
		return escape(text, javaEscapes)
	})
}

// javaEscapes follows java.net.URI, which leaves most of Unicode as it is.
func javaEscapes(r rune) bool {
	if r >= utf8.RuneSelf {
		return unicode.In(r, unicode.Z, unicode.Cc)
	}
	return logEscapes(r) && !strings.ContainsRune("'*:", r)
}

// DecodePath undoes the log's URI encoding, once. It leaves + alone.
func DecodePath(logPath string) (string, error) {
	name, err := url.PathUnescape(logPath)
	if err != nil {
		return "", fmt.Errorf("path %q in the log: %w", logPath, err)
	}
	return name, nil
}

func escape(s string, escapes func(rune) bool) string {
	if !strings.ContainsFunc(s, escapes) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if escapes(r) {
			for _, b := range []byte(s[:size]) {
				out = fmt.Appendf(out, "%%%02X", b)
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}
