package rowview

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
)

// A cache entry holds rendered bytes and then a trailer, the complement of their number.
// Without it, an entry that something cut short would pass for a shorter view.
const trailerSize = 8

var errBadEntry = errors.New("a cache entry is damaged")

// entryWriters make large aligned writes, which let the kernel use large pages of its cache.
var entryWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

type renderFunc func(context.Context, io.Writer) error

// fill opens a cache entry, which concurrent callers render once, and returns the number of rendered bytes.
func (v *view) fill(ctx context.Context, key string, render renderFunc) (*os.File, int64, error) {
	file, size, err := v.openEntry(ctx, key, render)
	if errors.Is(err, errBadEntry) {
		v.cache.Remove(key)
		return v.openEntry(ctx, key, render)
	}
	return file, size, err
}

func (v *view) openEntry(ctx context.Context, key string, render renderFunc) (*os.File, int64, error) {
	file, err := v.cache.Fill(ctx, key, render.writeEntry)
	if err != nil {
		return nil, 0, err
	}
	size, err := renderedSize(file)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

func (render renderFunc) writeEntry(ctx context.Context, file *os.File) error {
	w := entryWriters.Get().(*bufio.Writer)
	defer entryWriters.Put(w)
	w.Reset(file)
	counter := &countingWriter{w: w}
	if err := render(ctx, counter); err != nil {
		return err
	}
	if err := binary.Write(w, binary.BigEndian, ^counter.n); err != nil {
		return err
	}
	return w.Flush()
}

func renderedSize(entry *os.File) (int64, error) {
	info, err := entry.Stat()
	if err != nil {
		return 0, err
	}
	size := info.Size() - trailerSize
	var trailer int64
	if size < 0 || binary.Read(io.NewSectionReader(entry, size, trailerSize), binary.BigEndian, &trailer) != nil || trailer != ^size {
		return 0, errBadEntry
	}
	return size, nil
}
