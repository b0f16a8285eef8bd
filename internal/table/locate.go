package table

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/stores"
	"github.com/deltafs/deltafs/txlog"
)

// Locate finds the object that a path in the log names. The store is t.Store
// itself whenever the object lies in the table's directory, however the path
// is spelt. A path outside the allowed roots is storage.ErrOutside.
func (t *Table) Locate(logPath string) (storage.Store, string, error) {
	scheme, rest := cutScheme(logPath)
	name, err := partition.DecodePath(rest)
	if err != nil {
		return nil, "", err
	}
	if scheme == "" && filepath.IsLocal(name) {
		return t.Store, path.Clean(name), nil
	}
	home := t.FilesURL()
	if home == "" {
		return nil, "", fmt.Errorf("path %q in the log: the catalog no longer says where %s is", logPath, t.URL)
	}
	url, err := t.absolute(home, scheme, name)
	if err != nil {
		return nil, "", fmt.Errorf("path %q in the log: %w", logPath, err)
	}
	if name, ok := strings.CutPrefix(url, strings.TrimSuffix(home, "/")+"/"); ok {
		return t.Store, name, nil
	}
	for _, root := range append([]storage.Store{t.source.Store}, t.source.Allowed...) {
		if name, ok := strings.CutPrefix(url, strings.TrimSuffix(root.URL(), "/")+"/"); ok {
			return root, name, nil
		}
	}
	return nil, "", fmt.Errorf("path %q in the log: %w", logPath, storage.ErrOutside)
}

// FilesURL returns the URL of the table's directory. That is t.URL, except in a
// catalog, where t.URL is a name and this is "" until the table has been read.
func (t *Table) FilesURL() string {
	if named, ok := t.Store.(interface{ Location() string }); ok {
		return named.Location()
	}
	return t.URL
}

// cutScheme takes the scheme off a URI. A colon in a relative path does not make one.
func cutScheme(uri string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(uri, ":")
	scheme = strings.ToLower(scheme)
	if !found || !strings.HasPrefix(rest, "/") || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") != "" {
		return "", uri
	}
	return scheme, rest
}

// absolute spells a decoded location as Store.URL does. Home is the table's FilesURL.
func (t *Table) absolute(home, scheme, name string) (string, error) {
	if scheme == "" {
		var base string
		scheme, base = stores.Split(home)
		if bucket, _, _ := strings.Cut(base, "/"); path.IsAbs(name) {
			base = bucket // "" on a disk
		}
		name = path.Join(base, name)
	} else if authority, ok := strings.CutPrefix(name, "//"); ok && scheme == "file" {
		if name = strings.TrimPrefix(authority, "localhost"); !path.IsAbs(name) {
			return "", errors.New("it names another host")
		}
	}
	if scheme != "file" {
		return stores.ObjectURL(scheme, name)
	}
	name = path.Clean(name)
	if dir, err := local.Canonical(path.Dir(name), t.source.Excluded...); err == nil {
		name = path.Join(dir, path.Base(name))
	}
	return name, nil
}

// OpenFile opens a data, deletion vector or change file of the snapshot. Size
// is what the log says, or -1; a file of another size is an error. The reader
// works until ctx ends.
func (t *Table) OpenFile(ctx context.Context, snap *txlog.Snapshot, logPath string, size int64) (storage.Reader, error) {
	store, name, err := t.Locate(logPath)
	if err != nil {
		return nil, err
	}
	r, err := t.open(ctx, snap, store, name, size)
	if err != nil {
		return nil, err
	}
	if size >= 0 && r.Size() != size {
		_ = r.Close()
		return nil, fmt.Errorf("%s has %d bytes, but the log says %d", name, r.Size(), size)
	}
	return r, nil
}
