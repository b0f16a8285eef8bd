package fusefs

import (
	"context"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
)

// spliceSize is the least read for which a splice is cheaper than a copy.
const spliceSize = 32 << 10

var _ handle = (*contentHandle)(nil)

// contentHandle is an open contentFile. It keeps its version to the end.
type contentHandle struct {
	fs     *filesystem
	file   *contentFile
	reader *engine.FileReader
	size   int64          // as known at the open
	reads  sync.WaitGroup // includes those whose caller was killed
}

func (h *contentHandle) read(r request, buf []byte, off int64) (readResult, error) {
	if h.size == unknownSize {
		return h.readUnmeasured(r, len(buf), off)
	}
	h.file.habits.noteRead(len(buf))
	buf = buf[:max(min(int64(len(buf)), h.size-off), 0)]
	if disk, at := h.reader.BackingRange(off, len(buf)); disk != nil && len(buf) >= spliceSize {
		return fuse.ReadResultFd(disk.Fd(), at, len(buf)), nil
	}
	n, err := h.readAt(h.fs.ctx, buf, off)
	if err == nil && n < len(buf) {
		// The kernel would take a short read for the end of the file.
		err = fmt.Errorf("the content ends at byte %d of %d: %w", off+int64(n), h.size, io.ErrUnexpectedEOF)
	}
	if err != nil {
		return nil, err
	}
	return copied(buf), nil
}

func (h *contentHandle) readAt(ctx context.Context, buf []byte, off int64) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	n, err := h.reader.ReadAt(ctx, buf, off)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is the failure of something underneath
		err = nil
	}
	return n, err
}

// readUnmeasured may have to render all that precedes off. Its caller can be
// killed meanwhile, so it cannot use the request's buffer.
func (h *contentHandle) readUnmeasured(r request, size int, off int64) (readResult, error) {
	ctx, done := h.file.workContext(h.fs)
	defer done()
	h.reads.Add(1)
	return await(r, func() (readResult, error) {
		defer h.reads.Done()
		buf := readBuffers.Get().(*readBuffer)
		var err error
		if buf.n, err = h.readAt(ctx, buf.data[:size], off); err != nil {
			buf.Done()
			return nil, err
		}
		return buf, nil
	})
}

// checkPageAtEnd fails a read for the page cache that starts past the end, as
// read-ahead does under a provisional size. The kernel takes the first short
// answer for the file's size, and would fill the gap up to this one with zeros.
func (h *contentHandle) checkPageAtEnd(r request, off int64) error {
	if err := h.file.measure(r); err != nil || off <= h.file.size.Load() {
		return err
	}
	return errno(syscall.ENXIO)
}

func (h *contentHandle) release() {
	h.file.closed(h.fs)
	h.reads.Wait()
	h.reader.Close()
}

// readBuffer is a readResult that goes back to its pool once it has been sent.
type readBuffer struct {
	n    int
	data [maxRequest]byte
}

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

func (b *readBuffer) Bytes([]byte) ([]byte, fuse.Status) { return b.data[:b.n], fuse.OK }

// Slices lets the FUSE library write the buffer as it is, without trying a splice.
func (b *readBuffer) Slices() ([][]byte, fuse.Status) { return [][]byte{b.data[:b.n]}, fuse.OK }

func (b *readBuffer) Size() int { return b.n }

func (b *readBuffer) Done() { readBuffers.Put(b) }

// copied is a readResult in the request's own buffer, likewise sent as it is.
func copied(buf []byte) readResult { return fuse.ReadResultVector([][]byte{buf}) }
