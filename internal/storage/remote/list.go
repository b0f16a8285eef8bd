package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
)

// List implements storage.Store. It leaves out keys that no path can name, such as a//b.
func (s *Store) List(ctx context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		prefix := s.dirKey(dir)
		request := ListRequest{Prefix: prefix, Delimiter: "/"}
		if after != "" {
			request.After = prefix + after
		}
		var lastObject string
		dirs := map[string]bool{} // a directory may come both as a marker and as a prefix
		for {
			p, err := s.bucket.listPage(ctx, request)
			if err != nil {
				yield(storage.Info{}, err)
				return
			}
			for _, info := range append(p.Objects, p.Prefixes...) {
				name, inside := strings.CutPrefix(info.Name, prefix)
				name, info.IsDir = strings.CutSuffix(name, "/")
				repeated := info.IsDir && dirs[name] || !info.IsDir && name == lastObject
				if !inside || name <= after || repeated || name == "." || name == ".." || strings.Contains(name, "/") {
					continue
				}
				switch {
				case info.IsDir:
					dirs[name] = true
				case name < lastObject:
					yield(storage.Info{}, s.pathError("list", dir, errUnordered))
					return
				default:
					lastObject = name
				}
				if info.Name = name; !yield(info, nil) {
					return
				}
			}
			if request.Token = p.Next; p.Next == "" {
				return
			}
		}
	}
}

var errUnordered = fmt.Errorf("the store does not list in order, as directory buckets do not: %w", errors.ErrUnsupported)

func (b *bucket) stat(ctx context.Context, key string) (info storage.Info, found bool, err error) {
	if stater, ok := b.service.(Stater); ok {
		err = b.call(ctx, "stat", key, func(ctx context.Context) error {
			info, err = stater.Stat(ctx, key)
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			return storage.Info{}, false, nil
		}
		info.Name = path.Base(key)
		return info, err == nil, err
	}
	p, err := b.listPage(ctx, ListRequest{Prefix: key, Limit: 1})
	if err != nil || len(p.Objects) == 0 || p.Objects[0].Name != key {
		return info, false, err
	}
	info = p.Objects[0]
	info.Name = path.Base(key)
	return info, true, nil
}

// listPage returns the next page that holds anything, or else the last.
func (b *bucket) listPage(ctx context.Context, request ListRequest) (p Page, err error) {
	for {
		err = b.call(ctx, "list", request.Prefix, func(ctx context.Context) error {
			p, err = b.service.List(ctx, request)
			return err
		})
		if err != nil || p.Next == "" || len(p.Objects)+len(p.Prefixes) > 0 {
			return p, err
		}
		request.Token = p.Next
	}
}
