package stores

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/s3"
	"github.com/deltafs/deltafs/internal/storage/unity"
)

// openCatalog opens a uc:// location, whose tables lie in the other stores.
func openCatalog(rest string, opts Options) (storage.Store, error) {
	opts.clients = new(remote.Clients)
	// Tables are opened later, when a relative path may have another meaning.
	opts.Local.AllowPaths = allowedDirs(opts.Local.AllowPaths)
	return unity.New(rest, opts.Catalog, func(ctx context.Context, location string, lender keys.Source) (storage.Store, error) {
		scheme, path := Split(location)
		if scheme == "file" {
			if err := checkAllowed(path, opts.Local); err != nil {
				return nil, err
			}
		} else if find(scheme) == nil {
			return nil, fmt.Errorf("its files are at %s://, which is not supported", scheme)
		}
		lent := opts
		lent.Credentials = func(ctx context.Context, _ string) (keys.Keys, error) { return lender(ctx) }
		return Open(ctx, location, lent)
	})
}

// allowedDirs returns the canonical paths of those roots that are on this machine.
func allowedDirs(roots []string) (dirs []string) {
	for _, root := range roots {
		if dir, err := local.Canonical(root); err == nil && !strings.Contains(root, "://") {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// checkAllowed keeps a catalog, which may be on another machine, from naming any directory of this one.
func checkAllowed(dir string, opts local.Options) error {
	canonical, err := local.Canonical(dir, opts.ExcludePaths...)
	if err == nil && filepath.IsAbs(dir) && slices.ContainsFunc(opts.AllowPaths, func(root string) bool { return local.Within(root, canonical) }) {
		return nil
	}
	return fmt.Errorf("its files are at %s: %w", dir, storage.ErrOutside)
}

// catalogQuery is a driver's query for a catalog.
func catalogQuery(opts Options) string {
	host := remote.EscapeEndpoint(unity.Host(opts.Catalog))
	return strings.TrimSuffix("host="+host+"&"+s3.Query(opts.S3), "&")
}

func parseCatalogQuery(query url.Values) Options {
	return Options{Catalog: unity.Options{Host: query.Get("host")}, S3: s3.ParseQuery(query)}
}

// IsCatalog reports whether a location is a name in a catalog.
func IsCatalog(location string) bool {
	scheme, _ := Split(location)
	return scheme == unity.Scheme
}

// CatalogSuffix returns what tells a name in a catalog from the same name on
// another server. For any other location it is "".
func CatalogSuffix(location string, opts unity.Options) string {
	if !IsCatalog(location) {
		return ""
	}
	return "?host=" + unity.Host(opts)
}

// Join returns the location of a directory below root, which is a Store.URL.
func Join(root, dir string) string {
	switch scheme, rest := Split(root); {
	case dir == "":
		return root
	case scheme == unity.Scheme:
		return unity.Join(rest, dir)
	}
	return strings.TrimSuffix(root, "/") + "/" + dir
}

// Below undoes Join, and reports whether the location lies in root.
func Below(root, location string) (dir string, ok bool) {
	if IsCatalog(root) {
		_, rootName := Split(root)
		_, name := Split(location)
		dir, ok = unity.Below(rootName, name)
		return dir, ok && IsCatalog(location)
	}
	dir, ok = strings.CutPrefix(location+"/", strings.TrimSuffix(root, "/")+"/")
	return strings.TrimSuffix(dir, "/"), ok
}
