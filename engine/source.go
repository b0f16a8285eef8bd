package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/stores"
	"github.com/deltafs/deltafs/internal/storage/unity"
	"github.com/deltafs/deltafs/internal/table"
)

const logDir = "_delta_log"

// Source is a table, or a directory or prefix that holds tables at any
// depth. Its methods take directories relative to it, separated by slashes,
// with "" for the root. It is safe for concurrent use.
type Source struct {
	source   *table.Source
	cacheDir string
}

// OpenSource opens a path, or an s3://, abfss://, az://, gs:// or uc:// URL. It reads no table.
// The directories of a uc:// source are its catalogs, schemas and tables.
func OpenSource(ctx context.Context, location string, opts Options) (*Source, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	source := &table.Source{Cache: diskcache.New(opts.CacheDir, opts.CacheSize), Logger: opts.Logger, UserName: opts.UserName}
	source.Cache.Logger = opts.Logger
	source.Limits().Memory = newBudget(opts.Memory)
	for _, dir := range opts.ExcludePaths {
		if dir, err = local.Canonical(dir); err != nil {
			return nil, err
		}
		source.Excluded = append(source.Excluded, dir)
	}
	storeOpts := stores.Options{
		Local: local.Options{AllowPaths: opts.AllowPaths, ExcludePaths: source.Excluded},
		S3:    opts.S3, Azure: opts.Azure, GCS: opts.GCS, Catalog: opts.Catalog, Credentials: opts.Credentials.keys(),
	}
	if source.Store, err = stores.Open(ctx, location, storeOpts); err != nil {
		return nil, err
	}
	for _, root := range opts.AllowPaths {
		store, err := stores.Open(ctx, root, storeOpts)
		if err != nil {
			if strings.Contains(root, "://") {
				root = "URL" // a bad one may hold a secret
			}
			return nil, fmt.Errorf("allowed path %s: %w", root, err)
		}
		source.Allowed = append(source.Allowed, store)
	}
	if opts.BackgroundCheckpoints {
		source.Checkpointer = table.NewCheckpointer()
	}
	return &Source{source, opts.CacheDir}, nil
}

// Close stops the background work of the source's cache. It first waits, for at
// most a minute, for the checkpoints of [Options.BackgroundCheckpoints].
func (s *Source) Close() error {
	s.source.Checkpointer.Close()
	s.source.Close()
	return nil
}

// Location returns the source's absolute path or URL.
func (s *Source) Location() string { return s.source.Store.URL() }

// CacheDir returns the absolute path of the cache.
func (s *Source) CacheDir() string { return s.cacheDir }

// Table returns the table in dir without I/O. The table need not exist: the
// first append creates it. Each call returns a new value with its own state.
func (s *Source) Table(dir string) *Table { return &Table{table: s.source.Table(dir)} }

// DirKind says what a directory of a Source is.
type DirKind int

// The kinds of directories.
const (
	// TableDir has a Delta log.
	TableDir DirKind = iota + 1
	// EmptyDir has no log, subdirectories or other files, so a table can be created in it.
	EmptyDir
	// FolderDir has no log, and has subdirectories or files that a table would hide.
	FolderDir
)

// Kind says what dir is, or fails with fs.ErrNotExist.
func (s *Source) Kind(ctx context.Context, dir string) (DirKind, error) {
	store := s.source.Store
	if catalog, ok := store.(*unity.Store); ok {
		return catalogKind(ctx, catalog, dir)
	}
	if !store.Remote() {
		if info, err := store.Stat(ctx, path.Join(dir, logDir)); err == nil && info.IsDir {
			return TableDir, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	} else {
		for _, err := range store.List(ctx, path.Join(dir, logDir), "") {
			return TableDir, err
		}
	}
	listed, partition := false, ""
	for info, err := range store.List(ctx, dir, "") {
		switch listed = true; {
		case err != nil:
			return FolderDir, err
		case !info.IsDir || info.Name == logDir || info.Name == "lost+found":
		case !isPartitionName(info.Name):
			return FolderDir, nil
		case partition == "" && info.Tag != storage.LinkTag:
			partition = info.Name
		}
	}
	// The first append makes partition directories before the log. But a name
	// such as env=prod may as well lead to tables.
	if partition != "" {
		if kind, err := s.Kind(ctx, path.Join(dir, partition)); err == nil && kind != EmptyDir {
			return FolderDir, nil
		}
	}
	if listed {
		if name, err := table.Occupant(ctx, store, dir); name != "" || err != nil {
			return FolderDir, err
		}
	} else if info, err := store.Stat(ctx, dir); err != nil {
		return 0, err
	} else if !info.IsDir {
		return 0, &fs.PathError{Op: "open", Path: store.Sub(dir).URL(), Err: fs.ErrNotExist}
	}
	return EmptyDir, nil
}

func isPartitionName(name string) bool {
	matches, _ := path.Match("?*=?*", name)
	return matches
}

// ReadDir returns the sorted names of the subdirectories of a folder.
func (s *Source) ReadDir(ctx context.Context, dir string) ([]string, error) {
	var names []string
	for info, err := range s.source.Store.List(ctx, dir, "") {
		if err != nil {
			return nil, err
		}
		if info.IsDir {
			names = append(names, info.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Mkdir makes an empty directory.
func (s *Source) Mkdir(ctx context.Context, dir string) error { return s.source.Store.Mkdir(ctx, dir) }

// Rmdir removes a directory, provided that it is empty.
func (s *Source) Rmdir(ctx context.Context, dir string) error { return s.source.Store.Rmdir(ctx, dir) }

// Space returns the capacity of the source's file system and its free bytes.
// An object store has neither, and ok is false.
func (s *Source) Space() (total, free uint64, ok bool) {
	disk, ok := s.source.Store.(interface {
		Space() (total, free uint64, err error)
	})
	if !ok {
		return 0, 0, false
	}
	total, free, err := disk.Space()
	return total, free, err == nil
}
