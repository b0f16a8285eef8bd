package dataset

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/scan"
)

const (
	// revision must grow whenever the same input gets other corrected bytes.
	revision = 2
	// smallFile is the size up to which a corrected file is cached whole, so
	// that opening it takes one file and not two.
	smallFile = 64 << 10
	// largeFile is the size from which a correction counts against the source's limit.
	largeFile = 1 << 20
)

// encoder names the code that corrected bytes depend on, as sizes outlive it.
var encoder = sync.OnceValue(func() string {
	name := fmt.Sprint(revision, " ", runtime.GOARCH)
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if dep.Path == "github.com/klauspost/compress" || dep.Path == "github.com/parquet-go/parquet-go" {
				name += " " + dep.Version
			}
		}
	}
	return name
})

func (f *file) cacheKey(objectTag string) string {
	return "dataset " + encoder() + " " + f.ID() + " " + objectTag
}

// currentKey ties the cache's key to the stored object, where asking is free.
func (f *file) currentKey(ctx context.Context) (string, error) {
	t := f.dataset.table
	if t.Store.Remote() {
		return f.cacheKey(""), nil
	}
	store, name, err := t.Locate(f.add.Path)
	if err != nil {
		return "", err
	}
	info, err := store.Stat(ctx, name)
	return f.cacheKey(info.Tag), err
}

func (f *file) loadInfo(ctx context.Context) (known fileInfo, ok bool, err error) {
	key, err := f.currentKey(ctx)
	if err != nil {
		return fileInfo{}, false, err
	}
	saved, ok := f.dataset.table.Cache.Metadata(key)
	if !ok || len(saved) != 9 {
		return fileInfo{}, false, nil
	}
	return fileInfo{size: int64(binary.LittleEndian.Uint64(saved)), corrected: saved[8] == 1}, true, nil
}

func (f *file) saveInfo(key string, known fileInfo) {
	saved := append(binary.LittleEndian.AppendUint64(nil, uint64(known.size)), 0)
	if known.corrected {
		saved[8] = 1
	}
	f.dataset.table.Cache.SetMetadata(key, saved)
}

// correctedSize corrects the file to learn its size, and keeps the bytes if a read is likely.
func (f *file) correctedSize(ctx context.Context) (int64, error) {
	newest := f.dataset.table.Log.Cached()
	keep, done := f.dataset.memory.unread.admit(f, newest == nil || f.dataset.snap.Version() >= newest.Version())
	var entrySize int64
	defer func() { done(entrySize) }()
	if !keep {
		return f.measure(ctx)
	}
	h, err := f.openCorrected(ctx)
	if err != nil {
		return 0, err
	}
	entrySize = h.entrySize
	return h.size, h.Close()
}

// measure corrects the file, and keeps only its size.
func (f *file) measure(ctx context.Context) (int64, error) {
	key, err := f.currentKey(ctx)
	if err != nil {
		return 0, err
	}
	// Through an entry, callers share the work.
	cache, sizeKey := f.dataset.table.Cache, key+" size"
	defer cache.Remove(sizeKey)
	entry, err := cache.Fill(ctx, sizeKey, func(ctx context.Context, entry *os.File) error {
		size, err := f.correct(ctx, key, io.Discard)
		if err != nil {
			return err
		}
		return binary.Write(entry, binary.LittleEndian, size)
	})
	if err != nil {
		return 0, err
	}
	defer entry.Close()
	var size int64
	if binary.Read(io.NewSectionReader(entry, 0, 8), binary.LittleEndian, &size) != nil {
		return 0, errBadEntry
	}
	f.dataset.memory.setInfo(f.key(), fileInfo{size: size, corrected: true})
	return size, nil
}

// openCorrected opens the cached correction, making it first if need be.
func (f *file) openCorrected(ctx context.Context) (*spliced, error) {
	key, err := f.currentKey(ctx)
	if err != nil {
		return nil, err
	}
	h, err := f.openEntry(ctx, key)
	if errors.Is(err, errBadEntry) {
		f.dataset.table.Cache.Remove(key)
		h, err = f.openEntry(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	if h.needsOriginal() {
		o, err := f.openOriginal(ctx, f.add.Size)
		if err != nil {
			_ = h.Close()
			return nil, err
		}
		h.attach(o, f.add.Path)
	}
	f.dataset.memory.setInfo(f.key(), fileInfo{size: h.size, corrected: true})
	return h, nil
}

func (f *file) openEntry(ctx context.Context, key string) (*spliced, error) {
	entry, err := f.dataset.table.Cache.Fill(ctx, key, func(ctx context.Context, entry *os.File) error {
		_, err := f.correct(ctx, key, entry)
		return err
	})
	if err != nil {
		return nil, err
	}
	h, err := openSpliced(entry)
	if err != nil {
		_ = entry.Close()
	}
	return h, err
}

// correct writes the cache's entry, and saves and returns the size of the file that it stands for.
func (f *file) correct(ctx context.Context, key string, entry io.Writer) (int64, error) {
	if f.add.Size >= largeFile {
		slots := f.dataset.table.Limits().Corrections
		if err := slots.Acquire(ctx); err != nil {
			return 0, err
		}
		defer slots.Release()
	}
	ctx, end := f.dataset.table.Limits().Memory.Start(ctx)
	defer end()
	hold := parallel.NewHold(ctx)
	if err := hold.Raise(parquetio.SchemaMemory(f.dataset.snap.Schema())); err != nil {
		return 0, err
	}
	r, stored, target, err := f.openParquet(ctx)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if err := hold.Raise(stored.CorrectionMemory()); err != nil {
		return 0, err
	}
	var deleted *roaring64.Bitmap
	if vector := f.add.DeletionVector; vector != nil {
		if deleted, err = scan.Deleted(ctx, f.dataset.table, f.dataset.snap, vector); err != nil {
			return 0, err
		}
	}
	w := newSpliceWriter(entry)
	if r.Size() <= smallFile {
		w.copyFrom = r
	}
	if err := parquetio.Correct(ctx, stored, target, deleted, w); err != nil {
		return 0, err
	}
	if err := w.finish(); err != nil {
		return 0, err
	}
	f.saveInfo(key, fileInfo{size: w.size, corrected: true})
	return w.size, nil
}
