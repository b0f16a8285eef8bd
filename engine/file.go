package engine

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/deltafs/deltafs/internal/served"
)

// File is immutable content derived from a table: a plain Parquet file or a
// rendered view. Its bytes are computed when first needed, and cached. It is
// safe for concurrent use.
type File struct {
	file served.File
	now  time.Time
}

// ID is equal for two files only if their bytes are.
func (f *File) ID() string { return f.file.ID() }

// KnownSize returns the size, if that takes no reading of table data.
func (f *File) KnownSize() (size int64, ok bool) { return f.file.KnownSize() }

// Size returns the true size, computing the content if it must.
func (f *File) Size(ctx context.Context) (int64, error) { return f.file.Size(ctx) }

// Now returns the time that a selection's condition takes for the current one: the
// start of the day if it reads only the date, and zero if it does not read the clock.
func (f *File) Now() time.Time { return f.now }

// Stream writes the whole file to w. A row view starts at once, and bypasses the cache.
func (f *File) Stream(ctx context.Context, w io.Writer) error { return served.Stream(ctx, w, f.file) }

// Open returns a reader, which outlives ctx and must be closed.
func (f *File) Open(ctx context.Context) (*FileReader, error) {
	handle, err := f.file.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &FileReader{handle}, nil
}

// FileReader reads a File at any offset, and is safe for concurrent use.
type FileReader struct {
	handle served.Handle
}

// ReadAt fills p from off. It is short only at the end of the file, with io.EOF.
func (r *FileReader) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	return r.handle.ReadAt(ctx, p, off)
}

// Backing returns a file on disk with exactly these bytes, or nil. It stays
// open until Close, and must not be written to or closed.
func (r *FileReader) Backing() *os.File { return r.handle.Backing() }

// BackingRange is like Backing, for the n bytes from off alone. It also returns
// where they start in that file.
func (r *FileReader) BackingRange(off int64, n int) (*os.File, int64) {
	return served.BackingRange(r.handle, off, n)
}

// Close releases the reader.
func (r *FileReader) Close() error { return r.handle.Close() }
