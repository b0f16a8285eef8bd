package remote

import (
	"context"
	"errors"
	"fmt"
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
		var lastObject, lastDir string
		for {
			p, err := s.bucket.listPage(ctx, request)
			if err != nil {
				yield(storage.Info{}, err)
				return
			}
			for _, info := range append(p.Objects, p.Prefixes...) {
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
			if request.Token = p.Next; p.Next == "" {
				return
			}
		}
	}
}

var errUnordered = fmt.Errorf("the store does not list in order, as directory buckets do not: %w", errors.ErrUnsupported)

func (b *bucket) stat(ctx context.Context, key string) (info storage.Info, found bool, err error) {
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
