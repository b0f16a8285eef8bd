// Package storage states the contract between deltafs and whatever holds a
// table's files. Package storagetest checks each store against it.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"
)

// Info, Reader and Writer are aliases of unnamed types, so that the public
// txlog.Store can spell the same types without naming this package.
type (
	// Info describes an object or a directory.
	Info = struct {
		// Name is the last element of the path.
		Name    string
		Size    int64
		ModTime time.Time
		IsDir   bool
		// Tag changes when the object is replaced. Stat and List agree on it.
		Tag string
	}

	// Reader reads one object, and is safe for concurrent use. ReadAt is short
	// only at Size, with io.EOF: an object that ends sooner gives another error.
	Reader = interface {
		io.ReaderAt
		io.Closer
		Size() int64
	}

	// Writer makes one object, which stays invisible until Commit.
	Writer = interface {
		io.Writer
		// Commit makes the object appear, whole and durable. It fails with
		// fs.ErrExist if the name is taken, which a retried request may also
		// report of its own first attempt. After any other error the object
		// may or may not exist.
		Commit() error
		// Abort discards an uncommitted object. After Commit it does nothing.
		Abort()
	}
)

// Store is a tree of immutable objects. Names are relative, separated by
// slashes, and not escaped; "" is the root. A missing object is fs.ErrNotExist.
// Every method is safe for concurrent use.
type Store interface {
	// URL locates the root: an absolute path, or scheme://bucket/prefix.
	URL() string
	// Sub returns the store rooted at dir, without I/O.
	Sub(dir string) Store
	// Remote reports whether each call costs a network request.
	Remote() bool

	// Stat describes an object or a directory. A remote store need find only the
	// directories that Mkdir made.
	Stat(ctx context.Context, name string) (Info, error)
	// List yields what lies directly in dir and sorts after the name after.
	// Objects come in byte order of their names; directories may come anywhere
	// among them. A missing directory is empty. An error is the last item.
	List(ctx context.Context, dir, after string) iter.Seq2[Info, error]
	// Open opens an object. The caller passes its size if known, or else -1.
	// With a size, a remote store may find the object missing only when it is
	// read. Size is the true one where that is free to learn. The reader
	// works until ctx ends.
	Open(ctx context.Context, name string, size int64) (Reader, error)

	// Create starts a new object, making directories as needed.
	Create(ctx context.Context, name string) (Writer, error)
	// Replace atomically sets a small object, whether or not it exists. It is
	// for hints: a crash may bring the old content back.
	Replace(ctx context.Context, name string, data []byte) error
	// Mkdir makes an empty directory.
	Mkdir(ctx context.Context, dir string) error
	// Rmdir removes a directory, provided that it is empty.
	Rmdir(ctx context.Context, dir string) error
	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, name string) error
}

// RangeReader is the Reader of a remote store, which can pass bytes on as they arrive.
type RangeReader interface {
	Reader
	// ReadRange writes length bytes from off to w, in order. They must lie within Size.
	ReadRange(ctx context.Context, w io.Writer, off, length int64) error
}

// LinkTag is the Tag of a directory that is a symbolic link or a mount point. What
// lies below it belongs elsewhere, so a walk that deletes must stay out.
const LinkTag = "symlink"

// ErrOutside is the error for a path that leaves the roots that the user allowed.
var ErrOutside = errors.New("the path leaves the source, and no --allow-path covers it")

// Errors of remote stores.
var (
	// ErrUnavailable says nothing about an object: the store could not be asked.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrUploadLost is from a Writer whose bytes the store has dropped. A new Writer may succeed.
	ErrUploadLost = errors.New("the store dropped the upload")
	// ErrChanged, which comes with fs.ErrNotExist, is from a reader that finds another object under its name.
	ErrChanged = errors.New("the object has changed")
)

// TableError is why no file of a table can be reached, whichever was asked for.
type TableError struct{ Err error }

func (e TableError) Error() string { return e.Err.Error() }
func (e TableError) Unwrap() error { return e.Err }

// LocalFile returns the file on disk that holds all of r's bytes, or nil. It
// stays open until r is closed.
func LocalFile(r Reader) *os.File {
	if local, ok := r.(interface{ LocalFile() *os.File }); ok {
		return local.LocalFile()
	}
	return nil
}

// Put creates an object that holds data, as Writer.Commit does.
func Put(ctx context.Context, s Store, name string, data []byte) error {
	w, err := s.Create(ctx, name)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// ReadWithin is the ReadAt of an object of a given size. It calls fill with as much of p as the object covers.
func ReadWithin(size int64, p []byte, off int64, fill func([]byte) error) (int, error) {
	if off < 0 {
		return 0, fmt.Errorf("read at %d: %w", off, os.ErrInvalid)
	} else if off >= size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), size-off))
	if err := fill(p[:n:n]); err != nil {
		return 0, err
	} else if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// RequestError is a remote store's failure to do something to the object at a URL.
type RequestError struct {
	Operation, URL string
	Err            error
}

func (e RequestError) Error() string { return e.Operation + " " + e.URL + ": " + e.Err.Error() }
func (e RequestError) Unwrap() error { return e.Err }
