package local

import (
	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

// removeHadoopChecksum removes the .NAME.crc that Spark puts beside each file on a
// local disk. Spark would check the next file of that name against it, and fail.
func removeHadoopChecksum(dir int, name string) {
	_ = eintr.Retry(func() error { return unix.Unlinkat(dir, "."+name+".crc", 0) }) // seldom there
}
