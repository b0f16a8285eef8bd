package fusefs

import (
	"sync"

	"github.com/deltafs/deltafs/engine"
)

// version is a snapshot in memory, with what has been derived from it.
type version struct {
	number int64
	serial uint64 // unique in the mount
	idle   int    // sweeps since it was used, guarded by the table's lock

	load    func() error // must succeed before snap is used
	snap    *engine.Snapshot
	dataset func() (*engine.Dataset, error)
	views   fileCache
}

// newVersion returns a version that loads its snapshot, unless that is given.
func (t *loadedTable) newVersion(number int64, snap *engine.Snapshot) *version {
	v := &version{number: number, serial: t.fs.serial.Add(1), snap: snap}
	v.load = sync.OnceValue(func() (err error) {
		if snap == nil {
			v.snap, err = t.Snapshot(t.fs.ctx, number)
		}
		return err
	})
	v.dataset = sync.OnceValues(func() (*engine.Dataset, error) {
		return v.snap.Dataset(engine.DatasetOptions{
			PartitionsAsColumns: t.fs.opts.PartitionsAsColumns, KeepInt96: t.fs.opts.KeepInt96,
		})
	})
	return v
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
