package served

import (
	"context"
	"io"
)

// streamer is a File that can write its bytes in order more cheaply than a Handle reads them.
type streamer interface {
	Stream(ctx context.Context, w io.Writer) error
}

// Stream writes all of a file to w.
func Stream(ctx context.Context, w io.Writer, f File) error {
	if s, ok := f.(streamer); ok {
		return s.Stream(ctx, w)
	}
	h, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer h.Close()
	buf := make([]byte, 128<<10)
	for off := int64(0); ; off += int64(len(buf)) {
		n, readErr := h.ReadAt(ctx, buf, off)
		if readErr != nil && readErr != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return readErr
		}
		if _, err := w.Write(buf[:n]); err != nil || readErr != nil {
			return err
		}
	}
}
