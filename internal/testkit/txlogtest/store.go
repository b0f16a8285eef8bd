// Package txlogtest gives tests of the log a store in memory that counts its
// calls and fails on demand.
package txlogtest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
)

// Store implements txlog.Store and checkpoint.Store.
type Store struct {
	// Before, if set, is asked before each "stat", "list", "open" and "commit", and may fail it.
	Before func(op, name string) error
	// AfterCommit, if set, may report an error for an object that was created.
	AfterCommit func(name string) error

	mu      sync.Mutex
	objects map[string]object
	made    int
	calls   map[string]int
}

type object struct {
	info storage.Info
	data []byte
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{objects: map[string]object{}, calls: map[string]int{}} }

// Put sets an object and its time.
func (s *Store) Put(name string, data []byte, modTime time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(name, data, modTime)
}

func (s *Store) put(name string, data []byte, modTime time.Time) {
	s.made++
	info := storage.Info{Name: path.Base(name), Size: int64(len(data)), ModTime: modTime, Tag: strconv.Itoa(s.made)}
	s.objects[name] = object{info, data}
}

// Get returns the content of an object, or nil.
func (s *Store) Get(name string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[name].data
}

// Remove deletes objects.
func (s *Store) Remove(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		delete(s.objects, name)
	}
}

// Names returns the sorted names of all objects.
func (s *Store) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

// TakeCalls returns the number of calls of each kind since it was last called.
func (s *Store) TakeCalls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = map[string]int{}
	return calls
}

func (s *Store) call(op, name string) error {
	s.mu.Lock()
	s.calls[op]++
	s.mu.Unlock()
	if s.Before != nil {
		return s.Before(op, name)
	}
	return nil
}

func (s *Store) find(op, name string) (object, error) {
	if err := s.call(op, name); err != nil {
		return object{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o, ok := s.objects[name]; ok {
		return o, nil
	}
	return object{}, fs.ErrNotExist
}

// Stat describes an object.
func (s *Store) Stat(_ context.Context, name string) (storage.Info, error) {
	o, err := s.find("stat", name)
	return o.info, err
}

// List yields the objects directly in dir whose names sort after the given one.
func (s *Store) List(_ context.Context, dir, after string) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		if err := s.call("list", dir); err != nil {
			yield(storage.Info{}, err)
			return
		}
		for _, name := range s.Names() {
			s.mu.Lock()
			o, ok := s.objects[name]
			s.mu.Unlock()
			if ok && name == dir+"/"+o.info.Name && o.info.Name > after && !yield(o.info, nil) {
				return
			}
		}
	}
}

// Open opens an object.
func (s *Store) Open(_ context.Context, name string, _ int64) (storage.Reader, error) {
	o, err := s.find("open", name)
	return struct {
		*bytes.Reader
		io.Closer
	}{bytes.NewReader(o.data), io.NopCloser(nil)}, err
}

// Create starts a new object.
func (s *Store) Create(_ context.Context, name string) (storage.Writer, error) {
	return &writer{store: s, name: name}, nil
}

// Replace sets an object.
func (s *Store) Replace(_ context.Context, name string, data []byte) error {
	s.Put(name, data, time.Now())
	return nil
}

type writer struct {
	bytes.Buffer
	store *Store
	name  string
}

func (w *writer) Abort() {}

func (w *writer) Commit() error {
	s := w.store
	if err := s.call("commit", w.name); err != nil {
		return err
	}
	s.mu.Lock()
	_, taken := s.objects[w.name]
	if !taken {
		s.put(w.name, w.Bytes(), time.Now())
	}
	s.mu.Unlock()
	if taken {
		return fs.ErrExist
	}
	if s.AfterCommit != nil {
		return s.AfterCommit(w.name)
	}
	return nil
}
