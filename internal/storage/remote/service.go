// Package remote makes a storage.Store of an object store's single requests. It
// holds what all such stores share: retries, stall detection, resumed reads,
// uploads in parts, and the check that a conditional create is honoured.
package remote

import (
	"context"
	"io"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
)

// Service is one bucket of an object store. Each call is one attempt, which must
// go through a stall.Client to be watched and counted in the metrics.
type Service interface {
	List(ctx context.Context, request ListRequest) (Page, error)
	// Get asks for the bytes from off up to end, which may lie past the object's.
	Get(ctx context.Context, key string, off, end int64) (Range, error)
	Put(ctx context.Context, key string, data []byte, ifAbsent bool) error
	Delete(ctx context.Context, key string) error

	StartUpload(ctx context.Context, key string) (id string, err error)
	// PutPart may run for several parts at once. Their numbers start at 1.
	PutPart(ctx context.Context, key, id string, number int, data []byte) (tag string, err error)
	// CompleteUpload creates the object if it is absent. If the upload can never
	// complete, the error is a Permanent storage.ErrUploadLost.
	CompleteUpload(ctx context.Context, key, id string, tags []string) error
	AbortUpload(ctx context.Context, key, id string) error

	// Explain says what the error of an attempt means.
	Explain(err error) Failure
	// Repair corrects what caused a refusal, such as expired credentials, and
	// reports whether to try again.
	Repair(ctx context.Context, err error) bool
}

// Stater is a Service that has a better way to describe an object than to list it.
type Stater interface {
	// Stat may find a directory, and need not set Name.
	Stat(ctx context.Context, key string) (storage.Info, error)
}

// Keyed is a Service that gets its credentials at its first request.
type Keyed interface {
	// Keys returns nil if there are none to get.
	Keys() *keys.Cache
}

// Sequential is a Service that takes the parts of an upload one at a time, in order.
type Sequential interface{ PartsInOrder() }

// ListRequest asks for one page of the keys that start with Prefix. Its other fields may be zero.
type ListRequest struct {
	Prefix, Delimiter string
	After             string // a hint: earlier keys may be left out
	Token             string // the previous Page.Next
	Limit             int32
}

// Page is one answer to a listing. Its names are whole keys.
type Page struct {
	Objects, Prefixes []storage.Info
	Next              string // "" on the last page
}

// Range is the answer to a Get.
type Range struct {
	Body io.ReadCloser
	Size int64 // of the whole object
	Tag  string
}
