package readcache

import (
	"bytes"
	"context"
	"errors"
	"io"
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
	return storage.ReadWithin(o.size, p, off, func(p []byte) error {
		err := o.await(r.ctx, off, int64(len(p)))
		if err == nil {
			_, err = storage.NewFileReader(o.file.File, o.size).ReadAt(p, off)
		} else if errors.Is(err, errDisk) {
			err = o.remote.ReadRange(r.ctx, bytes.NewBuffer(p[:0]), off, int64(len(p)))
		}
		return err
	})
}

func copyAll(ctx context.Context, w io.Writer, r storage.Reader) error {
	if ranged, ok := r.(storage.RangeReader); ok {
		return ranged.ReadRange(ctx, w, 0, r.Size())
	}
	_, err := io.Copy(w, io.NewSectionReader(r, 0, r.Size()))
	return err
}
