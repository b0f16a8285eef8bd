package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/storage"
)

// maxPutBytes is the most that S3 takes in one request.
const maxPutBytes = 5 << 30

var errUnconditional = fmt.Errorf("the store does not honour If-None-Match, so two writers could "+
	"overwrite each other's commits; it can only be read: %w", errors.ErrUnsupported)

// writer holds at most one part, beside those on their way.
type writer struct {
	ctx    context.Context
	bucket *bucket
	key    string
	// whole keeps a JSON file, as a commit is, to one request: some services
	// honour a condition there and ignore it on a multipart upload.
	whole  bool
	buffer []byte
	upload *upload // once the object has outgrown a part
	err    error
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, name string) (storage.Writer, error) {
	key := s.prefix + name
	if err := s.bucket.checkConditional(ctx, key); err != nil {
		return nil, err
	}
	return &writer{ctx: ctx, bucket: s.bucket, key: key, whole: strings.HasSuffix(name, ".json")}, nil
}

// checkConditional finds out, before the first write, whether the service
// refuses to create an object twice. It tries beside key, where writing must be allowed.
func (b *bucket) checkConditional(ctx context.Context, key string) error {
	if b.conditional.Load() || ctx.Err() != nil {
		return ctx.Err()
	}
	dir, _ := path.Split(key)
	_, err, _ := b.probes.Do(dir, func() (any, error) {
		return nil, b.probe(context.WithoutCancel(ctx), dir+".deltafs-"+uuid.NewString()+".tmp")
	})
	return err
}

func (b *bucket) probe(ctx context.Context, key string) error {
	err := b.put(ctx, key, nil, true)
	if err == nil || errors.Is(err, fs.ErrExist) {
		defer b.delete(ctx, key) //nolint:errcheck // vacuum takes what stays
	}
	if err == nil {
		err = b.put(ctx, key, nil, true)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		b.conditional.Store(true)
		return nil
	case err == nil || errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%s: %w", b.root, errUnconditional)
	}
	return err
}

func (w *writer) Write(p []byte) (written int, err error) {
	if w.whole && w.err == nil && int64(len(w.buffer))+int64(len(p)) > maxPutBytes {
		w.err = fmt.Errorf("%s is larger than %d GiB", w.bucket.url(w.key), maxPutBytes>>30)
	}
	for w.err == nil && written < len(p) {
		n := len(p) - written
		if !w.whole {
			if n = min(n, partBytes-len(w.buffer)); n == 0 {
				w.err = w.sendPart()
				continue
			}
			if len(w.buffer)+n > cap(w.buffer) && len(w.buffer)+n > partBytes/8 {
				w.buffer = append(newPartBuffer(), w.buffer...)
			}
		}
		w.buffer = append(w.buffer, p[written:written+n]...)
		written += n
	}
	return written, w.err
}

func (w *writer) sendPart() (err error) {
	if w.upload == nil {
		if w.upload, err = w.bucket.startUpload(w.ctx, w.key); err != nil {
			return err
		}
	}
	part := w.buffer
	w.buffer = nil
	return w.upload.send(part)
}

func (w *writer) Commit() error {
	defer w.Abort()
	if w.err != nil {
		return w.err
	}
	if w.upload == nil {
		return w.bucket.put(w.ctx, w.key, w.buffer, true)
	}
	if err := w.sendPart(); err != nil {
		return err
	}
	err := w.upload.complete(w.ctx)
	if err == nil {
		w.upload = nil
	}
	return err
}

func (w *writer) Abort() {
	if w.upload != nil {
		w.upload.abort(context.WithoutCancel(w.ctx))
	}
	w.buffer, w.upload, w.err = nil, nil, fs.ErrClosed
}
