package readcache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/deltafs/deltafs/internal/storage"
)

// reader is one user of an object.
type reader struct {
	ctx    context.Context
	object *object
	leave  func()
}

func (r *reader) Size() int64 { return r.object.size }

func (r *reader) Close() error {
	r.leave()
	return nil
}

// LocalFile returns nil until the object is whole.
func (r *reader) LocalFile() *os.File {
	if !r.object.whole.Load() {
		return nil
	}
	return r.object.file.File
}

func (r *reader) ReadAt(p []byte, off int64) (int, error) {
	o := r.object
	if off < 0 {
		return 0, fs.ErrInvalid
	} else if off >= o.size {
		return 0, io.EOF
	}
	n := min(int64(len(p)), o.size-off)
	err := o.await(r.ctx, off, n)
	if err == nil {
		_, err = storage.NewFileReader(o.file.File, o.size).ReadAt(p[:n], off)
	} else if errors.Is(err, errDisk) {
		err = o.remote.ReadRange(r.ctx, &sliceWriter{p[:n]}, off, n)
	}
	if err != nil {
		return 0, err
	} else if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return int(n), nil
}

type sliceWriter struct{ room []byte }

func (w *sliceWriter) Write(p []byte) (int, error) {
	n := copy(w.room, p)
	if w.room = w.room[n:]; n < len(p) {
		return n, io.ErrShortBuffer
	}
	return n, nil
}

func copyAll(ctx context.Context, w io.Writer, r storage.Reader) error {
	if ranged, ok := r.(storage.RangeReader); ok {
		return ranged.ReadRange(ctx, w, 0, r.Size())
	}
	_, err := io.Copy(w, io.NewSectionReader(r, 0, r.Size()))
	return err
}
