// Package served is the form in which a mount gets a file's content: immutable
// bytes, which may have to be computed, and whose number may take work to learn.
package served

import (
	"bytes"
	"context"
	"errors"
	"os"
)

// ErrTooLarge is the error for content that its format cannot hold.
var ErrTooLarge = errors.New("too large for the format")

// File is immutable content. Making one costs no I/O, and it holds nothing
// that needs closing. It is safe for concurrent use.
type File interface {
	// ID is equal for two files only if their bytes are.
	ID() string
	// KnownSize returns the size if that takes no reading of table data.
	KnownSize() (size int64, ok bool)
	// Size returns the true size, computing the content if it must.
	Size(ctx context.Context) (int64, error)
	// Open returns a handle, which outlives ctx.
	Open(ctx context.Context) (Handle, error)
}

// Handle reads a File, and is safe for concurrent use.
type Handle interface {
	// ReadAt is short only at the end of the file, with io.EOF.
	ReadAt(ctx context.Context, p []byte, off int64) (int, error)
	// Backing returns a file on disk with exactly these bytes, or nil. It
	// stays open until Close.
	Backing() *os.File
	Close() error
}

// patchwork is a Handle whose bytes lie in ranges of several files.
type patchwork interface {
	BackingRange(off int64, n int) (*os.File, int64)
}

// BackingRange returns a file on disk that holds n bytes of h from off, and where
// they start in it, or nil. The file stays open until h is closed.
func BackingRange(h Handle, off int64, n int) (*os.File, int64) {
	if p, ok := h.(patchwork); ok {
		return p.BackingRange(off, n)
	}
	return h.Backing(), off
}

// Bytes returns a File that holds data.
func Bytes(id string, data []byte) File { return memory{id, bytes.NewReader(data)} }

type memory struct {
	id   string
	data *bytes.Reader
}

func (m memory) ID() string                           { return m.id }
func (m memory) KnownSize() (int64, bool)             { return m.data.Size(), true }
func (m memory) Size(context.Context) (int64, error)  { return m.data.Size(), nil }
func (m memory) Open(context.Context) (Handle, error) { return m, nil }
func (m memory) Backing() *os.File                    { return nil }
func (m memory) Close() error                         { return nil }

func (m memory) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	return m.data.ReadAt(p, off)
}
