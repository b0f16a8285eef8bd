package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

func (b *bucket) List(ctx context.Context, r remote.ListRequest) (p remote.Page, err error) {
	out, err := b.api.ListObjectsV2(ctx, &sdk.ListObjectsV2Input{
		Bucket: &b.name, Prefix: &r.Prefix, EncodingType: types.EncodingTypeUrl,
		Delimiter: optional(r.Delimiter), StartAfter: optional(r.After), ContinuationToken: optional(r.Token), MaxKeys: optional(r.Limit),
	}, b.inRegion)
	if err != nil {
		return p, err
	}
	// The SDK takes any document, or none, for an empty listing.
	if out.IsTruncated == nil && out.Name == nil {
		return p, errors.New("the answer is not an S3 listing: check the endpoint")
	}
	if aws.ToBool(out.IsTruncated) {
		if p.Next = aws.ToString(out.NextContinuationToken); p.Next == "" || p.Next == r.Token {
			return p, remote.Permanent{Err: errors.New("the store cut a listing short, and gave no way to continue it")}
		}
	}
	decode := func(key *string) string {
		name := aws.ToString(key)
		if out.EncodingType == types.EncodingTypeUrl && err == nil {
			name, err = url.QueryUnescape(name)
		}
		return name
	}
	for _, o := range out.Contents {
		p.Objects = append(p.Objects, storage.Info{
			Name: decode(o.Key), Size: aws.ToInt64(o.Size), ModTime: aws.ToTime(o.LastModified), Tag: tagOf(o.ETag),
		})
	}
	for _, common := range out.CommonPrefixes {
		p.Prefixes = append(p.Prefixes, storage.Info{Name: decode(common.Prefix)})
	}
	return p, err
}

func (b *bucket) Get(ctx context.Context, key string, off, end int64) (remote.Range, error) {
	out, err := b.api.GetObject(ctx, &sdk.GetObjectInput{
		Bucket: &b.name, Key: &key, Range: new(fmt.Sprintf("bytes=%d-%d", off, end-1)),
	}, b.inRegion)
	if err != nil {
		return remote.Range{}, err
	}
	length := int64(-1)
	if out.ContentLength != nil {
		length = *out.ContentLength
	}
	return remote.NewRange(out.Body, off, aws.ToString(out.ContentRange), length, tagOf(out.ETag))
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	in := &sdk.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), ContentMD5: contentMD5(data)}
	if ifAbsent {
		in.IfNoneMatch = new("*")
	}
	_, err := b.api.PutObject(ctx, in, b.inRegion)
	return err
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.api.DeleteObject(ctx, &sdk.DeleteObjectInput{Bucket: &b.name, Key: &key}, b.inRegion)
	return err
}

func (b *bucket) StartUpload(ctx context.Context, key string) (string, error) {
	out, err := b.api.CreateMultipartUpload(ctx, &sdk.CreateMultipartUploadInput{Bucket: &b.name, Key: &key}, b.inRegion)
	if err != nil {
		return "", err
	}
	return aws.ToString(out.UploadId), nil
}

func (b *bucket) PutPart(ctx context.Context, key, id string, number int, data []byte) (string, error) {
	out, err := b.api.UploadPart(ctx, &sdk.UploadPartInput{
		Bucket: &b.name, Key: &key, UploadId: optional(id), PartNumber: new(int32(number)),
		Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
	}, b.inRegion)
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ETag), nil
}

func (b *bucket) CompleteUpload(ctx context.Context, key, id string, tags []string) error {
	list := new(types.CompletedMultipartUpload)
	for i, tag := range tags {
		list.Parts = append(list.Parts, types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: optional(tag)})
	}
	_, err := b.api.CompleteMultipartUpload(ctx, &sdk.CompleteMultipartUploadInput{
		Bucket: &b.name, Key: &key, UploadId: optional(id), MultipartUpload: list, IfNoneMatch: new("*"),
	}, b.inRegion)
	// After a conflict too, S3 never completes the upload.
	if code := answerOf(err).code; code == "NoSuchUpload" || code == "ConditionalRequestConflict" {
		return remote.Permanent{Err: errors.Join(storage.ErrUploadLost, err)}
	}
	return err
}

func (b *bucket) AbortUpload(ctx context.Context, key, id string) error {
	_, err := b.api.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: optional(id)}, b.inRegion)
	return err
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func tagOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}
