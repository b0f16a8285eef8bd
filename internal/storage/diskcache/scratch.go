package diskcache

import (
	"fmt"
	"io"
	"os"
)

// Scratch is a nameless file, which is outside the limit and goes when it is
// closed. If the cache's disk fills, it moves to the system's temporary
// directory. Reads may run at once, but not during a write.
type Scratch struct {
	file  *os.File
	size  int64
	cache *Cache // nil once the file has left it
}

// TempFile returns an empty Scratch.
func (c *Cache) TempFile() (*Scratch, error) {
	f, err := c.createTemp()
	if err == nil {
		_ = os.Remove(f.Name()) // a sweep takes it otherwise
		return &Scratch{file: f, cache: c}, nil
	}
	if f, err = c.fallbackFile(err); err != nil {
		return nil, err
	}
	return &Scratch{file: f}, nil
}

// Write appends p.
func (s *Scratch) Write(p []byte) (int, error) {
	n, err := s.file.WriteAt(p, s.size)
	if isFull(err) && s.cache != nil {
		if err = s.leaveCache(err); err == nil {
			return s.Write(p)
		}
	}
	s.size += int64(n)
	return n, err
}

func (s *Scratch) leaveCache(cause error) error {
	fallback, err := s.cache.fallbackFile(cause)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(fallback, io.NewSectionReader(s.file, 0, s.size), s.size); err != nil {
		_ = fallback.Close()
		return fmt.Errorf("%w; %w", cause, err)
	}
	_ = s.file.Close()
	s.file, s.cache = fallback, nil
	return nil
}

// ReadAt implements io.ReaderAt.
func (s *Scratch) ReadAt(p []byte, off int64) (int, error) { return s.file.ReadAt(p, off) }

// Size returns how many bytes have been written.
func (s *Scratch) Size() int64 { return s.size }

// Close discards the file.
func (s *Scratch) Close() error { return s.file.Close() }
