package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	sdk "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// folderKey marks, in its metadata, a blob that is a directory. Under a hierarchical
// namespace every directory is such a blob, and elsewhere Hadoop makes them.
const folderKey = "hdi_isfolder"

// listing is a page of either kind.
type listing struct {
	blobs           []*sdk.BlobItem
	prefixes        []*sdk.BlobPrefix
	container, next *string
}

func (c *container) List(ctx context.Context, r remote.ListRequest) (p remote.Page, err error) {
	out, err := c.list(ctx, r)
	switch a := answerOf(err); {
	case a.isMissing() || a.code == "PathConflict": // a real directory is missing, or is a file
		return p, nil
	case err != nil:
		return p, err
	case out.container == nil: // the SDK takes any document, or none, for an empty listing
		return p, errors.New("the answer is not an Azure listing: check the endpoint")
	}
	if p.Next = value(out.next); p.Next != "" && p.Next == r.Token {
		return p, remote.Permanent{Err: errors.New("the store cut a listing short, and gave no way to continue it")}
	}
	for _, prefix := range out.prefixes {
		p.Prefixes = append(p.Prefixes, storage.Info{Name: value(prefix.Name)})
	}
	for _, blob := range out.blobs {
		name, is := value(blob.Name), value(blob.Properties)
		if isFolder(blob.Metadata) || value(is.ResourceType) == "directory" {
			p.Prefixes = append(p.Prefixes, storage.Info{Name: strings.TrimSuffix(name, "/") + "/"})
		} else {
			p.Objects = append(p.Objects, storage.Info{Name: name, Size: value(is.ContentLength), ModTime: value(is.LastModified), Tag: tagOf(is.ETag)})
		}
	}
	// Azure promises an alphabetical order, which need not be that of the bytes.
	slices.SortFunc(p.Objects, func(a, b storage.Info) int { return strings.Compare(a.Name, b.Name) })
	return p, nil
}

func (c *container) list(ctx context.Context, r remote.ListRequest) (listing, error) {
	api, err := c.api(ctx)
	if err != nil {
		return listing{}, err
	}
	// OneLake may answer a listing that has a start with nothing at all.
	if r.After != "" && r.Token == "" && c.suffix != fabricSuffix {
		ctx = context.WithValue(ctx, startFrom{}, r.After)
	}
	include := sdk.ListBlobsInclude{Metadata: true}
	if r.Delimiter == "" {
		out, err := api.NewListBlobsFlatPager(&sdk.ListBlobsFlatOptions{
			Include: include, Prefix: optional(r.Prefix), Marker: optional(r.Token), MaxResults: optional(r.Limit),
		}).NextPage(ctx)
		return listing{value(out.Segment).BlobItems, nil, out.ContainerName, out.NextMarker}, err
	}
	out, err := api.NewListBlobsHierarchyPager(r.Delimiter, &sdk.ListBlobsHierarchyOptions{
		Include: include, Prefix: optional(r.Prefix), Marker: optional(r.Token), MaxResults: optional(r.Limit),
	}).NextPage(ctx)
	segment := value(out.Segment)
	return listing{segment.BlobItems, segment.BlobPrefixes, out.ContainerName, out.NextMarker}, err
}

// startFrom is a context's key for where a listing starts, and the policy that says
// so before the request is signed. This release of the SDK drops its own StartFrom.
type startFrom struct{}

func (key startFrom) Do(request *policy.Request) (*http.Response, error) {
	raw := request.Raw()
	if name, ok := raw.Context().Value(key).(string); ok {
		raw.URL.RawQuery += "&startFrom=" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	}
	return request.Next()
}

// Stat implements remote.Stater. Unlike a listing, it costs only a read, and needs no right to the parent directory.
func (c *container) Stat(ctx context.Context, key string) (storage.Info, error) {
	blob, err := c.blob(ctx, key)
	if err != nil {
		return storage.Info{}, err
	}
	out, err := blob.GetProperties(ctx, nil)
	return storage.Info{Size: value(out.ContentLength), ModTime: value(out.LastModified), Tag: tagOf(out.ETag), IsDir: isFolder(out.Metadata)}, err
}

func isFolder(metadata map[string]*string) bool {
	for key, flag := range metadata {
		if strings.EqualFold(key, folderKey) && strings.EqualFold(value(flag), "true") {
			return true
		}
	}
	return false
}

// tagOf drops the quotes, which a header has and a listing lacks.
func tagOf(etag *azcore.ETag) string { return strings.Trim(string(value(etag)), `"`) }

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// optional leaves a zero value out of a request.
func optional[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
