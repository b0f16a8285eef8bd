package s3

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/deltafs/deltafs/internal/storage"
)

// A page is one answer to a listing. Its names are whole keys.
type page struct {
	objects, prefixes []storage.Info
	next              *string // continues the listing, unless it is nil
}

// List implements storage.Store. It leaves out keys that no path can name, such as a//b.
func (s *Store) List(ctx context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		prefix := s.dirKey(dir)
		request := &sdk.ListObjectsV2Input{Prefix: &prefix, Delimiter: new("/")}
		if after != "" {
			request.StartAfter = new(prefix + after)
		}
		var lastObject, lastDir string
		for {
			p, err := s.bucket.listPage(ctx, request)
			if err != nil {
				yield(storage.Info{}, err)
				return
			}
			for _, info := range append(p.objects, p.prefixes...) {
				name, inside := strings.CutPrefix(info.Name, prefix)
				last := &lastObject
				if info.IsDir = strings.HasSuffix(name, "/"); info.IsDir {
					name, last = strings.TrimSuffix(name, "/"), &lastDir
				}
				if !inside || name <= after || name == *last || name == "." || name == ".." || strings.Contains(name, "/") {
					continue
				}
				if !info.IsDir && name < lastObject {
					yield(storage.Info{}, s.pathError("list", dir, errUnordered))
					return
				}
				if info.Name, *last = name, name; !yield(info, nil) {
					return
				}
			}
			if request.ContinuationToken = p.next; p.next == nil {
				return
			}
		}
	}
}

var errUnordered = fmt.Errorf("the store does not list in order, as directory buckets do not: %w", errors.ErrUnsupported)

func (b *bucket) stat(ctx context.Context, key string) (info storage.Info, found bool, err error) {
	p, err := b.listPage(ctx, &sdk.ListObjectsV2Input{Prefix: &key, MaxKeys: new(int32(1))})
	if err != nil || len(p.objects) == 0 || p.objects[0].Name != key {
		return info, false, err
	}
	info = p.objects[0]
	info.Name = path.Base(key)
	return info, true, nil
}

// listPage returns the next page that holds anything, or else the last.
func (b *bucket) listPage(ctx context.Context, request *sdk.ListObjectsV2Input) (p page, err error) {
	request.Bucket, request.EncodingType = &b.name, types.EncodingTypeUrl
	for {
		err = b.call(ctx, "list", *request.Prefix, func(ctx context.Context) error {
			answer, err := b.api.ListObjectsV2(ctx, request, b.inRegion)
			if err == nil {
				p, err = readPage(answer, aws.ToString(request.ContinuationToken))
			}
			return err
		})
		if err != nil || p.next == nil || len(p.objects)+len(p.prefixes) > 0 {
			return p, err
		}
		request.ContinuationToken = p.next
	}
}

func readPage(answer *sdk.ListObjectsV2Output, token string) (p page, err error) {
	// The SDK takes any document, or none, for an empty listing.
	if answer.IsTruncated == nil && answer.Name == nil {
		return p, errors.New("the answer is not an S3 listing: check the endpoint")
	}
	if aws.ToBool(answer.IsTruncated) {
		if p.next = answer.NextContinuationToken; aws.ToString(p.next) == "" || *p.next == token {
			return p, final{errors.New("the store cut a listing short, and gave no way to continue it")}
		}
	}
	decode := func(key *string) string {
		if answer.EncodingType != types.EncodingTypeUrl || err != nil {
			return aws.ToString(key)
		}
		var decoded string
		decoded, err = url.QueryUnescape(aws.ToString(key))
		return decoded
	}
	for _, o := range answer.Contents {
		p.objects = append(p.objects, storage.Info{
			Name: decode(o.Key), Size: aws.ToInt64(o.Size), ModTime: aws.ToTime(o.LastModified), Tag: tagOf(o.ETag),
		})
	}
	for _, common := range answer.CommonPrefixes {
		p.prefixes = append(p.prefixes, storage.Info{Name: decode(common.Prefix)})
	}
	return p, err
}

func tagOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }
