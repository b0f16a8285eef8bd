package txlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/internal/parallel"
)

const (
	// chunkBytes is the piece of a JSON file that one goroutine parses.
	chunkBytes = 1 << 20
	// lineSlack is read past a chunk's end, where its last line usually finishes.
	lineSlack = 16 << 10
	// maxActionBytes limits one line of the log.
	maxActionBytes = 64 << 20
	// maxLogFileBytes limits one JSON file of the log.
	maxLogFileBytes = 1 << 40
)

// fileError is a fault in the content of one log file.
type fileError struct {
	file logFile
	err  error
}

func (e *fileError) Error() string {
	return fmt.Sprintf("%v: %s: %v", ErrCorrupt, e.file.path(), e.err)
}
func (e *fileError) Unwrap() []error { return []error{ErrCorrupt, e.err} }

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// readJSON parses JSON log files on all cores, and hands their actions to
// consume in order: several times for a large file, the last time with done.
func (l *Log) readJSON(ctx context.Context, files []logFile, consume func(f logFile, actions *Actions, done bool) error) error {
	type chunk struct {
		file  *logFile
		start int64
	}
	chunks := make([]chunk, 0, len(files))
	for i, f := range files {
		if f.size > maxLogFileBytes {
			return &fileError{f, fmt.Errorf("it is larger than %d bytes", int64(maxLogFileBytes))}
		}
		for start := int64(0); start == 0 || start < f.size; start += chunkBytes {
			chunks = append(chunks, chunk{&files[i], start})
		}
	}
	partitions := new(partitionSet)
	return parallel.InOrder(ctx, len(chunks), l.width(),
		func(ctx context.Context, i int) (*Actions, error) {
			return l.readChunk(ctx, *chunks[i].file, chunks[i].start, chunkBytes, partitions)
		},
		func(i int, actions *Actions) error {
			c := chunks[i]
			return consume(*c.file, actions, c.start+chunkBytes >= c.file.size)
		})
}

// readChunk parses the lines of a file that begin in the given range.
func (l *Log) readChunk(ctx context.Context, f logFile, start, length int64, partitions *partitionSet) (*Actions, error) {
	if f.size == 0 {
		return nil, &fileError{f, errors.New("truncated to nothing")}
	}
	r, err := l.store.Open(ctx, f.path(), f.size)
	if err != nil {
		return nil, readError(f, err)
	}
	defer r.Close()
	if r.Size() != f.size {
		return nil, readError(f, errOutdated)
	}
	buffer := chunkBuffers.Get().(*[]byte)
	defer func() {
		if cap(*buffer) <= 2*chunkBytes {
			chunkBuffers.Put(buffer)
		}
	}()
	lines, offset, err := readLines(r, buffer, start, min(start+length, f.size))
	if errors.Is(err, errLongLine) {
		return nil, &fileError{f, err}
	} else if err != nil {
		return nil, readError(f, err)
	}
	actions, err := decodeActions(lines, offset, partitions)
	if err != nil {
		return nil, &fileError{f, err}
	}
	return actions, nil
}

var (
	errLongLine = fmt.Errorf("an action is longer than the limit of %d MiB", maxActionBytes>>20)
	// errOutdated is what log cleanup, or replacing the table, does to a reader.
	errOutdated = errors.New("the file went or changed after it was listed")
)

// readError does not pass on fs.ErrNotExist, which callers would take to be about the table.
func readError(f logFile, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = errOutdated
	}
	return fmt.Errorf("read %s: %w", f.path(), err)
}

// readLines returns the whole lines that begin at or after start and before end, and their offset.
func readLines(r ObjectReader, buffer *[]byte, start, end int64) (lines []byte, offset int64, err error) {
	base := max(start-1, 0) // the byte before start tells whether a line begins there
	data := (*buffer)[:0]
	readTo := func(limit int64) error {
		have, want := len(data), int(min(limit, r.Size())-base)
		data = slices.Grow(data, want-have)[:want]
		*buffer = data
		_, err := io.ReadFull(io.NewSectionReader(r, base+int64(have), int64(want-have)), data[have:])
		return err
	}
	if err := readTo(end + lineSlack); err != nil {
		return nil, 0, err
	}
	first, last := 0, int(end-1-base)
	if start > 0 {
		if first = bytes.IndexByte(data[:last], '\n') + 1; first == 0 {
			return nil, start, nil
		}
	}
	for {
		if i := bytes.IndexByte(data[last:], '\n'); i >= 0 {
			return data[first : last+i], base + int64(first), nil
		}
		switch last = len(data); {
		case base+int64(last) == r.Size():
			return data[first:], base + int64(first), nil
		case last > maxActionBytes+chunkBytes:
			return nil, 0, errLongLine
		}
		if err := readTo(base + min(2*int64(last), maxActionBytes+chunkBytes+1)); err != nil {
			return nil, 0, err
		}
	}
}

// readSmall returns the content of a file that only helps, such as a hint, or
// nil if it is missing or too large.
func (l *Log) readSmall(ctx context.Context, path string, size int64) ([]byte, error) {
	r, err := l.store.Open(ctx, path, size)
	var data []byte
	if err == nil {
		defer r.Close()
		if r.Size() > maxActionBytes {
			return nil, nil
		}
		data = make([]byte, r.Size())
		_, err = io.ReadFull(io.NewSectionReader(r, 0, r.Size()), data)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, storeError("read", path, err)
	}
	return data, nil
}

// stat describes one file of the log, and reports whether it exists.
func (l *Log) stat(ctx context.Context, name string) (logFile, bool, error) {
	info, err := l.store.Stat(ctx, logDir+"/"+name)
	if errors.Is(err, fs.ErrNotExist) {
		return logFile{}, false, nil
	} else if err != nil {
		return logFile{}, false, fmt.Errorf("stat %s/%s: %w", logDir, name, err)
	}
	f, ok := parseLogFile(info)
	l.copied.Load().apply(&f)
	return f, ok, nil
}

// unchanged reports whether a file is still the same object.
func (l *Log) unchanged(ctx context.Context, f logFile) (bool, error) {
	now, ok, err := l.stat(ctx, f.name)
	return ok && f.sameObject(now), err
}
