// Package printable escapes text that came from a name, a file or a log, so
// that it cannot steer a terminal or forge a line of a log.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes control characters, and bytes that are not UTF-8, as Go does in a string.
func Line(s string) string { return escape(s, "") }

// Text is Line for several lines: it keeps line breaks and tabs.
func Text(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		stray := r == utf8.RuneError && n == 1
		if stray || unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}
