package dataset

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/storage"
)

// file is the served form of one data file.
type file struct {
	dataset *Dataset
	shape   *shape
	dir     string
	treeFile
}

var _ served.File = (*file)(nil)

// key adds to the file's name what tells this table from any that was, or will
// be, at the same place.
func (f *file) key() fileKey {
	var buf [512]byte
	id := appendText(appendText(f.shape.appendIdentity(buf[:0], f.add), f.dataset.table.URL), f.shape.identity)
	id = binary.AppendVarint(binary.AppendVarint(id, f.add.Size), f.add.ModificationTime)
	sum := sha256.Sum256(id)
	return fileKey(sum[:])
}

func (f *file) ID() string {
	key := f.key()
	return hex.EncodeToString(key[:])
}

func (f *file) KnownSize() (int64, bool) {
	known, ok := f.dataset.memory.info(f.key())
	return known.size, ok
}

func (f *file) Size(ctx context.Context) (int64, error) {
	known, ok, err := f.examine(ctx)
	if err != nil || ok {
		return known.size, f.explain(err)
	}
	f.correctFollowing()
	size, err := f.correctedSize(ctx)
	return size, f.explain(err)
}

func (f *file) Open(ctx context.Context) (served.Handle, error) {
	if f.dataset.expected.CompareAndSwap(f.tag, 0) {
		f.fetchFollowing()
	}
	known, ok, err := f.examine(ctx)
	if err != nil {
		return nil, f.explain(err)
	}
	if ok && !known.corrected {
		h, err := f.openOriginal(ctx, known.size)
		if err != nil {
			return nil, f.explain(err)
		}
		if h.Backing() == nil {
			h.watch = &copyWatch{file: f, size: known.size}
		}
		return h, nil
	}
	f.dataset.memory.unread.opened(f)
	f.correctFollowing()
	h, err := f.openCorrected(ctx)
	if err != nil {
		return nil, f.explain(err)
	}
	if ok && h.size != known.size {
		_ = h.Close()
		return nil, f.explain(fmt.Errorf("its corrected form had %d bytes and now has %d: open it again", known.size, h.size))
	}
	return h, nil
}

// explain names the data file. A served file exists even when its data does
// not, so the error is never fs.ErrNotExist.
func (f *file) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("data file %q, or its deletion vector, is missing (vacuumed or deleted): %s", f.add.Path, err.Error())
	}
	return fmt.Errorf("data file %q: %w", f.add.Path, err)
}

// examine finds out how the file is served, short of correcting it. It reports
// false for a file that needs correcting and whose size is not known.
func (f *file) examine(ctx context.Context) (known fileInfo, ok bool, err error) {
	key := f.key()
	if known, ok = f.dataset.memory.info(key); ok {
		return known, true, nil
	}
	// A local footer is as cheap to read as the cache's metadata.
	remote := f.dataset.table.Store.Remote()
	if remote {
		known, ok, err = f.loadInfo(ctx)
	}
	if !ok && err == nil && f.add.DeletionVector == nil && !f.shape.flat {
		if known.size, ok, err = f.conforms(ctx); ok && remote {
			f.saveInfo(f.cacheKey(""), known)
		}
	}
	if !ok && err == nil && !remote {
		known, ok, err = f.loadInfo(ctx)
	}
	if ok {
		f.dataset.memory.setInfo(key, known)
	}
	return known, ok, err
}

// conforms reads the footer, and reports whether the file is right as it is.
func (f *file) conforms(ctx context.Context) (size int64, ok bool, err error) {
	r, stored, target, err := f.openParquet(ctx)
	if err != nil {
		return 0, false, err
	}
	defer r.Close()
	ok, err = stored.Conforms(target)
	return r.Size(), ok, err
}

// openParquet opens the data file. The caller closes the reader.
func (f *file) openParquet(ctx context.Context) (r storage.Reader, stored *parquetio.File, target parquetio.Target, err error) {
	if target, err = f.shape.target(f.add); err != nil {
		return nil, nil, target, err
	}
	if r, err = f.dataset.table.OpenFile(ctx, f.dataset.snap, f.add.Path, f.add.Size); err != nil {
		return nil, nil, target, err
	}
	if stored, err = parquetio.Open(r, r.Size()); err != nil {
		_ = r.Close()
	}
	return r, stored, target, err
}

// original is an open data file.
type original struct {
	reader storage.Reader
	cancel context.CancelFunc
	watch  *copyWatch // nil unless the file is served as it is, and has yet to arrive
}

func (f *file) openOriginal(ctx context.Context, size int64) (*original, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r, err := f.dataset.table.OpenFile(ctx, f.dataset.snap, f.add.Path, size)
	if err != nil {
		cancel()
		return nil, err
	}
	return &original{reader: r, cancel: cancel}, nil
}

func (o *original) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	if o.watch != nil {
		o.watch.note(off, len(p), false)
	}
	return o.reader.ReadAt(p, off)
}

func (o *original) Backing() *os.File {
	disk := storage.LocalFile(o.reader)
	if disk != nil && o.watch != nil {
		o.watch.note(0, 0, true) // further reads may bypass ReadAt
	}
	return disk
}

func (o *original) Close() error {
	o.cancel()
	return o.reader.Close()
}
