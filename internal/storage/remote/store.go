package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/storage"
)

// Store is the objects under one prefix of a bucket.
type Store struct {
	bucket *bucket
	prefix string // empty, or ending in a slash
}

// bucket is what the stores of one bucket share.
type bucket struct {
	service   Service
	root      string // the URL
	retryTime time.Duration
	// downUntil is when calls are retried again, after one has given up.
	downUntil atomic.Pointer[time.Time]

	conditional atomic.Bool // whether the service is known to honour a conditional create
	probes      singleflight.Group
	uploads     parallel.Semaphore // a slot for each part on its way
}

// New returns the store under a prefix of the bucket whose URL is root. It makes no request.
func New(service Service, root, prefix string) (*Store, error) {
	s := &Store{bucket: &bucket{service: service, root: root, retryTime: defaultRetryTime, uploads: make(parallel.Semaphore, partsInFlight)}}
	for element := range strings.SplitSeq(prefix, "/") {
		if element == "." || element == ".." {
			return nil, fmt.Errorf("%s/%s: a prefix may not contain %q", root, prefix, element)
		}
		s.prefix = s.dirKey(element)
	}
	return s, nil
}

// SetRetryTime sets, before first use, how long a call goes on trying.
func (s *Store) SetRetryTime(d time.Duration) { s.bucket.retryTime = d }

// URL implements storage.Store.
func (s *Store) URL() string { return strings.TrimSuffix(s.bucket.url(s.prefix), "/") }

// Sub implements storage.Store.
func (s *Store) Sub(dir string) storage.Store { return &Store{s.bucket, s.dirKey(dir)} }

// Remote implements storage.Store.
func (s *Store) Remote() bool { return true }

func (s *Store) dirKey(dir string) string {
	if dir == "" || dir == "." {
		return s.prefix
	}
	return s.prefix + dir + "/"
}

// Stat implements storage.Store. It lists, because HEAD gives times in whole
// seconds where a listing may be finer, and gives no reason for a refusal.
// The root always exists, as a prefix needs no making.
func (s *Store) Stat(ctx context.Context, name string) (storage.Info, error) {
	if name == "" {
		return storage.Info{IsDir: true}, ctx.Err()
	}
	info, found, err := s.bucket.stat(ctx, s.prefix+name)
	if found || err != nil {
		return info, err
	}
	below, err := s.bucket.listPage(ctx, ListRequest{Prefix: s.dirKey(name), Limit: 1})
	if err == nil && len(below.Objects)+len(below.Prefixes) == 0 {
		err = s.pathError("stat", name, fs.ErrNotExist)
	}
	if err != nil {
		return storage.Info{}, err
	}
	return storage.Info{Name: path.Base(name), IsDir: true}, nil
}

func (s *Store) pathError(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: s.bucket.url(s.prefix + name), Err: err}
}

// Replace implements storage.Store.
func (s *Store) Replace(ctx context.Context, name string, data []byte) error {
	return s.bucket.put(ctx, s.prefix+name, data, false)
}

// Mkdir implements storage.Store, with the empty object that other tools use too.
func (s *Store) Mkdir(ctx context.Context, dir string) error {
	if _, err := s.Stat(ctx, dir); err == nil {
		return s.pathError("mkdir", dir, syscall.EEXIST)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.bucket.put(ctx, s.dirKey(dir), nil, false)
}

// Rmdir implements storage.Store.
func (s *Store) Rmdir(ctx context.Context, dir string) error {
	for _, err := range s.List(ctx, dir, "") {
		if err != nil {
			return err
		}
		return s.pathError("rmdir", dir, syscall.ENOTEMPTY)
	}
	return s.bucket.delete(ctx, s.dirKey(dir))
}

// Delete implements storage.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	return s.bucket.delete(ctx, s.prefix+name)
}

func (b *bucket) put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	return b.call(ctx, "put", key, func(ctx context.Context) error { return b.service.Put(ctx, key, data, ifAbsent) })
}

func (b *bucket) delete(ctx context.Context, key string) error {
	err := b.call(ctx, "delete", key, func(ctx context.Context) error { return b.service.Delete(ctx, key) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
