package unity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
)

// table follows one name in the catalog, which may come to stand for another table.
type table struct {
	catalog *catalog
	name    name

	current atomic.Pointer[entry] // nil before the first answer, and after a refusal

	asking *semaphore.Weighted // guards the following, and changes to current
	asked  time.Time           // the start of the request that gave current
}

// entry is one answer of the catalog about a table.
type entry struct {
	*loans
	log *ratifiedLog // nil unless the table is catalog-managed
}

// tagLogFile adds the table's location to the tag of a file in its log, so that a table
// which has moved counts as replaced. A copy on S3 has the tags of its original, and
// a write that took the one for the other would commit files that it had left behind.
func (e *entry) tagLogFile(info storage.Info) storage.Info {
	if e.log != nil {
		return e.log.mark(info)
	}
	info.Tag += "@" + e.location
	return info
}

func newTable(c *catalog, n name) *table {
	return &table{catalog: c, name: n, asking: semaphore.NewWeighted(1)}
}

// entry returns an answer that was asked for after since, and asks if there is none. With the zero time any answer will do.
func (t *table) entry(ctx context.Context, since time.Time) (*entry, error) {
	if e := t.current.Load(); e != nil && since.IsZero() {
		return e, nil
	}
	if err := t.asking.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.asking.Release(1)
	var last place
	e := t.current.Load()
	if e != nil && t.asked.After(since) {
		return e, nil
	} else if e != nil {
		last = e.place
	}
	asked := time.Now()
	p, log, err := t.catalog.resolve(ctx, t.name, last)
	if err == nil && (p.id == "" || p.location == "") {
		err = errors.New("the catalog does not say where its files are")
	}
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, storage.ErrUnavailable) {
			t.current.Store(nil)
		}
		if errors.Is(err, fs.ErrNotExist) {
			t.catalog.seen.Delete(t.name.String())
		}
		return nil, t.failure(err)
	}
	if p == last {
		e = &entry{e.loans, log}
	} else {
		e = &entry{newLoans(t.catalog, t.name, p), log}
	}
	t.current.Store(e)
	t.asked = asked
	return e, nil
}

func (t *table) failure(err error) error {
	return storage.TableError{Err: fmt.Errorf("%s: %w", t.name.url(), err)}
}

// reader returns the table's files, with credentials that can only read.
func (t *table) reader(ctx context.Context, since time.Time) (storage.Store, *entry, error) {
	e, err := t.entry(ctx, since)
	if err != nil {
		return nil, nil, err
	}
	store, err := e.store(ctx, e.read)
	if err != nil {
		return nil, nil, t.failure(err)
	}
	return store, e, nil
}

// writableEntry refuses a table that is missing or catalog-managed.
func (t *table) writableEntry(ctx context.Context) (*entry, error) {
	e, err := t.entry(ctx, time.Time{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cannotChange(t.name)
	} else if err == nil && e.log != nil {
		return nil, t.failure(unsupported("writer feature %q is not supported: only its catalog can commit to such a table", e.log.feature))
	}
	return e, err
}

// writer returns the table's files, with credentials that can write.
func (t *table) writer(ctx context.Context) (storage.Store, error) {
	e, err := t.writableEntry(ctx)
	if err != nil {
		return nil, err
	}
	store, err := e.store(ctx, e.write)
	if err != nil {
		return nil, t.failure(err)
	}
	return store, nil
}

// TableStore is the files of one table. Each listing of its log asks the catalog
// first, so it notices a table that was dropped, replaced or committed to.
type TableStore struct {
	*table
	dir string
}

// URL implements storage.Store. It is the table's name: see Location.
func (s *TableStore) URL() string {
	if s.dir == "" {
		return s.name.url()
	}
	return s.name.url() + "/" + s.dir
}

// opened returns the store that the table has been read from, or nil.
func (s *TableStore) opened() storage.Store {
	if e := s.current.Load(); e != nil {
		if store := e.read.opened.Load(); store != nil {
			return (*store).Sub(s.dir)
		}
	}
	return nil
}

// Location returns the URL of the table's files, or "" until it has been read.
func (s *TableStore) Location() string {
	if store := s.opened(); store != nil {
		return store.URL()
	}
	return ""
}

// Remote implements storage.Store.
func (s *TableStore) Remote() bool {
	store := s.opened()
	return store == nil || store.Remote()
}

// Sync serves storage.SyncDir.
func (s *TableStore) Sync(dir string) error {
	if store := s.opened(); store != nil {
		return storage.SyncDir(store, dir)
	}
	return nil
}

// MayWrite returns why the catalog does not let the user write to the table, or nil.
func (s *TableStore) MayWrite(ctx context.Context) error {
	e, err := s.writableEntry(ctx)
	if err != nil {
		return err
	}
	if err := e.mayWrite(ctx); err != nil {
		return s.failure(err)
	}
	return nil
}

// Sub implements storage.Store.
func (s *TableStore) Sub(dir string) storage.Store { return &TableStore{s.table, s.path(dir)} }

func (s *TableStore) path(name string) string {
	if s.dir == "" {
		return name
	}
	return path.Join(s.dir, name)
}

// logFile returns the last element of a name, and whether that lies directly in the log.
func logFile(name string) (string, bool) {
	dir, file := path.Split(name)
	return file, dir == deltakey.LogDir+"/"
}

// readerOf is reader for one file. A file of the log that the catalog has not ratified does not exist.
func (s *TableStore) readerOf(ctx context.Context, name string) (storage.Store, *entry, error) {
	file, inLog := logFile(name)
	hidden := func(e *entry) bool { return inLog && e.log != nil && e.log.hides(file) }
	asked := time.Now()
	store, e, err := s.reader(ctx, time.Time{})
	if err == nil && hidden(e) { // it may have been ratified since
		store, e, err = s.reader(ctx, asked)
	}
	if err == nil && hidden(e) {
		err = &fs.PathError{Op: "open", Path: s.name.url() + "/" + name, Err: fs.ErrNotExist}
	}
	return store, e, err
}

// Stat implements storage.Store.
func (s *TableStore) Stat(ctx context.Context, name string) (storage.Info, error) {
	name = s.path(name)
	store, e, err := s.readerOf(ctx, name)
	if err != nil {
		return storage.Info{}, err
	}
	file, inLog := logFile(name)
	if !inLog {
		return store.Stat(ctx, name)
	} else if e.log != nil {
		if info, ok := e.log.stat(file); ok {
			return info, nil
		}
	}
	info, err := store.Stat(ctx, name)
	return e.tagLogFile(info), err
}

// Open implements storage.Store.
func (s *TableStore) Open(ctx context.Context, name string, size int64) (storage.Reader, error) {
	name = s.path(name)
	store, e, err := s.readerOf(ctx, name)
	if err != nil {
		return nil, err
	}
	if file, inLog := logFile(name); inLog && e.log != nil {
		if commit, ok := e.log.staged[file]; ok {
			name, size = stagedDir+"/"+commit.File, commit.Size
		}
	}
	return store.Open(ctx, name, size)
}

// List implements storage.Store.
func (s *TableStore) List(ctx context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	dir = s.path(dir)
	return func(yield func(storage.Info, error) bool) {
		var since time.Time
		if dir == deltakey.LogDir {
			since = time.Now()
		}
		switch store, e, err := s.reader(ctx, since); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			yield(storage.Info{}, err)
		case dir != deltakey.LogDir:
			store.List(ctx, dir, after)(yield)
		case e.log != nil:
			e.log.list(store.List(ctx, dir, after), after)(yield)
		default:
			for info, err := range store.List(ctx, dir, after) {
				if !yield(e.tagLogFile(info), err) {
					return
				}
			}
		}
	}
}

// Create implements storage.Store.
func (s *TableStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	store, err := s.writer(ctx)
	if err != nil {
		return nil, err
	}
	return store.Create(ctx, s.path(name))
}

// Replace implements storage.Store.
func (s *TableStore) Replace(ctx context.Context, name string, data []byte) error {
	return s.change(ctx, func(store storage.Store) error { return store.Replace(ctx, s.path(name), data) })
}

// Mkdir implements storage.Store.
func (s *TableStore) Mkdir(ctx context.Context, dir string) error {
	return s.change(ctx, func(store storage.Store) error { return store.Mkdir(ctx, s.path(dir)) })
}

// Rmdir implements storage.Store.
func (s *TableStore) Rmdir(ctx context.Context, dir string) error {
	return s.change(ctx, func(store storage.Store) error { return store.Rmdir(ctx, s.path(dir)) })
}

// Delete implements storage.Store.
func (s *TableStore) Delete(ctx context.Context, name string) error {
	return s.change(ctx, func(store storage.Store) error { return store.Delete(ctx, s.path(name)) })
}

func (s *TableStore) change(ctx context.Context, do func(storage.Store) error) error {
	store, err := s.writer(ctx)
	if err != nil {
		return err
	}
	return do(store)
}
