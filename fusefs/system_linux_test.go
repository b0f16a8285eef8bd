package fusefs

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseMounts(t *testing.T) {
	got := parseMounts(`22 1 8:1 / / rw shared:1 master:2 - ext4 /dev/sda1 rw
damaged - line
40 22 0:300 /shop /mnt/my\040lake rw - fuse.deltafs s3://bucket/a\134b rw,user_id=0
41 22 0:301 / /theirs rw - fuse.deltafs s3://b rw,user_id=54321,group_id=0
`)
	want := []mountInfo{
		{point: "/", root: "/", source: "/dev/sda1", device: unix.Mkdev(8, 1)},
		{point: "/mnt/my lake", root: "/shop", source: `s3://bucket/a\b`, device: unix.Mkdev(0, 300), ours: true, trusted: true},
		{point: "/theirs", root: "/", source: "s3://b", device: unix.Mkdev(0, 301), ours: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
