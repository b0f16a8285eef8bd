//go:build !linux && !darwin

package stall

import "errors"

func socketQueue(int) (int, error) { return 0, errors.ErrUnsupported }
