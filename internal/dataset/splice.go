package dataset

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sort"

	"github.com/deltafs/deltafs/internal/parquetio"
)

// A cache entry holds the bytes of a corrected file that its original lacks.
// If that is all of them, the entry is the Parquet file itself. Otherwise they
// are followed by a list of extents, their count, and spliceMagic.
const (
	parquetMagic = "PAR1"
	spliceMagic  = "DFX1"
	extentBytes  = 17
	trailerBytes = 8
)

var errBadEntry = errors.New("a damaged entry in the cache")

// source is where the bytes of an extent come from.
type source uint8

const (
	fromEntry source = iota
	fromOriginal
	fromPage // one page of the original, converted when it is read
)

// extent is a range of a corrected file.
type extent struct {
	end    int64 // in the corrected file
	shift  int64 // from its start there to its start in the source
	source source
}

// spliceWriter writes an entry. It is a parquetio.Sink.
type spliceWriter struct {
	entry *bufio.Writer
	// copyFrom, if set, is the original, whose ranges are then copied.
	copyFrom      io.ReaderAt
	extents       []extent
	size, written int64
}

func newSpliceWriter(entry io.Writer) *spliceWriter {
	return &spliceWriter{entry: bufio.NewWriterSize(entry, 16<<10)}
}

func (w *spliceWriter) Write(p []byte) (int, error) {
	w.add(fromEntry, w.written, int64(len(p)))
	w.written += int64(len(p))
	return w.entry.Write(p)
}

func (w *spliceWriter) Reuse(offset, size int64) error {
	if w.copyFrom != nil {
		_, err := io.CopyN(w, io.NewSectionReader(w.copyFrom, offset, size), size)
		return err
	}
	w.add(fromOriginal, offset, size)
	return nil
}

func (w *spliceWriter) Defer(offset, size int64) error {
	w.add(fromPage, offset, size)
	return nil
}

func (w *spliceWriter) add(from source, offset, size int64) {
	e := extent{end: w.size + size, shift: offset - w.size, source: from}
	w.size = e.end
	if last := len(w.extents) - 1; last >= 0 && from != fromPage && w.extents[last].source == from && w.extents[last].shift == e.shift {
		w.extents = w.extents[:last]
	}
	w.extents = append(w.extents, e)
}

func (w *spliceWriter) finish() error {
	if w.written < w.size {
		var list []byte
		for _, e := range w.extents {
			list = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(list, uint64(e.end)), uint64(e.shift))
			list = append(list, byte(e.source))
		}
		list = append(binary.LittleEndian.AppendUint32(list, uint32(len(w.extents))), spliceMagic...)
		_, _ = w.entry.Write(list) // an error comes back from Flush
	}
	return w.entry.Flush()
}

// spliced reads a corrected file.
type spliced struct {
	entry     *os.File
	entrySize int64
	original  *original // set by attach, if needed
	pages     deferredPages
	extents   []extent
	size      int64
	path      string // of the data file
}

func openSpliced(entry *os.File) (*spliced, error) {
	info, err := entry.Stat()
	if err != nil {
		return nil, err
	}
	extents, err := readExtents(entry, info.Size())
	if err != nil {
		return nil, err
	}
	return &spliced{entry: entry, entrySize: info.Size(), extents: extents, size: extents[len(extents)-1].end}, nil
}

// readExtents returns at least one extent.
func readExtents(entry io.ReaderAt, size int64) ([]extent, error) {
	var trailer [trailerBytes]byte
	if _, err := entry.ReadAt(trailer[:], size-trailerBytes); err != nil {
		return nil, errBadEntry
	}
	if string(trailer[4:]) == parquetMagic {
		return []extent{{end: size}}, nil
	}
	count := int64(binary.LittleEndian.Uint32(trailer[:]))
	listAt := size - trailerBytes - count*extentBytes
	if string(trailer[4:]) != spliceMagic || count == 0 || listAt < 0 {
		return nil, errBadEntry
	}
	list := make([]byte, count*extentBytes)
	if _, err := entry.ReadAt(list, listAt); err != nil {
		return nil, errBadEntry
	}
	extents := make([]extent, 0, count)
	for start := int64(0); len(list) > 0; list = list[extentBytes:] {
		e := extent{end: int64(binary.LittleEndian.Uint64(list)), shift: int64(binary.LittleEndian.Uint64(list[8:])), source: source(list[16])}
		if e.end <= start || e.shift < -start || e.source > fromPage ||
			e.source == fromEntry && e.shift > listAt-e.end || e.source == fromPage && e.end-start > parquetio.MaxDeferredPage {
			return nil, errBadEntry
		}
		extents, start = append(extents, e), e.end
	}
	return extents, nil
}

func (s *spliced) needsOriginal() bool { return len(s.extents) > 1 || s.extents[0].source != fromEntry }

func (s *spliced) attach(o *original, path string) {
	s.original, s.pages.original, s.path = o, o.reader, path
}

func (s *spliced) extentAt(off int64) int {
	return sort.Search(len(s.extents), func(i int) bool { return s.extents[i].end > off })
}

func (s *spliced) BackingRange(off int64, n int) (*os.File, int64) {
	i := s.extentAt(off)
	if i == len(s.extents) || off+int64(n) > s.extents[i].end {
		return nil, 0
	}
	switch e := s.extents[i]; e.source {
	case fromEntry:
		return s.entry, off + e.shift
	case fromOriginal:
		return s.original.Backing(), off + e.shift
	}
	return nil, 0
}

func (s *spliced) ReadAt(_ context.Context, p []byte, off int64) (n int, err error) {
	for i := s.extentAt(off); n < len(p); i++ {
		if i == len(s.extents) {
			return n, io.EOF
		}
		part := p[n:][:min(int64(len(p)-n), s.extents[i].end-off)]
		if err := s.readExtent(i, part, off); errors.Is(err, io.EOF) {
			return n, fmt.Errorf("the source of a corrected file is cut short: %w", io.ErrUnexpectedEOF)
		} else if err != nil {
			return n, fmt.Errorf("data file %q: %w", s.path, err)
		}
		n, off = n+len(part), off+int64(len(part))
	}
	return n, nil
}

// readExtent fills p from off, which lie within extent i.
func (s *spliced) readExtent(i int, p []byte, off int64) error {
	e := s.extents[i]
	var from io.ReaderAt = s.entry
	switch e.source {
	case fromOriginal:
		from = s.original.reader
	case fromPage:
		var start int64
		if i > 0 {
			start = s.extents[i-1].end
		}
		return s.pages.read(p, start+e.shift, e.end-start, off-start)
	}
	if got, err := from.ReadAt(p, off+e.shift); got < len(p) {
		return err
	}
	return nil
}

func (s *spliced) Backing() *os.File {
	if s.needsOriginal() {
		return nil
	}
	return s.entry
}

func (s *spliced) Close() error {
	if s.original != nil {
		_ = s.original.Close()
	}
	return s.entry.Close()
}
