// Package keys holds the credentials of a store, and renews them before they expire.
package keys

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
)

const (
	// renewEarly is how long before their expiry keys are renewed, but for those
	// that come with less than twice as long: they are renewed halfway.
	renewEarly = 5 * time.Minute
	// pause separates the calls of a source that fails, or whose keys are expired or refused.
	pause = time.Second
	// fetchTimeout bounds a call of the source, which may run a program that asks the user.
	fetchTimeout = 2 * time.Minute
)

// Keys has the fields of engine.Credentials, so that one can be converted to the other.
type Keys struct {
	AccessKeyID, SecretAccessKey, SessionToken string // S3
	AccountKey, SASToken                       string // Azure
	BearerToken                                string // Azure and Google Cloud
	Expires                                    time.Time
}

// A Source gives the keys to use now.
type Source func(context.Context) (Keys, error)

// Cache calls a source when keys are first needed, and again as they age. Its
// methods are safe for concurrent use, and it never calls the source twice at once.
type Cache struct {
	source Source
	first  chan struct{} // closed when the first call ends

	mu       sync.Mutex
	keys     Keys
	err      error         // of the last call
	worked   bool          // whether any call has succeeded
	refused  bool          // whether the store has refused keys
	due      time.Time     // when to call again, or zero for never
	replaced time.Time     // when a call last ended that a refusal had caused
	fetching chan struct{} // closed when the call under way ends
}

// NewCache returns an empty cache.
func NewCache(source Source) *Cache {
	return &Cache{source: source, first: make(chan struct{}), due: time.Now()}
}

// AwaitFirst waits for the first call of the source, which may run a program
// that asks the user. Get then gives its result.
func (c *Cache) AwaitFirst(ctx context.Context) {
	select {
	case <-c.first:
	default:
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		_, _ = c.Get(ctx)
	}
}

// Get returns the keys. It waits for the source only if it has none that are still good.
// An error is an *Error, or that of ctx.
func (c *Cache) Get(ctx context.Context) (Keys, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching == nil && !c.due.IsZero() && !time.Now().Before(c.due) {
		c.fetching = make(chan struct{})
		// The call outlives a request that gives up, so that the next attempt gains by it.
		go c.fetch(context.WithoutCancel(ctx))
	}
	if done := c.fetching; done != nil && !c.good() {
		c.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		c.mu.Lock()
		if err := ctx.Err(); err != nil {
			return Keys{}, err
		}
	}
	if c.err != nil && !c.good() {
		return Keys{}, c.err
	}
	return c.keys, nil
}

func (c *Cache) good() bool {
	return c.worked && !c.refused && (c.keys.Expires.IsZero() || time.Now().Before(c.keys.Expires))
}

func (c *Cache) fetch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	keys, err := c.source(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetching)
	if !c.worked && c.err == nil {
		close(c.first)
	}
	now := time.Now().Round(0) // the wall clock, which goes on while the machine sleeps
	c.fetching, c.due = nil, now.Add(pause)
	if err != nil {
		// A source that has worked before is taken to be away, unless it says no.
		away := errors.Is(err, storage.ErrUnavailable) || c.worked && !errors.Is(err, fs.ErrPermission)
		c.err = &Error{err.Error(), away}
		return
	}
	if c.refused {
		c.replaced = time.Now()
	}
	c.keys, c.err, c.worked, c.refused = keys, nil, true, false
	if left := keys.Expires.Sub(now); keys.Expires.IsZero() {
		c.due = time.Time{}
	} else if left > 0 {
		c.due = keys.Expires.Add(-min(renewEarly, left/2))
	}
}

// Refuse says that the store has refused the keys, so that Get asks for others.
// A burst of refusals makes one call.
func (c *Cache) Refuse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.refused && time.Since(c.replaced) >= pause {
		c.refused, c.due = true, time.Now()
	}
}

// Error is the failure of a source. It does not wrap the source's error, in
// which a missing file would pass for a missing object.
type Error struct {
	cause string
	away  bool
}

func (e *Error) Error() string { return "no credentials: " + e.cause }

// Unwrap returns storage.ErrUnavailable if the source may yet answer, and otherwise fs.ErrPermission.
func (e *Error) Unwrap() error {
	if e.away {
		return storage.ErrUnavailable
	}
	return fs.ErrPermission
}
