package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

const (
	// maxZstdWindow is the most that the zstd program itself uses without being told to.
	maxZstdWindow = 128 << 20
	// maxUnpackedInMemory is the size above which compressed Parquet or XLSX goes to a temporary file.
	maxUnpackedInMemory = 8 << 20
	// likelyExpansion sizes the first buffer for compressed text.
	likelyExpansion = 4
)

// counter counts the bytes read from a source, and tells its failures from damage in them.
type counter struct {
	data    io.ReaderAt
	count   atomic.Int64
	failure atomic.Pointer[error]
}

func (m *counter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.data.ReadAt(p, offset)
	m.count.Add(int64(n))
	if n < len(p) {
		failure := err
		if err == io.EOF {
			failure = fmt.Errorf("the file shrank while it was read: %w", io.ErrUnexpectedEOF)
		}
		m.failure.CompareAndSwap(nil, &failure)
	}
	return n, err
}

// content is the bytes of a source, decompressed.
type content struct {
	counter     *counter
	size        int64    // of the source
	compression string   // "", "gzip" or "zstd"
	unpacked    *os.File // the temporary file of randomAccess, if any
	memory      int      // about how much sniffing left in memory
}

func compressionOf(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return "zstd"
	}
	return ""
}

func (c *content) raw() *io.SectionReader { return io.NewSectionReader(c.counter, 0, c.size) }

// open returns a reader from the start, and its likely length.
func (c *content) open() (io.ReadCloser, int64, error) {
	if c.compression == "" {
		return io.NopCloser(c.raw()), c.size, nil
	}
	packed := bufio.NewReaderSize(c.raw(), int(min(c.size, 128<<10)))
	r := &decompressor{name: c.compression, limit: codec.ExpansionLimit(c.size)}
	if c.compression == "gzip" {
		decoder, err := gzip.NewReader(packed)
		if err != nil {
			return nil, 0, r.damaged(err)
		}
		r.ReadCloser = decoder
	} else {
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, 0, r.damaged(err)
		}
		r.ReadCloser = decoder.IOReadCloser()
	}
	return r, likelyExpansion * c.size, nil
}

// head returns the first bytes.
func (c *content) head() ([]byte, error) {
	const headBytes = 16
	r, _, err := c.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	head := make([]byte, headBytes)
	n, err := io.ReadFull(r, head)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return head[:n], err
}

// randomAccess returns the content for reads at any offset.
func (c *content) randomAccess() (*io.SectionReader, error) {
	c.memory = cacheBytes + 1 // a footer or shared strings can be of any size
	if c.compression == "" {
		return c.raw(), nil
	}
	r, _, err := c.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	start, err := io.ReadAll(io.LimitReader(r, maxUnpackedInMemory))
	if err != nil || len(start) < maxUnpackedInMemory {
		return io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start))), err
	}
	if c.unpacked, err = os.CreateTemp("", "deltafs-"); err != nil {
		return nil, err
	}
	if err := os.Remove(c.unpacked.Name()); err != nil {
		return nil, err
	}
	size, err := io.Copy(c.unpacked, io.MultiReader(bytes.NewReader(start), r))
	return io.NewSectionReader(c.unpacked, 0, size), err
}

// decompressor reads decompressed bytes up to a limit.
type decompressor struct {
	io.ReadCloser
	name        string
	limit, read int64
}

func (r *decompressor) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if r.read += int64(n); r.read > r.limit {
		return n, codec.ExpandsTooFar(r.limit)
	}
	if err != nil && err != io.EOF {
		return n, r.damaged(err)
	}
	return n, err
}

func (r *decompressor) damaged(err error) error {
	return refusal.New(refusal.Fault{Rule: fmt.Sprintf("the %s data is damaged or cut short: %v", r.name, err)})
}
