package spool

import (
	"fmt"
	"syscall"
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
