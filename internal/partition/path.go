package partition

import (
	"fmt"
	"net/url"
	"strings"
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
	return strings.ReplaceAll(Directory(name, value), " ", "%20")
}

func hiveEscapes(r rune) bool {
	return r < ' ' || r == 0x7f || r == utf8.RuneError || strings.ContainsRune(`"#%'*/:=?\{[]^`, r)
}

// EncodePath turns an object's name into the URI form that the log uses. It
// leaves alone what delta-rs does. That spells a path anew when it removes a file, and
// compares paths as text, so under another spelling it would still read the rows.
func EncodePath(name string) string {
	return escape(name, func(r rune) bool {
		alphanumeric := r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		return !alphanumeric && !strings.ContainsRune("-._~/=!$&()+,;@", r)
	})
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
