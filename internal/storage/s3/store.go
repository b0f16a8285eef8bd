package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/deltafs/deltafs/internal/storage"
)

// Store is the objects under one prefix of a bucket.
type Store struct {
	bucket *bucket
	prefix string // empty, or ending in a slash
}

var _ storage.Store = (*Store)(nil)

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
	below, err := s.bucket.listPage(ctx, &sdk.ListObjectsV2Input{Prefix: new(s.dirKey(name)), MaxKeys: new(int32(1))})
	if err == nil && len(below.objects)+len(below.prefixes) == 0 {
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
	return s.bucket.put(ctx, s.prefix+name, data, nil)
}

// Mkdir implements storage.Store, with the empty object that other tools use too.
func (s *Store) Mkdir(ctx context.Context, dir string) error {
	if _, err := s.Stat(ctx, dir); err == nil {
		return s.pathError("mkdir", dir, syscall.EEXIST)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.bucket.put(ctx, s.dirKey(dir), nil, nil)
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

// ifAbsent is the If-None-Match of a request that must not replace an object.
var ifAbsent = new("*")

func (b *bucket) put(ctx context.Context, key string, data []byte, ifNoneMatch *string) error {
	digest := contentMD5(data)
	return b.call(ctx, "put", key, func(ctx context.Context) error {
		_, err := b.api.PutObject(ctx, &sdk.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), ContentMD5: digest, IfNoneMatch: ifNoneMatch,
		}, b.inRegion)
		return err
	})
}

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bucket) delete(ctx context.Context, key string) error {
	err := b.call(ctx, "delete", key, func(ctx context.Context) error {
		_, err := b.api.DeleteObject(ctx, &sdk.DeleteObjectInput{Bucket: &b.name, Key: &key}, b.inRegion)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
