package azure

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

func (c *container) blob(ctx context.Context, key string) (*blockblob.Client, error) {
	api, err := c.api(ctx)
	if err != nil {
		return nil, err
	}
	return api.NewBlockBlobClient(key), nil
}

func (c *container) Get(ctx context.Context, key string, off, end int64) (remote.Range, error) {
	b, err := c.blob(ctx, key)
	if err != nil {
		return remote.Range{}, err
	}
	out, err := b.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: off, Count: end - off}})
	if err != nil {
		return remote.Range{}, err
	}
	length := int64(-1)
	if out.ContentLength != nil {
		length = *out.ContentLength
	}
	return remote.NewRange(out.Body, off, value(out.ContentRange), length, tagOf(out.ETag))
}

// Put makes a directory of a key that ends in a slash.
func (c *container) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	key, folder := strings.CutSuffix(key, "/")
	b, err := c.blob(ctx, key)
	if err != nil {
		return err
	}
	opts := &blockblob.UploadOptions{TransactionalValidation: checksum(data)}
	if folder {
		opts.Metadata = map[string]*string{folderKey: new("true")}
	}
	if ifAbsent || folder { // a directory has the name of the file that it must not replace
		opts.AccessConditions = absent()
	}
	_, err = b.Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), opts)
	return err
}

func (c *container) Delete(ctx context.Context, key string) error {
	if dir, folder := strings.CutSuffix(key, "/"); folder {
		return c.deleteFolder(ctx, dir)
	}
	return c.delete(ctx, key)
}

// deleteFolder removes a directory's blob, but no file of that name, and the empty blob that other tools name DIR/.
func (c *container) deleteFolder(ctx context.Context, dir string) error {
	info, err := c.Stat(ctx, dir)
	if err == nil && info.IsDir {
		return c.delete(ctx, dir)
	} else if !answerOf(err).isMissing() {
		return err
	}
	for request := (remote.ListRequest{Prefix: dir + "/", Limit: 1}); ; {
		switch p, err := c.List(ctx, request); {
		case len(p.Objects) > 0 && p.Objects[0].Name == request.Prefix:
			return c.delete(ctx, request.Prefix)
		case err != nil || len(p.Objects)+len(p.Prefixes) > 0 || p.Next == "":
			return err
		default:
			request.Token = p.Next
		}
	}
}

func (c *container) delete(ctx context.Context, key string) error {
	b, err := c.blob(ctx, key)
	if err == nil {
		_, err = b.Delete(ctx, nil)
	}
	return err
}

// StartUpload makes no request. The id keeps its blocks apart from another writer's.
func (*container) StartUpload(context.Context, string) (string, error) { return rand.Text(), nil }

// PutPart returns the block's id. Azure wants all of a blob's to have one length.
func (c *container) PutPart(ctx context.Context, key, id string, number int, data []byte) (string, error) {
	b, err := c.blob(ctx, key)
	if err != nil {
		return "", err
	}
	block := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%09d", id, number))
	_, err = b.StageBlock(ctx, block, streaming.NopCloser(bytes.NewReader(data)), &blockblob.StageBlockOptions{TransactionalValidation: checksum(data)})
	return block, err
}

func (c *container) CompleteUpload(ctx context.Context, key, _ string, blocks []string) error {
	b, err := c.blob(ctx, key)
	if err != nil {
		return err
	}
	_, err = b.CommitBlockList(ctx, blocks, &blockblob.CommitBlockListOptions{AccessConditions: absent()})
	// Any other write of the blob discards the blocks that wait.
	if answerOf(err).code == "InvalidBlockList" {
		return remote.Permanent{Err: errors.Join(storage.ErrUploadLost, err)}
	}
	return err
}

// AbortUpload has no request to make. Azure discards the blocks after a week.
func (*container) AbortUpload(context.Context, string, string) error { return nil }

func absent() *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
}

func checksum(data []byte) blob.TransferValidationType {
	sum := md5.Sum(data)
	return blob.TransferValidationTypeMD5(sum[:])
}
