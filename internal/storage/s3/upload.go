package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/deltafs/deltafs/internal/storage"
)

const (
	partBytes = 8 << 20
	// partsInFlight bounds the memory of all the uploads to a bucket.
	partsInFlight = 6
	// maxParts is S3's limit.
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
	id      *string
	parts   []*types.CompletedPart
	sending sync.WaitGroup
}

func (b *bucket) startUpload(ctx context.Context, key string) (*upload, error) {
	u := &upload{bucket: b, key: key}
	err := b.call(ctx, "start_upload", key, func(ctx context.Context) error {
		answer, err := b.api.CreateMultipartUpload(ctx, &sdk.CreateMultipartUploadInput{Bucket: &b.name, Key: &key}, b.inRegion)
		if err == nil {
			u.id = answer.UploadId
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	return u, nil
}

// send takes over data, and sends it in the background as soon as it has a turn.
func (u *upload) send(data []byte) error {
	b := u.bucket
	if len(u.parts) == maxParts {
		return fmt.Errorf("%s is larger than %d GiB", b.url(u.key), maxParts*partBytes>>30)
	}
	select {
	case b.uploads <- struct{}{}:
	case <-u.ctx.Done():
		return context.Cause(u.ctx)
	}
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() {
		defer func() { <-b.uploads }()
		digest := contentMD5(data)
		err := b.call(u.ctx, "upload_part", u.key, func(ctx context.Context) error {
			answer, err := b.api.UploadPart(ctx, &sdk.UploadPartInput{
				Bucket: &b.name, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber,
				Body: bytes.NewReader(data), ContentMD5: digest,
			}, b.inRegion)
			if err == nil {
				part.ETag = answer.ETag
			}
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
	list := new(types.CompletedMultipartUpload)
	for _, part := range u.parts {
		list.Parts = append(list.Parts, *part)
	}
	err := b.call(ctx, "complete_upload", u.key, func(ctx context.Context) error {
		_, err := b.api.CompleteMultipartUpload(ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: &u.key, UploadId: u.id, MultipartUpload: list, IfNoneMatch: ifAbsent,
		}, b.inRegion)
		if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "ConditionalRequestConflict" {
			return final{err} // S3 never completes this upload
		}
		return err
	})
	if hasCode(err, "NoSuchUpload") || hasCode(err, "ConditionalRequestConflict") {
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

// abort frees the parts. If the store is away, only a lifecycle rule can.
func (u *upload) abort(ctx context.Context) {
	b := u.bucket
	u.fail(nil)
	u.sending.Wait()
	_ = b.call(ctx, "abort_upload", u.key, func(ctx context.Context) error {
		_, err := b.api.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadInput{Bucket: &b.name, Key: &u.key, UploadId: u.id}, b.inRegion)
		return err
	})
}
