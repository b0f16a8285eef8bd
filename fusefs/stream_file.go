package fusefs

import (
	"context"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/deltafs/deltafs/engine"
)

// streamHistory is how far back a stream can be read without starting again.
// Programs such as head and less step back a little.
const streamHistory = 1 << 20

// recordRead is the size below which a read is never short: its program may be reading
// whole records. A larger one gets what there is, so that rare rows show at once.
const recordRead = 4096

var (
	_ opener = streamFile{}
	_ handle = (*streamHandle)(nil)
)

// streamFile is a row view of size 0, which each reader renders for itself, in order.
type streamFile struct{ content *contentFile }

func (f streamFile) attr() (attributes, error) {
	return attributes{mode: modeFile, modTime: f.content.modTime, ttl: forever}, nil
}

func (f streamFile) open(r request, _ int) (handle, openMode, error) {
	file, err := f.content.engineFile()
	if err != nil {
		return nil, openMode{}, err
	}
	h := &streamHandle{fs: r.fs, file: file}
	h.ctx, h.cancel = context.WithCancel(r.fs.ctx)
	return h, directMode, nil
}

// streamHandle is an open streamFile. The first read starts the render.
type streamHandle struct {
	fs     *filesystem
	file   *engine.File
	ctx    context.Context
	cancel context.CancelFunc

	mu     sync.Mutex
	output io.Reader
	stop   context.CancelFunc
	recent []byte // the last bytes taken from output
	start  int64  // their offset
}

// read cannot use the request's buffer, since its caller may be killed meanwhile.
func (h *streamHandle) read(r request, buf []byte, off int64) (readResult, error) {
	size := len(buf)
	return await(r, func() (readResult, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		result := readBuffers.Get().(*readBuffer)
		least := 1
		if size < recordRead {
			least = size
		}
		for result.n = 0; result.n < least; {
			data, err := h.from(off + int64(result.n))
			if err != nil {
				result.Done()
				return nil, err
			}
			if len(data) == 0 {
				break
			}
			result.n += copy(result.data[result.n:size], data)
		}
		return result, nil
	})
}

// from returns some bytes from an offset on, and none only at the end.
func (h *streamHandle) from(off int64) ([]byte, error) {
	if h.output == nil || off < h.start {
		h.restart()
	}
	for off >= h.start+int64(len(h.recent)) {
		if excess := len(h.recent) - streamHistory; excess >= 3*streamHistory {
			h.recent, h.start = slices.Delete(h.recent, 0, excess), h.start+int64(excess)
		}
		h.recent = slices.Grow(h.recent, ioSize)
		n, err := h.output.Read(h.recent[len(h.recent):cap(h.recent)])
		h.recent = h.recent[:len(h.recent)+n]
		if err == io.EOF { // a wrapped EOF is the failure of something underneath
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return h.recent[off-h.start:], nil
}

func (h *streamHandle) restart() {
	if h.stop != nil {
		h.stop()
	}
	ctx, stop := context.WithCancel(h.ctx)
	reader, writer := io.Pipe()
	h.output, h.stop, h.recent, h.start = reader, stop, h.recent[:0], 0
	context.AfterFunc(ctx, func() { reader.Close() })
	go func() {
		err := error(errno(syscall.EIO))
		defer func() { writer.CloseWithError(err) }()
		defer h.fs.source.Survive()
		if err = h.file.Stream(ctx, writer); err == io.EOF { //nolint:errorlint // it would pass for the end
			err = io.ErrUnexpectedEOF
		}
	}()
}

func (h *streamHandle) release() { h.cancel() }
