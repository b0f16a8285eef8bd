package dataset

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/parallel"
)

// filesAhead is how many remote files are fetched ahead of a reader that copies
// a directory in the order of its names, as cat and cp do.
const filesAhead = 2

// A copyWatch tells a reader that copies a remote file from one that picks at it.
type copyWatch struct {
	file             *file
	size             int64
	bytes            atomic.Int64
	fromStart, fired atomic.Bool
}

// note fetches the following files once this one has been read from its first
// byte, and half of it has been read or all of it has arrived.
func (w *copyWatch) note(off int64, n int, arrived bool) {
	if off == 0 && n > 0 {
		w.fromStart.Store(true)
	}
	if half := w.bytes.Add(int64(n)) > w.size/2; (half || arrived) && w.fromStart.Load() && !w.fired.Swap(true) {
		w.file.fetchFollowing()
	}
}

// A copyOrder is the files of one directory, by name.
type copyOrder struct {
	dir   string
	files []namedFile
}

type namedFile struct {
	name string
	treeFile
}

func compareNames(a, b namedFile) int { return strings.Compare(a.name, b.name) }

func (d *Dataset) inCopyOrder(dir string) []namedFile {
	order := d.copying.Load()
	if order == nil || order.dir != dir {
		order = &copyOrder{dir: dir}
		for _, f := range d.live.filesIn(dir) {
			order.files = append(order.files, namedFile{f.name(), f})
		}
		slices.SortFunc(order.files, compareNames)
		d.copying.Store(order)
	}
	return order.files
}

// following returns the files after this one in its directory.
func (f *file) following() []namedFile {
	files := f.dataset.inCopyOrder(f.dir)
	i, found := slices.BinarySearchFunc(files, namedFile{name: f.name()}, compareNames)
	if !found {
		return nil
	}
	return files[i+1:]
}

// correctFollowing starts on the next file if a reader came to this one from the
// one before. One correction leaves cores idle while its largest column ends.
func (f *file) correctFollowing() {
	d := f.dataset
	if f.add.Size < largeFile {
		return
	}
	last := d.corrected.Swap(f)
	if last == nil || last.dir != f.dir || last.name() >= f.name() {
		return
	}
	files := last.following()
	if len(files) < 2 || files[0].tag != f.tag {
		return
	}
	next := &file{dataset: d, shape: d.live.shape, dir: f.dir, treeFile: files[1].treeFile}
	d.table.Cache.Ahead(func(ctx context.Context) {
		var err error // whoever reads the file will meet it again
		defer parallel.Contain(&err)
		if _, known, err := next.examine(ctx); err == nil && !known {
			_, _ = next.correctedSize(ctx)
		}
	})
}

// fetchFollowing starts on the files after this one. If the next is then
// opened, the guess was right, and that open carries it on.
func (f *file) fetchFollowing() {
	d, files := f.dataset, f.following()
	if len(files) == 0 {
		return
	}
	d.expected.Store(files[0].tag)
	for _, next := range files[:min(filesAhead, len(files))] {
		d.table.Prefetch(d.snap, next.add)
	}
}
