package parallel

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Contain, when deferred, turns a panic into *err, so that a fault over one
// file does not end a process that serves many.
func Contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error: panic: %v\n%s", cause, debug.Stack())
	}
}

// Guard returns the error of do, or its panic as an error.
func Guard(do func() error) (err error) {
	defer Contain(&err)
	return do()
}

// Group is an errgroup.Group whose tasks' panics are errors. The zero value is ready to use.
type Group errgroup.Group

// WithContext returns a group, and a context that ends at its first error or when Wait returns.
func WithContext(ctx context.Context) (*Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return (*Group)(group), ctx
}

func (g *Group) inner() *errgroup.Group { return (*errgroup.Group)(g) }

// SetLimit bounds the tasks that run at once.
func (g *Group) SetLimit(n int) { g.inner().SetLimit(n) }

// Go starts a task, first waiting for room under the limit.
func (g *Group) Go(task func() error) { g.inner().Go(func() error { return Guard(task) }) }

// Wait waits for all tasks, and returns the first error.
func (g *Group) Wait() error { return g.inner().Wait() }
