package maintain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
)

// A vacuum deletes files without a commit, so the log alone cannot keep it from
// deleting what a restore or a tag is about to need. Each leaves an empty file
// in the log's directory, and only then looks for one of the other kind: of two
// that overlap, at least one sees the other, and steps back.
const (
	leasePrefix = "_deltafs-lease-"
	// leaseTerm is how long the lease of a process that died keeps others waiting.
	leaseTerm    = 30 * time.Second
	leaseRenewal = leaseTerm / 6
	maxLeaseWait = 250 * time.Millisecond
)

// withLease runs do while no operation of another kind holds a lease on the
// table. If the lease cannot be renewed, the context of do ends.
func withLease(ctx context.Context, t *table.Table, kind string, do func(context.Context) error) error {
	l := lease{store: t.Store, kind: leasePrefix + kind + "-"}
	l.name = l.kind + uuid.NewString()
	defer l.release(ctx)
	if err := l.acquire(ctx); err != nil {
		return fmt.Errorf("announce the %s: %w", kind, err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(l.renew(ctx)) })
	defer renewing.Wait()
	defer stop(nil)
	err := do(ctx)
	if err != nil && ctx.Err() != nil && context.Cause(ctx) != ctx.Err() { //nolint:errorlint // a cause that wraps ctx.Err says more than it
		return fmt.Errorf("%w: %w", err, context.Cause(ctx))
	}
	return err
}

type lease struct {
	store      storage.Store
	kind, name string // kind is the start of name
}

func (l lease) write(ctx context.Context) error {
	return l.store.Replace(ctx, deltakey.LogDir+"/"+l.name, nil)
}

func (l lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTerm)
	defer cancel()
	_ = l.store.Delete(ctx, deltakey.LogDir+"/"+l.name) // else it lapses
}

func (l lease) acquire(ctx context.Context) error {
	for {
		if err := l.write(ctx); err != nil {
			return err
		}
		if blocked, err := l.blocked(ctx); err != nil || !blocked {
			return err
		}
		l.release(ctx)
		select {
		case <-time.After(rand.N(maxLeaseWait)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// blocked looks for a lease of another kind, and deletes those that have lapsed.
// It tells the time by its own file, so that only the store's clock counts.
func (l lease) blocked(ctx context.Context) (blocked bool, err error) {
	own, err := l.store.Stat(ctx, deltakey.LogDir+"/"+l.name)
	if err != nil {
		return false, err
	}
	for entry, err := range l.store.List(ctx, deltakey.LogDir, leasePrefix) {
		switch {
		case err != nil:
			return false, err
		case !strings.HasPrefix(entry.Name, leasePrefix):
		case own.ModTime.Sub(entry.ModTime).Abs() > leaseTerm:
			_ = l.store.Delete(ctx, deltakey.LogDir+"/"+entry.Name) // it stays lapsed either way
		case !strings.HasPrefix(entry.Name, l.kind):
			blocked = true
		}
	}
	return blocked, nil
}

// renew keeps the lease until ctx ends. A write that is under way then finishes,
// so that none lands after the release.
func (l lease) renew(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leaseRenewal):
		}
		writeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTerm/2)
		err := l.write(writeCtx)
		cancel()
		if err != nil {
			return fmt.Errorf("renew %s: %w", l.name, err)
		}
	}
}
