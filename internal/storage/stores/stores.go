// Package stores is the registry of stores, by the scheme of their URLs. A new
// object store is a package that implements remote.Service, and a row of registry.
package stores

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/azure"
	"github.com/deltafs/deltafs/internal/storage/gcs"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/s3"
	"github.com/deltafs/deltafs/internal/storage/unity"
)

// Options holds the options of every kind of store.
type Options struct {
	Local local.Options
	S3    s3.Options
	Azure azure.Options
	GCS   gcs.Options
	// Catalog serves uc://, which is no object store: see openCatalog.
	Catalog unity.Options
	// Credentials, unless nil, replaces those of the environment. It is given the
	// location that Open was, and is first called by the store's first request.
	Credentials func(ctx context.Context, location string) (keys.Keys, error)

	clients *remote.Clients // of a catalog's tables
}

// A driver is one kind of object store.
type driver struct {
	schemes []string // the first is the one in Store.URL
	// open is given a nil source for the credentials of the environment.
	open func(ctx context.Context, afterScheme string, opts Options, source keys.Source) (storage.Store, error)
	// objectURL is for a store whose URLs differ in more than their schemes.
	objectURL func(afterScheme string) (string, error)
	// query and parseQuery carry the options that say where the store is, and never a secret.
	query      func(afterScheme string, opts Options) string
	parseQuery func(url.Values) Options
}

var registry = []driver{{
	schemes: []string{"s3", "s3a", "s3n"},
	open: func(ctx context.Context, rest string, o Options, source keys.Source) (storage.Store, error) {
		return s3.NewWithKeys(ctx, rest, o.S3, source, o.clients)
	},
	query:      func(_ string, o Options) string { return s3.Query(o.S3) },
	parseQuery: func(query url.Values) Options { return Options{S3: s3.ParseQuery(query)} },
}, {
	schemes: []string{"abfss", "abfs", "wasbs", "wasb", "az"},
	open: func(_ context.Context, rest string, o Options, source keys.Source) (storage.Store, error) {
		return azure.New(rest, o.Azure, source, o.clients)
	},
	objectURL:  azure.ObjectURL,
	query:      func(rest string, o Options) string { return azure.Query(rest, o.Azure) },
	parseQuery: func(query url.Values) Options { return Options{Azure: azure.Options{Endpoint: query.Get("endpoint")}} },
}, {
	schemes: []string{"gs"},
	open: func(_ context.Context, rest string, o Options, source keys.Source) (storage.Store, error) {
		return gcs.New(rest, o.GCS, source, o.clients)
	},
	query:      func(_ string, o Options) string { return gcs.Query(o.GCS) },
	parseQuery: func(query url.Values) Options { return Options{GCS: gcs.Options{Emulator: query.Get("endpoint")}} },
}}

func find(scheme string) *driver {
	for i, d := range registry {
		if slices.Contains(d.schemes, scheme) {
			return &registry[i]
		}
	}
	return nil
}

// Split cuts a location at its "://". A path has the scheme "file".
func Split(location string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(location, "://")
	if !found || strings.Contains(scheme, "/") {
		return "file", location
	}
	return strings.ToLower(scheme), rest
}

// LocalPath returns the path that a location names on this machine, and false for a remote one.
func LocalPath(location string) (string, bool) {
	scheme, rest := Split(location)
	return rest, scheme == "file" && !lostSlash(location)
}

// Open opens the store at a path or a URL.
func Open(ctx context.Context, location string, opts Options) (storage.Store, error) {
	scheme, rest := Split(location)
	switch d := find(scheme); {
	case location == "":
		return nil, errors.New("the location is empty")
	case lostSlash(location):
		scheme, _, _ = strings.Cut(location, ":")
		return nil, fmt.Errorf("a URL has two slashes, as in %s://; for a local directory, begin with ./%[1]s:/", scheme)
	case scheme == "file":
		opts.Local.AllowPaths = slices.DeleteFunc(slices.Clone(opts.Local.AllowPaths), func(p string) bool { return strings.Contains(p, "://") })
		return local.New(rest, opts.Local)
	case scheme == unity.Scheme:
		return openCatalog(rest, opts)
	case d != nil:
		var source keys.Source
		if opts.Credentials != nil {
			source = func(ctx context.Context) (keys.Keys, error) { return opts.Credentials(ctx, location) }
		}
		return d.open(ctx, rest, opts, source)
	}
	return nil, fmt.Errorf("%s:// is not supported: give a path, or an s3://, abfss://, az://, gs:// or uc:// URL", scheme)
}

// lostSlash reports whether a location is a URL that was cleaned as a path, such as
// s3:/bucket. A write to it would seem to succeed, in a new local directory "s3:".
func lostSlash(location string) bool {
	scheme, rest, found := strings.Cut(location, ":/")
	known := find(strings.ToLower(scheme)) != nil || strings.EqualFold(scheme, unity.Scheme)
	if !found || !known || strings.HasPrefix(rest, "/") {
		return false
	}
	_, err := os.Stat(scheme + ":")
	return err != nil
}

// ObjectURL spells the location of a remote object, bucket/key, as Store.URL does.
func ObjectURL(scheme, name string) (string, error) {
	d := find(scheme)
	if d == nil {
		return "", fmt.Errorf("%s: locations are not supported", scheme)
	} else if d.objectURL != nil {
		return d.objectURL(path.Clean("/" + name)[1:])
	}
	return d.schemes[0] + ":/" + path.Clean("/"+name), nil
}

// JoinOptions adds to a URL the options that another process needs to reach the
// same store: a bucket of the same name may exist at another endpoint.
func JoinOptions(location string, opts Options) string {
	scheme, rest := Split(location)
	if scheme == unity.Scheme {
		return location + "?" + catalogQuery(opts)
	}
	if d := find(scheme); d != nil && (d.query(rest, opts) != "" || strings.Contains(location, "?")) {
		return location + "?" + d.query(rest, opts)
	}
	return location
}

// CutOptions undoes JoinOptions.
func CutOptions(joined string) (location string, opts Options) {
	scheme, _ := Split(joined)
	d, mark := find(scheme), strings.LastIndexByte(joined, '?')
	if d == nil && scheme != unity.Scheme || mark < 0 {
		return joined, opts
	}
	query, _ := url.ParseQuery(joined[mark+1:]) // JoinOptions wrote it
	if d == nil {
		return joined[:mark], parseCatalogQuery(query)
	}
	return joined[:mark], d.parseQuery(query)
}
