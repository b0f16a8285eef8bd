package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/s3"
)

// openStore opens the store at a path or a URL.
func openStore(ctx context.Context, location string, opts Options) (storage.Store, error) {
	if location == "" {
		return nil, errors.New("the location is empty")
	}
	switch scheme, rest := splitLocation(location); scheme {
	case "file":
		allowed := slices.DeleteFunc(slices.Clone(opts.AllowPaths), func(p string) bool { return strings.Contains(p, "://") })
		store, err := local.New(rest, local.Options{AllowPaths: allowed})
		if err != nil {
			return nil, err
		}
		return store, nil
	case "s3", "s3a", "s3n":
		store, err := s3.New(ctx, rest, s3.Options{Endpoint: opts.S3.Endpoint, PathStyle: opts.S3.PathStyle, Anonymous: opts.S3.Anonymous})
		if err != nil {
			return nil, err
		}
		return store, nil
	default:
		return nil, fmt.Errorf("%s:// is not supported: give a path or an s3:// URL", scheme)
	}
}

func splitLocation(location string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(location, "://")
	if !found || strings.Contains(scheme, "/") {
		return "file", location
	}
	return strings.ToLower(scheme), rest
}
