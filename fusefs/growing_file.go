package fusefs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/storage"
)

var (
	_ opener = (*growingFile)(nil)
	_ handle = (*growingHandle)(nil)
)

// growingFile is changes/N-.EXT. It grows when a stat or a read asks for more, so the kernel
// keeps neither its attributes nor its bytes. A lookup gives the size so far, which no stat shows.
type growingFile struct {
	table   sourceDir
	file    *engine.GrowingFile
	modTime atomic.Pointer[time.Time] // of the version that it last caught up with
	stale   atomic.Bool               // its table has been replaced, so the name needs another inode
	// whole says that it had every commit when it last saw the table. Only then may an outage
	// pass for a time without commits: a reader that is still behind would take it for the end.
	whole atomic.Bool
}

func (f *growingFile) attr() (attributes, error) {
	modTime := *f.modTime.Load() // before the size, so that it never runs ahead of that
	return attributes{mode: modeFile, size: f.file.Size(), modTime: modTime}, nil
}

// measure catches up with the table, on behalf of a stat.
func (f *growingFile) measure(r request) error { return f.unlessWaiting(f.growFor(r, math.MaxInt64)) }

func (f *growingFile) growFor(r request, size int64) error {
	_, err := await(r, func() (struct{}, error) { return struct{}{}, f.grow(r.fs.ctx, size) })
	return err
}

func (f *growingFile) grow(ctx context.Context, size int64) error {
	if f.file.Size() >= size {
		return nil
	}
	head := f.table.Table().Head()
	v, err := head.Newest()
	if err == nil {
		err = f.file.GrowTo(ctx, v.Snapshot, size)
	}
	switch cause := cmp.Or(head.Failure, err); {
	case cause == nil:
		whole := f.file.Size() < size
		if f.whole.Store(whole); whole {
			f.modTime.Store(new(v.Snapshot.Timestamp()))
		}
	case errors.Is(cause, engine.ErrReplaced):
		f.stale.Store(true)
		return errStale
	case errors.Is(cause, storage.ErrUnavailable):
		return cause
	}
	return asFailure(err)
}

// unlessWaiting hides an outage of the store from those who only wait for the file to grow.
func (f *growingFile) unlessWaiting(err error) error {
	if !errors.Is(err, storage.ErrUnavailable) || !f.whole.Load() {
		return err
	}
	if fs := f.table.fs; fs.recent.isNew("waiting " + f.table.Path) {
		fs.logger.Warn("waiting for the store", "table", printable.Line(f.table.Path), "error", printable.Line(err.Error()))
	}
	return nil
}

// asFailure makes EIO of a version that is gone. The file is still there, and the log must say what it lacks.
func asFailure(err error) error {
	if errors.Is(err, engine.ErrNoVersion) {
		return errors.New(err.Error())
	}
	return err
}

// open fails for a replaced table, which the kernel answers by looking the name up again,
// and in an outage, which would hide commits from a new reader.
func (f *growingFile) open(r request, _ int) (handle, openMode, error) {
	if err := f.growFor(r, f.file.Size()+1); err != nil && f.stale.Load() {
		return nil, openMode{}, errStale
	} else if errors.Is(err, storage.ErrUnavailable) {
		return nil, openMode{}, err
	}
	h := &growingHandle{file: f, reader: f.file.Open()}
	h.ctx, h.cancel = context.WithCancel(r.fs.ctx)
	return h, directMode, nil
}

// growingHandle is an open growingFile.
type growingHandle struct {
	file   *growingFile
	reader *engine.FileReader
	ctx    context.Context
	cancel context.CancelFunc
}

// read cannot use the request's buffer, since its caller may be killed meanwhile.
func (h *growingHandle) read(r request, buf []byte, off int64) (readResult, error) {
	size := len(buf)
	return await(r, func() (readResult, error) {
		// The bytes before a failure are good. The read that starts at their end meets it again.
		if err := h.file.unlessWaiting(h.file.grow(h.ctx, off+int64(size))); err != nil && off >= h.file.file.Size() {
			return nil, err
		}
		result := readBuffers.Get().(*readBuffer)
		var err error
		if result.n, err = h.reader.ReadAt(h.ctx, result.data[:size], off); err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			result.Done()
			return nil, asFailure(err)
		}
		return result, nil
	})
}

func (h *growingHandle) release() {
	h.cancel()
	h.reader.Close()
}
