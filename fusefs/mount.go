package fusefs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/procs"
	"github.com/deltafs/deltafs/internal/spool"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

const (
	// fsType follows "fuse." in the system's list of mounts.
	fsType = "deltafs"
	// maxRequest is the size of the largest read or write. With its header, it
	// still fits the pipe that an ordinary user may have for a splice.
	maxRequest = 512 << 10
	// maxBackground bounds the reads ahead and releases that are in flight.
	maxBackground = 64
	// drainTime is how long requests in flight get to finish at an unmount.
	drainTime = 250 * time.Millisecond
)

// Server is a live mount.
type Server struct {
	fs     *filesystem
	mount  mountInfo
	served chan struct{} // closed when the kernel has let go
	done   chan struct{} // closed when all is over

	unmount    func() error
	closeSpool func() error
	finish     func()
}

// Mount serves source, a path or a store's URL, at the directory mountpoint. It
// returns once the mount is ready, having read no table. A mount that a killed
// process left there is cleared first.
//
// ctx bounds only the start. The mount lasts until it is unmounted.
func Mount(ctx context.Context, source, mountpoint string, opts Options) (*Server, error) {
	pinned, err := parsePinnedAccess(opts.IncomingAccess)
	if err != nil {
		return nil, err
	}
	if opts.ListViews, err = listedViews(opts.ListViews); err != nil {
		return nil, err
	}
	if opts.Flush < 0 {
		return nil, errors.New("the time between flushes is negative")
	}
	if mountpoint, err = prepareMountpoint(mountpoint); err != nil {
		return nil, err
	}
	opts.Engine.ExcludePaths = append(slices.Clip(opts.Engine.ExcludePaths), mountpoint)
	opts.Engine.UserName = cmp.Or(opts.Engine.UserName, procs.OwnUserName())
	opts.Engine.BackgroundCheckpoints = true
	opts.Engine.Memory = cmp.Or(opts.Engine.Memory, live.DefaultMemory)
	src, err := engine.OpenSource(ctx, source, opts.Engine)
	if err != nil {
		return nil, err
	}
	fs := newFilesystem(src, opts)
	fs.pinned = pinned
	s := &Server{fs: fs, served: make(chan struct{}), done: make(chan struct{})}
	s.unmount, s.closeSpool, s.finish = sync.OnceValue(s.doUnmount), sync.OnceValue(s.doCloseSpool), sync.OnceFunc(s.doFinish)
	if err := s.start(ctx, mountpoint); err != nil {
		s.finish()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, mountpoint string) error {
	fs := s.fs
	if err := fs.openState(mountpoint); err != nil {
		return err
	}
	kind, err := fs.source.Kind(ctx, "")
	if err != nil {
		return err
	}
	fs.source.Dir("").SetKind(kind)
	server, err := fuse.NewServer(fs, mountpoint, fs.mountOptions())
	if err != nil {
		return explainMountFailure(mountpoint, err)
	}
	// Requests wait in the kernel until Serve, so the spool knows the device before the first.
	s.mount, _ = findMount(mountpoint)
	if fs.spool != nil {
		fs.spool.SetDevice(s.mount.device)
	}
	go func() {
		server.Serve()
		close(s.served)
		for _, h := range fs.files.takeAll() {
			if _, waits := h.(incomingHandle); !waits { // a release would commit what may be half a file
				h.release()
			}
		}
		s.finish()
	}()
	// On Linux the mount is ready, and WaitMount only opens a file in it, to keep Go's poller out.
	if !fs.opts.NoSelfAccess || runtime.GOOS != "linux" {
		if err := server.WaitMount(); err != nil {
			return errors.Join(err, detach(mountpoint))
		}
	}
	s.mount.raiseReadAhead()
	fs.source.Repeat(sweepInterval, func() bool {
		fs.sweep()
		return true
	})
	return nil
}

// openState checks where the mount's own files lie, and opens the views file and the spool.
func (fs *filesystem) openState(mountpoint string) (err error) {
	outside := map[string]string{"the cache directory": fs.source.CacheDir()}
	if !fs.source.Remote() {
		outside["the source"] = fs.source.Location()
	}
	if fs.opts.Views != "" {
		outside["the views file"] = fs.opts.Views
		if fs.source.Views, err = live.OpenViews(fs.opts.Views, fs.logger); err != nil {
			return err
		}
	}
	var stateDir string
	if !fs.opts.ReadOnly {
		if stateDir, err = spool.StateDir(fs.opts.StateDir); err != nil {
			return err
		}
		outside["the state directory"] = stateDir
	}
	for what, dir := range outside {
		if _, inside := below(mountpoint, resolve(dir)); inside {
			return fmt.Errorf("%s %s may not lie inside the mount point %s", what, dir, mountpoint)
		}
	}
	if fs.opts.ReadOnly {
		return nil
	}
	fs.stateSuffix = stores.CatalogSuffix(fs.source.Location(), fs.opts.Engine.Catalog)
	fs.spool, err = spool.Open(stateDir, spool.Options{
		Limit: cmp.Or(fs.opts.SpoolSize, defaultSpoolSize), Settle: fs.opts.Settle, Logger: fs.logger,
		Flush: fs.opts.Flush, Table: fs.tableAt,
	})
	return err
}

// tableAt returns the table at a location, or nil if that is outside the source.
func (fs *filesystem) tableAt(location string) spool.Table {
	location, sameServer := strings.CutSuffix(location, fs.stateSuffix)
	if path, inside := stores.Below(fs.source.Location(), location); inside && sameServer {
		return fs.source.Dir(path)
	}
	return nil
}

func (fs *filesystem) mountOptions() *fuse.MountOptions {
	opts := &fuse.MountOptions{
		Name: fsType, FsName: deviceName(fs.source.Location(), fs.opts.Engine),
		AllowOther: fs.opts.AllowOther, DirectMount: os.Geteuid() == 0,
		MaxWrite: maxRequest, MaxBackground: maxBackground,
		Options:           slices.Clone(fs.opts.KernelOptions),
		DisableXAttrs:     true,
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO | mapDirectCapability,
		Logger:            log.New(logWriter{fs}, "", 0),
		PanicHandler:      fs.logPanic,
	}
	if fs.opts.AllowOther && !slices.Contains(opts.Options, "default_permissions") {
		// Only then, since it makes every open wait for the file's size.
		opts.Options = append(opts.Options, "default_permissions")
	}
	if fs.opts.ReadOnly {
		opts.Options = append(opts.Options, "ro")
	}
	return opts
}

// Wait returns once the mount has ended, by [Server.Unmount] or from outside.
func (s *Server) Wait() { <-s.done }

// Unmount ends the mount, even if it is busy. Commits under way finish first,
// and finished files that still wait move to rejected/. Programs that have files
// open get errors from then on. It may be called more than once.
func (s *Server) Unmount() error { return s.unmount() }

func (s *Server) doUnmount() error {
	defer s.finish()
	err := s.closeSpool()
	if s.ended(0) {
		return err
	}
	if s.attached() {
		err = errors.Join(err, s.mount.end(drainTime))
	}
	if !s.ended(drainTime) {
		s.fs.cancel()
		s.mount.abort()
		s.ended(drainTime)
	}
	return err
}

// Detach takes the mount out of the tree at once, and waits for nothing. A process
// that must exit before [Server.Unmount] returns calls it, so as to leave no dead mount.
func (s *Server) Detach() error {
	if !s.attached() {
		return nil
	}
	return detach(s.mount.point)
}

// attached reports whether the mount is in the tree. After a lazy unmount from
// outside, the mount point may be another's.
func (s *Server) attached() bool {
	now, ok := findMount(s.mount.point)
	return ok && now == s.mount
}

// ended reports whether the kernel lets go within a time.
func (s *Server) ended(patience time.Duration) bool {
	select {
	case <-s.served:
	case <-time.After(patience):
	}
	select {
	case <-s.served:
		return true
	default:
		return false
	}
}

func (s *Server) doCloseSpool() error {
	if s.fs.spool == nil {
		return nil
	}
	return s.fs.spool.Close()
}

func (s *Server) doFinish() {
	if err := s.closeSpool(); err != nil {
		s.fs.logger.Error("files are left in the state directory for the next mount", "error", printable.Line(err.Error()))
	}
	s.fs.cancel()
	s.fs.source.Close()
	s.fs.inodes.unmounted()
	close(s.done)
}
