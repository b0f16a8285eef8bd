package live

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/deltafs/deltafs/engine"
)

// Version is a snapshot in memory, with what has been derived from it.
type Version struct {
	Identity string // of its table
	Number   int64
	Serial   uint64 // unique in the source
	Snapshot *engine.Snapshot
	Dataset  func() (*engine.Dataset, error)

	load  func() error // must succeed before Snapshot is used
	idle  int          // sweeps since it was used, guarded by the table's lock
	views fileCache
	count atomic.Pointer[int64]

	sizeCheckMu sync.Mutex
	sizeCheck   *sizeCheck // see Table.HasCheapRows
}

// newVersion returns a version that loads its snapshot, unless that is given.
func (t *Table) newVersion(identity string, number int64, snap *engine.Snapshot) *Version {
	v := &Version{Identity: identity, Number: number, Serial: t.source.serial.Add(1), Snapshot: snap}
	v.load = sync.OnceValue(func() (err error) {
		if snap == nil {
			v.Snapshot, err = t.Snapshot(t.source.ctx, number)
		}
		return err
	})
	v.Dataset = sync.OnceValues(func() (*engine.Dataset, error) { return v.Snapshot.Dataset(t.source.Dataset) })
	return v
}

// Rows returns the version's rows as one file.
func (v *Version) Rows(format engine.Format) (*engine.File, error) {
	return v.views.get("rows."+string(format), func() (*engine.File, error) { return v.Snapshot.View(format) })
}

// Select returns some of the version's rows and columns as one file.
func (v *Version) Select(format engine.Format, opts engine.ScanOptions) (*engine.File, error) {
	file, err := v.Snapshot.Select(format, opts)
	if err != nil {
		return nil, err
	}
	return v.views.get(file.ID(), func() (*engine.File, error) { return file, nil })
}

// Count returns the number of the version's rows.
func (v *Version) Count(ctx context.Context) (int64, error) {
	if known := v.count.Load(); known != nil {
		return *known, nil
	}
	n, err := v.Snapshot.Count(ctx, "")
	if err == nil {
		v.count.Store(&n)
	}
	return n, err
}

// History returns the commits up to the version as one file.
func (v *Version) History(format engine.Format) (*engine.File, error) {
	return v.views.get("history."+string(format), func() (*engine.File, error) { return v.Snapshot.History(format) })
}

// ChangesFile returns what some versions changed, unless the table no longer has this identity.
func (t *Table) ChangesFile(identity string, from, to int64, format engine.Format) (*engine.File, error) {
	if t.Head().Identity != identity {
		return nil, ErrReplaced
	}
	key := fmt.Sprintf("%s/%d-%d.%s", identity, from, to, format)
	return t.changes.get(key, func() (*engine.File, error) { return t.Changes(t.source.ctx, from, to, format) })
}

// cachedFiles bounds a fileCache.
const cachedFiles = 16

// fileCache lets the lookup, stat and open of a view share one engine.File.
type fileCache struct {
	mu    sync.Mutex
	files map[string]*engine.File
}

func (c *fileCache) get(name string, build func() (*engine.File, error)) (*engine.File, error) {
	c.mu.Lock()
	file := c.files[name]
	c.mu.Unlock()
	if file != nil {
		return file, nil
	}
	file, err := build()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil || len(c.files) == cachedFiles {
		c.files = make(map[string]*engine.File)
	}
	if c.files[name] == nil {
		c.files[name] = file
	}
	return c.files[name], nil
}

func (c *fileCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = nil
}
