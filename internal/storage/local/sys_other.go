//go:build !linux

package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const statFlags = unix.O_RDONLY | unix.O_NONBLOCK

func openWithoutLinks(string, int) (int, error) { return -1, errors.ErrUnsupported }
func renameNoReplace(int, string, string) error { return errors.ErrUnsupported }
func revalidate(int, string) bool               { return false }
func startWriteback(*os.File, int64, int64)     {}
