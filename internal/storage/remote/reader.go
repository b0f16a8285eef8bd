package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/storage"
)

const (
	// headBytes is what the request that finds an object's size reads of it.
	headBytes = 1 << 20
	// copyBytes is the most that is taken from the network at a time.
	copyBytes = 256 << 10
)

var copyBuffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

// reader reads one object: every answer must agree on its size and its tag.
type reader struct {
	ctx    context.Context
	bucket *bucket
	key    string
	size   int64
	head   []byte
	tag    atomic.Pointer[string]
}

var _ storage.RangeReader = (*reader)(nil)

// Open implements storage.Store. Given the size, it makes no request.
func (s *Store) Open(ctx context.Context, name string, size int64) (storage.Reader, error) {
	r := &reader{ctx: ctx, bucket: s.bucket, key: s.prefix + name, size: size}
	if size >= 0 {
		return r, ctx.Err()
	}
	var head bytes.Buffer
	err := s.bucket.call(ctx, "get", r.key, func(ctx context.Context) error {
		head.Reset()
		r.size = -1
		r.tag.Store(nil)
		_, err := r.get(ctx, &head, 0, headBytes)
		return err
	})
	if isPastEnd(err) {
		r.size = 0
	} else if err != nil {
		return nil, err
	}
	r.head = head.Bytes()
	return r, nil
}

func (r *reader) Size() int64  { return r.size }
func (r *reader) Close() error { return nil }

func (r *reader) ReadAt(p []byte, off int64) (int, error) {
	return storage.ReadWithin(r.size, p, off, func(p []byte) error {
		return r.ReadRange(r.ctx, bytes.NewBuffer(p[:0]), off, int64(len(p)))
	})
}

// ReadRange implements storage.RangeReader. A body that breaks off is resumed.
func (r *reader) ReadRange(ctx context.Context, w io.Writer, off, length int64) error {
	end := off + length
	if held := min(end, int64(len(r.head))); off < held {
		if _, err := w.Write(r.head[off:held]); err != nil {
			return err
		}
		off = held
	}
	for off < end {
		err := r.bucket.call(ctx, "get", r.key, func(ctx context.Context) error {
			n, err := r.get(ctx, w, off, end)
			if _, permanent := errors.AsType[Permanent](err); n > 0 && !permanent {
				off, err = off+n, nil // progress restarts the retry time
			}
			return err
		})
		if isPastEnd(err) {
			return fmt.Errorf("get %s: %w", r.bucket.url(r.key), changedError{fmt.Sprintf("has fewer than the %d bytes expected", r.size)})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// get copies the bytes from off to end in one request, and returns how many it did copy.
func (r *reader) get(ctx context.Context, w io.Writer, off, end int64) (copied int64, err error) {
	answer, err := r.bucket.service.Get(ctx, r.key, off, end)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if err := r.check(answer); err != nil {
		return 0, Permanent{err}
	}
	buffer := copyBuffers.Get().(*[copyBytes]byte)
	defer copyBuffers.Put(buffer)
	for want := min(end, r.size) - off; copied < want; {
		n, err := io.ReadFull(answer.Body, buffer[:min(want-copied, copyBytes)])
		if _, err := w.Write(buffer[:n]); err != nil {
			return copied, Permanent{err}
		}
		if copied += int64(n); err != nil {
			return copied, fmt.Errorf("the answer broke off: %w", err)
		}
	}
	return copied, nil
}

// check makes sure that an answer is of the right object. It sets an unknown size.
func (r *reader) check(answer Range) error {
	if r.size < 0 {
		r.size = answer.Size
	}
	switch r.tag.CompareAndSwap(nil, &answer.Tag); {
	case answer.Size != r.size:
		return changedError{fmt.Sprintf("has %d bytes, and not the %d expected", answer.Size, r.size)}
	case answer.Tag != *r.tag.Load():
		return changedError{"was replaced while it was being read"}
	}
	return nil
}

// changedError says that the object asked for is gone, though its name is not.
type changedError struct{ how string }

func (e changedError) Error() string   { return "the object " + e.how }
func (e changedError) Unwrap() []error { return []error{storage.ErrChanged, fs.ErrNotExist} }
