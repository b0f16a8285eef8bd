package spool

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

// Error is a failure with the errno that a caller should see.
type Error struct {
	Errno syscall.Errno
	// Reason is for the log. It is empty where the errno says it all, or where
	// the cause has been logged already.
	Reason string
}

func (e *Error) Error() string {
	if e.Reason == "" {
		return e.Errno.Error()
	}
	return e.Reason
}

func (e *Error) Unwrap() error { return e.Errno }

func errno(code syscall.Errno) error { return &Error{Errno: code} }

func refusal(code syscall.Errno, format string, args ...any) *Error {
	return &Error{Errno: code, Reason: fmt.Sprintf(format, args...)}
}

// Printable escapes the control characters and stray bytes in s, so that a name
// cannot steer a terminal or forge a line of a log.
func Printable(s string) string { return escapeControls(s, "") }

// escapeControls is Printable, but for the characters in keep.
func escapeControls(s, keep string) string {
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
