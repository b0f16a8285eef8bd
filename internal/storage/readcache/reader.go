package readcache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/storage"
)

// magicBytes is the most that a reader takes from the start of a file to check its format.
const magicBytes = 8

// reader is one user of an object.
type reader struct {
	ctx    context.Context
	object *object
	leave  func()
	// A reader is copying if it reads from the first byte before it has been elsewhere, as at a footer.
	copying, elsewhere atomic.Bool
	findsColumns       bool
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
		read := span{off, off + int64(len(p))}
		// The kernel sends a copy's first reads at once, so they may come in any order.
		if read.end > startWindow*blockBytes || read.end == o.size {
			r.elsewhere.Store(true)
		} else if off == 0 && len(p) > magicBytes && !r.elsewhere.Load() {
			r.copying.Store(true)
		}
		copying := r.copying.Load()
		if !copying && !r.findsColumns && o.needsColumns(read) {
			o.findColumns.Do(func() {
				footer := &reader{ctx: storage.LimitReadAhead(r.ctx, func() bool { return true }), object: o, findsColumns: true}
				o.columns.Store(newColumns(o.cache.layout(footer, o.size)))
			})
		}
		err := o.await(r.ctx, read, copying)
		if err == nil {
			_, err = storage.NewFileReader(o.file.File, o.size).ReadAt(p, off)
		} else if errors.Is(err, errDisk) {
			err = o.remote.ReadRange(r.ctx, bytes.NewBuffer(p[:0]), off, int64(len(p)))
		}
		return err
	})
}

// needsColumns reports whether a read has to fetch from a large object, short of its footer.
func (o *object) needsColumns(read span) bool {
	if o.cache.layout == nil || len(o.present) <= smallObject || read.end >= o.size-magicBytes || o.columns.Load() != nil || o.whole.Load() {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.wantsAny(blocksOf(read))
}

func copyAll(ctx context.Context, w io.Writer, r storage.Reader) error {
	if ranged, ok := r.(storage.RangeReader); ok {
		return ranged.ReadRange(ctx, w, 0, r.Size())
	}
	_, err := io.Copy(w, io.NewSectionReader(r, 0, r.Size()))
	return err
}
