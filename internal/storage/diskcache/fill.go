package diskcache

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/parallel"
)

// flight is one build of an entry, and those who wait for it.
type flight struct {
	cancel  context.CancelFunc
	done    chan struct{}
	waiters int // guarded by Cache.mu
	file    *os.File
	err     error
}

// Fill opens the entry under key, as Get does, first calling build to write it
// if it is missing. Concurrent callers share one build, whose context ends only
// when they have all given up. An entry larger than the limit is not kept.
// If the disk fills, build is called once more, with another file.
func (c *Cache) Fill(ctx context.Context, key string, build func(context.Context, *os.File) error) (*os.File, error) {
	c.mu.Lock()
	f := c.flights[key]
	if f == nil {
		if file, ok := c.Get(key); ok {
			c.mu.Unlock()
			return file, nil
		}
		f = c.start(ctx, key, build)
	}
	f.waiters++
	c.mu.Unlock()
	defer c.leave(key, f)

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-f.done:
	}
	if f.err != nil {
		return nil, f.err
	}
	fd, err := unix.FcntlInt(f.file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open a cache entry: %w", err)
	}
	return os.NewFile(uintptr(fd), c.path(key)), nil
}

// start begins a flight, which counts its own goroutine as a waiter. The caller holds c.mu.
func (c *Cache) start(ctx context.Context, key string, build buildFunc) *flight {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{cancel: cancel, done: make(chan struct{}), waiters: 1}
	c.flights[key] = f
	c.fills.Go(func() {
		f.file, f.err = c.produce(ctx, key, build)
		c.leave(key, f)
		close(f.done)
	})
	return f
}

// leave ends a wait. A flight that is over, or that no caller wants, takes no more waiters.
func (c *Cache) leave(key string, f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters <= 1 {
		f.cancel()
		if c.flights[key] == f {
			delete(c.flights, key)
		}
	}
	if f.waiters == 0 && f.file != nil {
		_ = f.file.Close()
	}
}

// produce builds an entry in the cache's directory or, failing that, in the system's temporary one.
func (c *Cache) produce(ctx context.Context, key string, build buildFunc) (*os.File, error) {
	file, err := c.createTemp()
	if err == nil {
		if err = build.into(ctx, file); err == nil {
			err = c.keep(key, file)
		}
		if err == nil {
			return file, nil
		}
		_, _ = os.Remove(file.Name()), file.Close()
		if !isFull(err) {
			return nil, err
		}
	}
	if file, err = c.fallbackFile(err); err != nil {
		return nil, err
	}
	if err := build.into(ctx, file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

type buildFunc func(context.Context, *os.File) error

// into fills a file and rewinds it.
func (build buildFunc) into(ctx context.Context, file *os.File) (err error) {
	defer parallel.Contain(&err)
	if err := build(ctx, file); err != nil {
		return err
	}
	_, err = file.Seek(0, io.SeekStart)
	return err
}

// keep makes a temporary file the entry under key, if it fits.
func (c *Cache) keep(key string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := diskUsage(allocated(info))
	if size > c.limit {
		_ = os.Remove(file.Name()) // it is gone already if the cache was deleted
		return nil
	}
	if c.unsynced == "" {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	c.reserve(size)
	_ = os.Rename(file.Name(), c.path(key)+c.unsynced) // if the cache was deleted meanwhile, the open file still serves
	return nil
}
