package txlog

import (
	"context"
	"io"
	"iter"
	"time"
)

// These are aliases of unnamed types, so that a store need not import this package.
type (
	// ObjectInfo describes an object or a directory.
	ObjectInfo = struct {
		// Name is the last element of the path.
		Name    string
		Size    int64
		ModTime time.Time
		IsDir   bool
		// Tag changes when the object is replaced. Stat and List agree on it.
		Tag string
	}

	// ObjectReader reads one object, and is safe for concurrent use.
	ObjectReader = interface {
		io.ReaderAt
		io.Closer
		Size() int64
	}

	// ObjectWriter makes one object, which stays invisible until Commit.
	ObjectWriter = interface {
		io.Writer
		// Commit makes the object appear, whole and durable, or fails with
		// fs.ErrExist if the name is taken. After any other error the object
		// may or may not exist.
		Commit() error
		// Abort discards an uncommitted object. After Commit it does nothing.
		Abort()
	}
)

// Store holds the files of one table. Names are relative to its root and
// separated by slashes. A missing object is fs.ErrNotExist. Every method must
// be safe for concurrent use.
type Store interface {
	// Stat describes an object.
	Stat(ctx context.Context, name string) (ObjectInfo, error)
	// List yields, in byte order, the objects directly in dir whose names sort
	// after the name after. A missing directory is empty. An error is the last item.
	List(ctx context.Context, dir, after string) iter.Seq2[ObjectInfo, error]
	// Open opens an object. The size is a hint, and -1 if unknown.
	Open(ctx context.Context, name string, size int64) (ObjectReader, error)
	// Create starts a new object.
	Create(ctx context.Context, name string) (ObjectWriter, error)
}

// CheckpointReader decodes the Parquet files of checkpoints.
type CheckpointReader interface {
	// ReadCheckpoint hands all the actions in one file to apply, in batches and
	// in any order. It may call apply from several goroutines at once.
	ReadCheckpoint(ctx context.Context, file io.ReaderAt, size int64, apply func(*Actions)) error
}
