package diskcache

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Pending is an entry that is being written, by one holder only.
// It may be sparse, and counts toward the limit once it is kept.
type Pending struct {
	*os.File
	cache *Cache
	kept  bool
}

// Take removes the entry under key from the cache and returns it for further
// writing. If there is none, the file is empty.
func (c *Cache) Take(key string) (*Pending, error) {
	file, err := c.createTemp()
	if err != nil {
		if file, err = c.fallbackFile(err); err != nil {
			return nil, err
		}
		return &Pending{File: file}, nil
	}
	for _, path := range []string{c.path(key) + c.unsynced, c.path(key)} {
		if taken := c.claim(path); taken != nil {
			_, _ = os.Remove(file.Name()), file.Close()
			return &Pending{File: taken, cache: c}, nil
		}
	}
	return &Pending{File: file, cache: c}, nil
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

// Keep makes the file the entry under key, if it can. The file stays
// readable, and must not be written again.
func (p *Pending) Keep(key string) {
	if p.cache != nil && !p.kept {
		p.kept = p.cache.keep(key, p.File) == nil
	}
}

// Failed tells the cache why a write to the file failed.
func (p *Pending) Failed(err error) {
	if p.cache != nil && isFull(err) {
		p.cache.shrink()
	}
}

// Close discards the file, unless it was kept.
func (p *Pending) Close() error {
	if p.cache != nil && !p.kept {
		_ = os.Remove(p.Name())
	}
	return p.File.Close()
}

// allocated returns the bytes of a file that are not holes.
func allocated(info fs.FileInfo) int64 {
	const unit = 512
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return min(info.Size(), st.Blocks*unit)
	}
	return info.Size()
}
