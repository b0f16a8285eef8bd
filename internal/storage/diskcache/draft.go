package diskcache

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A Draft is a file on its way into the cache, which only its holder writes to.
// It may be sparse, and counts toward the limit once it is kept.
type Draft struct {
	*os.File
	cache *Cache
	kept  bool
}

// Take removes the entry under key from the cache and returns it for further
// writing. If there is none, the draft is empty.
func (c *Cache) Take(key string) (*Draft, error) {
	file, err := c.createTemp()
	if err != nil {
		if file, err = c.spareFile(err); err != nil {
			return nil, err
		}
		return &Draft{File: file}, nil
	}
	for _, path := range []string{c.path(key) + c.unsynced, c.path(key)} {
		if taken := c.claim(path); taken != nil {
			_, _ = os.Remove(file.Name()), file.Close()
			return &Draft{File: taken, cache: c}, nil
		}
	}
	return &Draft{File: file, cache: c}, nil
}

// claim gives an entry a temporary name, which only one process can do.
func (c *Cache) claim(path string) *os.File {
	name := filepath.Join(c.dir, tempPrefix+rand.Text())
	if os.Rename(path, name) != nil {
		return nil
	}
	file, err := os.OpenFile(name, os.O_RDWR|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err != nil || checkOwner(name, info) != nil {
		_ = file.Close()
		return nil
	}
	tryLock(file, syscall.LOCK_EX)
	return file
}

// Keep makes the draft the entry under key, if it can. The draft stays
// readable, and must not be written again.
func (d *Draft) Keep(key string) {
	if d.cache != nil && !d.kept {
		d.kept = d.cache.keep(key, d.File) == nil
	}
}

// Failed tells the cache why a write to the draft failed.
func (d *Draft) Failed(err error) {
	if d.cache != nil && isFull(err) {
		d.cache.shrink()
	}
}

// Close discards the draft, unless it was kept.
func (d *Draft) Close() error {
	if d.cache != nil && !d.kept {
		_ = os.Remove(d.Name())
	}
	return d.File.Close()
}

// stored returns the bytes of a file that are not holes.
func stored(info fs.FileInfo) int64 {
	const unit = 512
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return min(info.Size(), st.Blocks*unit)
	}
	return info.Size()
}
