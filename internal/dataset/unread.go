package dataset

import (
	"sync"
	"time"
)

// A stat must correct a file to learn its size, and a read usually follows, so the
// bytes are kept. But a walk such as du sizes one data file under every deletion
// vector that it ever had, and reads none. These bound what that leaves in the cache.
const (
	// unreadShare is how many times its own size a data file may have in unread corrections.
	unreadShare = 2
	// walkPause is how long a table's corrections must rest for a walk to count as over.
	walkPause = time.Minute
	// maxUnreadFiles bounds the data files that are tracked.
	maxUnreadFiles = 100_000
)

// unreadCorrections tracks the corrections that stat caused and nobody opened, by data file.
type unreadCorrections struct {
	mu     sync.Mutex
	files  map[string]*unreadFile
	active time.Time // when one last started or ended
}

type unreadFile struct {
	forms map[fileKey]bool // all that were sized, and whether each was kept
	kept  int64            // their bytes in the cache
	last  int64            // the bytes of the latest entry, as a guess at the next
}

// admit reports whether to keep the correction that a stat of f needs. The caller
// then passes the size of its entry to done.
func (u *unreadCorrections) admit(f *file, newest bool) (keep bool, done func(entrySize int64)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.files == nil || len(u.files) >= maxUnreadFiles || time.Since(u.active) > walkPause {
		u.files = map[string]*unreadFile{}
	}
	u.active = time.Now()
	record, key := u.files[f.add.Path], f.key()
	if record == nil {
		record = &unreadFile{forms: map[fileKey]bool{}, last: f.add.Size}
		u.files[f.add.Path] = record
	}
	if keep, again := record.forms[key]; again {
		return keep, func(int64) {}
	}
	guess := record.last
	if keep = newest || record.kept == 0 || record.kept+guess <= unreadShare*f.add.Size; keep {
		record.kept += guess
	}
	record.forms[key] = keep
	return keep, func(entrySize int64) {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.active = time.Now(); keep {
			record.kept, record.last = record.kept-guess+entrySize, entrySize
		}
	}
}

// opened notes that a stat of f was followed by a read, and so was not part of a walk.
func (u *unreadCorrections) opened(f *file) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if record := u.files[f.add.Path]; record != nil {
		if _, sized := record.forms[f.key()]; sized {
			delete(u.files, f.add.Path)
		}
	}
}
