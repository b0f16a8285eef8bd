package fusefs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/engine"
)

var _ opener = (*contentFile)(nil)

// contentFile is a data file or a view. Its bytes never change, but its size may
// be slow to find. Until it is known, a lookup gives a provisional size, stat
// waits for the true one, and reads do not wait.
type contentFile struct {
	id      string
	modTime time.Time
	size    atomic.Int64
	small   atomic.Pointer[textFile] // the bytes, if they are kept in memory
	// find makes the engine.File again. Keeping it would keep its snapshot.
	find func() (*engine.File, error)
	// selected says that its path chose its cost, so the work ends with a killed caller.
	selected bool
	// remote marks a data file whose bytes are fetched as they are read.
	remote bool

	mu      sync.Mutex
	file    *engine.File // while it is open
	opens   int
	habits  readHabits
	backing int32 // the kernel's id for the file that all opens pass through to, or 0
}

func contentEntry(file *engine.File, modTime time.Time, find func() (*engine.File, error)) entry {
	f := &contentFile{id: file.ID(), modTime: modTime, find: find}
	f.size.Store(unknownSize)
	if size, ok := file.KnownSize(); ok {
		f.size.Store(size)
	}
	return entry{node: f, stamp: f.id}
}

func (f *contentFile) attr() (attributes, error) {
	return attributes{mode: modeFile, size: f.size.Load(), modTime: f.modTime, ttl: forever}, nil
}

func (f *contentFile) measured() bool { return f.size.Load() != unknownSize }

// sharesSizeWith takes the size from an equal file, and reports whether it is
// known. If not, a lookup must make a new inode: the provisional size in its
// answer would overtake the true one that a waiting stat is about to get.
func (f *contentFile) sharesSizeWith(equal *contentFile) bool {
	if f.id != equal.id {
		return false
	}
	f.size.CompareAndSwap(unknownSize, equal.size.Load())
	return f.measured()
}

func (f *contentFile) engineFile() (*engine.File, error) {
	f.mu.Lock()
	file := f.file
	f.mu.Unlock()
	if file != nil {
		return file, nil
	}
	file, err := f.find()
	if err == nil && file.ID() != f.id {
		return nil, errStale
	}
	return file, err
}

// measure waits for the true size, on behalf of a stat.
func (f *contentFile) measure(r request) error {
	if f.measured() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.backing != 0 {
			f.habits.noteStat()
		}
		return nil
	}
	file, err := f.engineFile()
	if err != nil {
		return err
	}
	return f.measureFile(r, file)
}

func (f *contentFile) measureFile(r request, file *engine.File) error {
	if f.measured() {
		return nil
	}
	ctx, done := f.workContext(r.fs)
	defer done()
	size, err := await(r, func() (int64, error) { return file.Size(ctx) })
	if err == nil {
		f.size.Store(size)
	}
	return err
}

// workContext returns the context for one request's work, and what to call once it is answered.
func (f *contentFile) workContext(fs *filesystem) (context.Context, func()) {
	if f.selected {
		return context.WithCancel(fs.ctx)
	}
	return fs.ctx, func() {}
}

func (f *contentFile) open(r request, _ int) (handle, openMode, error) {
	if kept := f.small.Load(); kept != nil {
		return kept, cachedMode, nil
	}
	file, err := f.engineFile()
	if err == nil && !r.fs.mapsDirectFiles() {
		err = f.measureFile(r, file) // so that it opens in cachedMode, which can be mapped
	}
	if err != nil {
		return nil, openMode{}, err
	}
	reader, err := file.Open(r.fs.ctx)
	if err != nil {
		return nil, openMode{}, err
	}
	if kept := r.fs.keepSmall(f, reader.Backing()); kept != nil {
		return kept, cachedMode, reader.Close()
	}
	h := &contentHandle{fs: r.fs, file: f, reader: reader, size: f.size.Load()}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The kernel needs all opens of an inode to pass through to one file, or none.
	if f.opens++; f.opens == 1 {
		f.file = file
		if disk := reader.Backing(); disk != nil && f.habits.suitPassthrough(h.size) {
			f.backing = r.fs.registerBacking(disk)
		}
	}
	switch {
	case f.backing != 0:
		return h, openMode{flags: fuse.FOPEN_PASSTHROUGH | fuse.FOPEN_NOFLUSH, backing: f.backing}, nil
	case h.size == unknownSize, r.fs.mapsDirectFiles() && reader.Backing() != nil && f.habits.suitStreaming(h.size):
		return h, directMode, nil
	case f.remote && r.fs.mapsDirectFiles() && reader.Backing() == nil && f.habits.suitFetching(h.size):
		return h, directMode, nil
	}
	return h, cachedMode, nil
}

func (f *contentFile) closed(fs *filesystem) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.opens--; f.opens > 0 {
		return
	}
	if f.backing != 0 {
		fs.unregisterBacking(f.backing)
	}
	f.file, f.backing = nil, 0
	f.habits.stats = 0
}
