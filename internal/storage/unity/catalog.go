// Package unity shows a Unity Catalog as a store. Catalogs and schemas are
// directories. A table is the store at its location, opened when first used
// with credentials that the catalog lends ("vends", in its own documents).
//
// Every server has the main API, which lists names and lends credentials. The
// commits of a catalog-managed table come from the Delta API, at /delta/v1, or
// on an older server from the preview API, at /delta/preview.
package unity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
)

const (
	// trustTime is how long to rely on an answer that a name exists, or on whether a table may be written to.
	trustTime = 30 * time.Second
	// maxPages ends a listing that never would.
	maxPages = 100_000
)

var errEndlessPages = errors.New("the catalog's pages do not come to an end")

// catalog is what the stores of one server share.
type catalog struct {
	*client
	open Opener

	seen     sync.Map // by a name's String, the time.Time when it last existed
	deltaAPI sync.Map // by a catalog's name, whether it offers the Delta API
}

// Store is the tree of names below a catalog's root, a catalog or a schema. It
// holds no object and cannot be changed. Only Sub leads into a table.
type Store struct {
	catalog *catalog
	name    name
}

// New returns the store that location, which follows uc://, names. It makes no request.
func New(location string, opts Options, open Opener) (*Store, error) {
	n, err := parseName(location)
	if err != nil {
		return nil, err
	}
	l, err := findLogin(opts)
	if err != nil {
		return nil, err
	}
	return &Store{&catalog{client: newClient(l), open: open}, n}, nil
}

// Host returns the URL of the server that the options lead to, or "".
func Host(opts Options) string {
	l, _ := findLogin(opts) // New reports an error
	return l.host
}

// URL implements storage.Store.
func (s *Store) URL() string { return s.name.url() }

// Remote implements storage.Store.
func (s *Store) Remote() bool { return true }

// Sub implements storage.Store.
func (s *Store) Sub(dir string) storage.Store {
	n := s.name.below(dir)
	if len(n) == tableDepth && n.valid() {
		return &TableStore{table: newTable(s.catalog, n)}
	}
	return &Store{s.catalog, n}
}

// IsTable reports whether a directory is at the depth of tables.
func (s *Store) IsTable(dir string) bool { return len(s.name.below(dir)) == tableDepth }

// Stat implements storage.Store. Below the root, a name that the user may not look at
// counts as there, so that what is read from it can give the reason.
func (s *Store) Stat(ctx context.Context, dir string) (storage.Info, error) {
	n, c := s.name.below(dir), s.catalog
	if !n.valid() {
		return storage.Info{}, &fs.PathError{Op: "stat", Path: n.url(), Err: fs.ErrNotExist}
	}
	if at, ok := c.seen.Load(n.String()); !ok || time.Since(at.(time.Time)) > trustTime {
		var err error
		if len(n) == 0 {
			err = c.get(ctx, "/catalogs", url.Values{"max_results": {"1"}}, &struct{}{})
		} else {
			err = c.get(ctx, n.path(), nil, &struct{}{})
		}
		if err == nil {
			c.seen.Store(n.String(), time.Now())
		} else if dir == "" || !errors.Is(err, fs.ErrPermission) {
			return storage.Info{}, fmt.Errorf("%s: %w", n.url(), err)
		}
	}
	return storage.Info{Name: path.Base(dir), IsDir: true}, nil
}

// List implements storage.Store.
func (s *Store) List(ctx context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		n := s.name.below(dir)
		if len(n) >= tableDepth || !n.valid() {
			return
		}
		names, err := s.catalog.list(ctx, n)
		if errors.Is(err, fs.ErrNotExist) {
			s.catalog.seen.Delete(n.String())
			return
		} else if err != nil {
			yield(storage.Info{}, fmt.Errorf("list %s: %w", n.url(), err))
			return
		}
		for part := range names {
			s.catalog.seen.Store(n.below(part).String(), time.Now())
			if part > after && !yield(storage.Info{Name: part, IsDir: true}, nil) {
				return
			}
		}
	}
}

// list returns the names in a folder. A page may be empty and yet not the
// last, since the server takes out of each what the user may not see.
func (c *catalog) list(ctx context.Context, folder name) (map[string]bool, error) {
	query := url.Values{"max_results": {"0"}} // the server's own page size
	for i, key := range []string{"catalog_name", "schema_name"}[:len(folder)] {
		query.Set(key, folder[i])
	}
	if len(folder) == tableDepth-1 {
		query.Set("omit_columns", "true")
		query.Set("omit_properties", "true")
	}
	names := map[string]bool{}
	for range maxPages {
		var page struct {
			Catalogs, Schemas, Tables []struct{ Name string }
			Next                      string `json:"next_page_token"`
		}
		if err := c.get(ctx, "/"+collections[len(folder)], query, &page); err != nil {
			return nil, err
		}
		for _, item := range slices.Concat(page.Catalogs, page.Schemas, page.Tables) {
			if validPart(item.Name) {
				names[item.Name] = true
			}
		}
		if page.Next == "" {
			return names, nil
		} else if page.Next == query.Get("page_token") {
			break
		}
		query.Set("page_token", page.Next)
	}
	return nil, errEndlessPages
}

// Open implements storage.Store.
func (s *Store) Open(_ context.Context, name string, _ int64) (storage.Reader, error) {
	return nil, &fs.PathError{Op: "open", Path: s.URL() + "/" + name, Err: fs.ErrNotExist}
}

// Create implements storage.Store.
func (s *Store) Create(context.Context, string) (storage.Writer, error) {
	return nil, cannotChange(s.name)
}

// Replace implements storage.Store.
func (s *Store) Replace(context.Context, string, []byte) error { return cannotChange(s.name) }

// Mkdir implements storage.Store.
func (s *Store) Mkdir(_ context.Context, dir string) error { return cannotChange(s.name.below(dir)) }

// Rmdir implements storage.Store.
func (s *Store) Rmdir(_ context.Context, dir string) error { return cannotChange(s.name.below(dir)) }

// Delete implements storage.Store.
func (s *Store) Delete(context.Context, string) error { return cannotChange(s.name) }

func cannotChange(n name) error {
	return fmt.Errorf("%s: deltafs makes and drops nothing in a catalog%.0w%.0w", n.url(), errors.ErrUnsupported, syscall.EROFS)
}
