package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/eintr"
)

// CopyFile writes the first size bytes of a file, and moves its offset. It uses
// copy_file_range where it can, which shares blocks on a file system with reflinks.
func (w *writer) CopyFile(ctx context.Context, from *os.File, size int64) error {
	if w.err == nil {
		_, w.err = from.Seek(0, io.SeekStart)
	}
	for size > 0 && w.err == nil {
		if w.err = ctx.Err(); w.err != nil {
			break
		}
		w.err = w.disk.do(Step{Op: OpWrite, Path: w.file.Name()}, func() error {
			n, err := io.CopyN(w.file, from, min(size, writebackBytes))
			if n > 0 {
				startWriteback(w.file, w.written, n)
			}
			size, w.written, w.flushed = size-n, w.written+n, w.written+n
			if errors.Is(err, io.EOF) {
				return fmt.Errorf("%s shrank while it was open: %w", from.Name(), io.ErrUnexpectedEOF)
			}
			return err
		})
	}
	return w.err
}

// SetModTime serves storage.SetModTime. Some file systems refuse a time, and some round it.
func (w *writer) SetModTime(t time.Time) bool {
	stamp := unix.NsecToTimeval(t.UnixNano())
	if eintr.Retry(func() error { return unix.Futimes(int(w.file.Fd()), []unix.Timeval{stamp, stamp}) }) != nil {
		return false
	}
	info, err := w.file.Stat()
	return err == nil && info.ModTime().UnixMilli() == t.UnixMilli()
}
