package storage

import (
	"context"
	"io"
	"os"
	"time"
)

// Copy writes all of r to w. Between two files on disk, the kernel moves the bytes.
func Copy(ctx context.Context, w Writer, r Reader) error {
	type fileCopier interface {
		CopyFile(ctx context.Context, from *os.File, size int64) error
	}
	if disk, ok := w.(fileCopier); ok && LocalFile(r) != nil {
		return disk.CopyFile(ctx, LocalFile(r), r.Size())
	}
	if remote, ok := r.(RangeReader); ok && r.Size() > 0 {
		return remote.ReadRange(ctx, w, 0, r.Size())
	}
	_, err := io.Copy(w, io.NewSectionReader(r, 0, r.Size()))
	return err
}

// SetModTime dates an object after its last write, and reports whether the store
// keeps that time to the millisecond. No object store does.
func SetModTime(w Writer, t time.Time) bool {
	disk, ok := w.(interface{ SetModTime(time.Time) bool })
	return ok && disk.SetModTime(t)
}

// SyncDir makes durable the names that others have put in a directory on disk.
func SyncDir(s Store, dir string) error {
	if disk, ok := s.(interface{ Sync(dir string) error }); ok {
		return disk.Sync(dir)
	}
	return nil
}
