// Package printable escapes text that came from a name, a file or a log, so
// that it cannot steer a terminal or forge a line of a log.
package printable

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes control characters, and bytes that are not UTF-8, as Go does in a string.
func Line(s string) string { return escape(s, "") }

// Text is Line for several lines: it keeps line breaks and tabs.
func Text(s string) string { return escape(s, "\n\t") }

// Error is the Line of an error's message. Joined errors are parted by semicolons.
func Error(err error) string { return Line(unjoin(err.Error(), err)) }

// unjoin replaces the line breaks that errors.Join put into text, for err and all that it wraps.
func unjoin(text string, err error) string {
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok {
		return text
	}
	for _, part := range joined.Unwrap() {
		text = unjoin(strings.Replace(text, part.Error()+"\n", part.Error()+"; ", 1), part)
	}
	return text
}

// JSON escapes the control characters that JSON allows in a string. The value stays the same.
func JSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r > '~' && isControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		stray := r == utf8.RuneError && n == 1
		if stray || isControl(r) && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}
