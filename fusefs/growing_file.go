package fusefs

import (
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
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
}

func (f *growingFile) attr() (attributes, error) {
	modTime := *f.modTime.Load() // before the size, so that it never runs ahead of that
	return attributes{mode: modeFile, size: f.file.Size(), modTime: modTime}, nil
}

// measure catches up with the table, on behalf of a stat.
func (f *growingFile) measure(r request) error { return f.growFor(r, math.MaxInt64) }

func (f *growingFile) growFor(r request, size int64) error {
	_, err := await(r, func() (struct{}, error) { return struct{}{}, f.grow(r.fs.ctx, size) })
	return err
}

func (f *growingFile) grow(ctx context.Context, size int64) error {
	if f.file.Size() >= size {
		return nil
	}
	v, err := f.table.Table().Head().Newest()
	if err == nil {
		err = f.file.GrowTo(ctx, v.Snapshot, size)
	}
	if err == nil && f.file.Size() < size {
		f.modTime.Store(new(v.Snapshot.Timestamp()))
	}
	if errors.Is(err, engine.ErrReplaced) {
		f.stale.Store(true)
		return errStale
	}
	return asFailure(err)
}

// asFailure makes EIO of a version that is gone. The file is still there, and the log must say what it lacks.
func asFailure(err error) error {
	if errors.Is(err, engine.ErrNoVersion) {
		return errors.New(err.Error())
	}
	return err
}

// open fails only for a replaced table, which the kernel answers by looking the name up again.
func (f *growingFile) open(r request, _ int) (handle, openMode, error) {
	if f.growFor(r, f.file.Size()+1) != nil && f.stale.Load() {
		return nil, openMode{}, errStale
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
		if err := h.file.grow(h.ctx, off+int64(size)); err != nil && off >= h.file.file.Size() {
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
