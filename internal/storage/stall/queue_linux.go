package stall

import "golang.org/x/sys/unix"

func socketQueue(fd int) (int, error) {
	queued, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(queued), err
}
