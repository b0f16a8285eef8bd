// Package eintr repeats system calls that a signal interrupted. The Go runtime
// sends itself signals, and CIFS and FUSE then fail even stat, fsync or rename
// with EINTR. Package os repeats its own calls; each raw one needs this.
//
// Never repeat close, which frees the descriptor whatever it returns.
package eintr

import (
	"errors"
	"syscall"
)

// Retry repeats call for as long as it fails with EINTR.
func Retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// RetryValue is Retry for a call that also returns a value.
func RetryValue[T any](call func() (T, error)) (value T, err error) {
	err = Retry(func() error {
		value, err = call()
		return err
	})
	return value, err
}
