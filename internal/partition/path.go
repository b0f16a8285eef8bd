package partition

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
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

// StoredDirectory is Directory for the files that a log names. It escapes spaces
// too, for the sake of delta-rs: see EncodePath, which may not leave one as it is.
func StoredDirectory(name, value string) string {
	return PortableName(strings.ReplaceAll(Directory(name, value), " ", "%20"))
}

// PortableName writes as ~XX each byte of a character that no log can spell for
// all engines: Spark's VACUUM needs it raw, and delta-rs's removes need it escaped.
// It avoids %XX, under which delta-rs's merge leaves the old rows behind.
func PortableName(name string) string {
	return escapeWith('~', name, func(r rune) bool { return r >= utf8.RuneSelf || logEscapes(r) != javaEscapes(r) })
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

func escape(s string, escapes func(rune) bool) string { return escapeWith('%', s, escapes) }

func escapeWith(mark rune, s string, escapes func(rune) bool) string {
	if !strings.ContainsFunc(s, escapes) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if escapes(r) {
			for _, b := range []byte(s[:size]) {
				out = fmt.Appendf(out, "%c%02X", mark, b)
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

// JoinDirectories returns the path of nested directories. Readers take partition
// values from the log, so a path that would be too long is replaced by a hash.
func JoinDirectories(names []string) string {
	// A directory's name may have 255 bytes on disk, and a whole key 1,024 on S3.
	const maxDirectoryName, maxPartitionPath = 255, 512
	dir := strings.Join(names, "/")
	if len(dir) > maxPartitionPath || slices.ContainsFunc(names, func(n string) bool { return len(n) > maxDirectoryName }) {
		return fmt.Sprintf("partition-%.16x", sha256.Sum256([]byte(dir)))
	}
	return dir
}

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
