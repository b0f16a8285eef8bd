package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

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
	if hasCode(err, "InvalidRange") {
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
	if off < 0 {
		return 0, fmt.Errorf("read %s at %d: %w", r.bucket.url(r.key), off, fs.ErrInvalid)
	} else if off >= r.size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), r.size-off))
	if err := r.ReadRange(r.ctx, bytes.NewBuffer(p[:0:n]), off, int64(n)); err != nil {
		return 0, err
	} else if n < len(p) {
		return n, io.EOF
	}
	return n, nil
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
			if _, hopeless := errors.AsType[final](err); n > 0 && !hopeless {
				off, err = off+n, nil // progress earns new patience
			}
			return err
		})
		if hasCode(err, "InvalidRange") {
			return fmt.Errorf("get %s: %w", r.bucket.url(r.key), changedError{fmt.Sprintf("has fewer than the %d bytes expected", r.size)})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// get copies the bytes from off to end in one request, and returns how many it did copy.
func (r *reader) get(ctx context.Context, w io.Writer, off, end int64) (copied int64, err error) {
	answer, err := r.bucket.api.GetObject(ctx, &sdk.GetObjectInput{
		Bucket: &r.bucket.name, Key: &r.key, Range: new(fmt.Sprintf("bytes=%d-%d", off, end-1)),
	}, r.bucket.inRegion)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if err := r.check(answer, off); err != nil {
		return 0, final{err}
	}
	buffer := copyBuffers.Get().(*[copyBytes]byte)
	defer copyBuffers.Put(buffer)
	for want := min(end, r.size) - off; copied < want; {
		n, err := io.ReadFull(answer.Body, buffer[:min(want-copied, copyBytes)])
		if _, err := w.Write(buffer[:n]); err != nil {
			return copied, final{err}
		}
		if copied += int64(n); err != nil {
			return copied, fmt.Errorf("the answer broke off: %w", err)
		}
	}
	return copied, nil
}

// check makes sure that an answer starts at off in the right object. It sets an unknown size.
func (r *reader) check(answer *sdk.GetObjectOutput, off int64) error {
	var first, last, size int64
	if answer.ContentRange == nil && answer.ContentLength != nil {
		size = *answer.ContentLength
	} else if _, err := fmt.Sscanf(aws.ToString(answer.ContentRange), "bytes %d-%d/%d", &first, &last, &size); err != nil {
		first = -1
	}
	if first != off || size < 0 {
		return fmt.Errorf("asked for the bytes from %d, and got the range %q", off, aws.ToString(answer.ContentRange))
	}
	if r.size < 0 {
		r.size = size
	}
	tag := tagOf(answer.ETag)
	switch r.tag.CompareAndSwap(nil, &tag); {
	case size != r.size:
		return changedError{fmt.Sprintf("has %d bytes, and not the %d expected", size, r.size)}
	case tag != *r.tag.Load():
		return changedError{"was replaced while it was being read"}
	}
	return nil
}

// changedError says that the object asked for is gone, though its name is not.
type changedError struct{ how string }

func (e changedError) Error() string   { return "the object " + e.how }
func (e changedError) Unwrap() []error { return []error{storage.ErrChanged, fs.ErrNotExist} }
