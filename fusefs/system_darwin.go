package fusefs

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// mounts takes every macFUSE mount for ours, since the type has no room for a subtype.
func mounts() []mountInfo {
	n, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	stats := make([]unix.Statfs_t, max(n, 0))
	n, _ = unix.Getfsstat(stats, unix.MNT_NOWAIT)
	var all []mountInfo
	for _, st := range stats[:min(max(n, 0), len(stats))] {
		all = append(all, mountInfo{
			point: unix.ByteSliceToString(st.Mntonname[:]), source: unix.ByteSliceToString(st.Mntfromname[:]), root: "/",
			device: uint64(st.Fsid.Val[0]), ours: strings.Contains(unix.ByteSliceToString(st.Fstypename[:]), "fuse"),
		})
	}
	return all
}

// detach takes a mount out of the tree, even if it is busy.
func detach(point string) error {
	if err := unix.Unmount(point, unix.MNT_FORCE); err != nil {
		return fmt.Errorf("unmount %s: %w", point, err)
	}
	return nil
}

func (m mountInfo) end(time.Duration) error { return detach(m.point) }

func explainMountFailure(point string, cause error) error {
	return fmt.Errorf("mount %s: %w: deltafs needs macFUSE (brew install --cask macfuse)", point, cause)
}

// macOS has no controls for a connection, and no passthrough.

func (mountInfo) abort()                           {}
func (mountInfo) raiseReadAhead()                  {}
func (*filesystem) registerBacking(*os.File) int32 { return 0 }
func (*filesystem) unregisterBacking(int32)        {}
