package storage

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// NewFileReader returns a Reader of the first size bytes of f, which it takes over.
func NewFileReader(f *os.File, size int64) Reader { return &fileReader{f, size} }

type fileReader struct {
	file *os.File
	size int64
}

func (r *fileReader) Size() int64         { return r.size }
func (r *fileReader) Close() error        { return r.file.Close() }
func (r *fileReader) LocalFile() *os.File { return r.file }

func (r *fileReader) ReadAt(p []byte, off int64) (int, error) {
	if off >= r.size {
		return 0, io.EOF
	}
	n, err := r.file.ReadAt(p[:min(int64(len(p)), r.size-off)], off)
	switch {
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("%s shrank while it was open: %w", r.file.Name(), io.ErrUnexpectedEOF)
	case err == nil && n < len(p):
		err = io.EOF
	}
	return n, err
}
