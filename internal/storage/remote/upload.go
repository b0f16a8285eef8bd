package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/deltafs/deltafs/internal/storage"
)

const (
	partBytes = 8 << 20
	// partsInFlight bounds the memory of all the uploads to a bucket.
	partsInFlight = 6
	// maxParts is S3's limit, and the lowest.
	maxParts = 10_000
)

var partBuffers = sync.Pool{New: func() any { return new([partBytes]byte) }}

func newPartBuffer() []byte { return partBuffers.Get().(*[partBytes]byte)[:0] }

// upload is a multipart upload. Its first failure ends all its parts.
type upload struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	bucket  *bucket
	key     string
	id      string
	tags    []*string // of the parts, each set once it is sent
	sending sync.WaitGroup
}

func (b *bucket) startUpload(ctx context.Context, key string) (*upload, error) {
	u := &upload{bucket: b, key: key}
	err := b.call(ctx, "start_upload", key, func(ctx context.Context) (err error) {
		u.id, err = b.service.StartUpload(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	return u, nil
}

// send takes over data, and sends it in the background once fewer than partsInFlight are on their way.
func (u *upload) send(data []byte) error {
	b := u.bucket
	if len(u.tags) == maxParts {
		return fmt.Errorf("%s is larger than %d GiB", b.url(u.key), maxParts*partBytes>>30)
	}
	if _, sequential := b.service.(Sequential); sequential {
		if u.sending.Wait(); u.ctx.Err() != nil {
			return context.Cause(u.ctx)
		}
	}
	if b.uploads.Acquire(u.ctx) != nil {
		return context.Cause(u.ctx)
	}
	tag, number := new(string), len(u.tags)+1
	u.tags = append(u.tags, tag)
	u.sending.Go(func() {
		defer b.uploads.Release()
		err := b.call(u.ctx, "upload_part", u.key, func(ctx context.Context) (err error) {
			*tag, err = b.service.PutPart(ctx, u.key, u.id, number, data)
			return err
		})
		if err != nil {
			u.fail(err)
		} else if cap(data) == partBytes {
			partBuffers.Put((*[partBytes]byte)(data[:partBytes]))
		}
	})
	return nil
}

func (u *upload) complete(ctx context.Context) error {
	b := u.bucket
	// Some services ignore the condition on a multipart upload.
	if err := u.checkAbsent(ctx); err != nil {
		return err
	}
	u.sending.Wait()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	u.fail(nil)
	var tags []string
	for _, tag := range u.tags {
		tags = append(tags, *tag)
	}
	err := b.call(ctx, "complete_upload", u.key, func(ctx context.Context) error { return b.service.CompleteUpload(ctx, u.key, u.id, tags) })
	if errors.Is(err, storage.ErrUploadLost) {
		// Another writer, or an attempt whose answer was lost, may have made the object.
		if taken := u.checkAbsent(ctx); taken != nil {
			return taken
		}
		return fmt.Errorf("%w: %s", storage.ErrUploadLost, err.Error())
	}
	return err
}

func (u *upload) checkAbsent(ctx context.Context) error {
	_, found, err := u.bucket.stat(ctx, u.key)
	if found {
		return &fs.PathError{Op: "put", Path: u.bucket.url(u.key), Err: fs.ErrExist}
	}
	return err
}

// abort frees the parts. If the store is down, only a lifecycle rule can.
func (u *upload) abort(ctx context.Context) {
	b := u.bucket
	u.fail(nil)
	u.sending.Wait()
	_ = b.call(ctx, "abort_upload", u.key, func(ctx context.Context) error { return b.service.AbortUpload(ctx, u.key, u.id) })
}
