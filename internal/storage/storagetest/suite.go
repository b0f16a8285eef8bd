// Package storagetest checks a store against the contract of package storage.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/testkit"
)

// Run runs the suite. newStore returns an empty store.
func Run(t *testing.T, newStore func(*testing.T) storage.Store) {
	for name, test := range map[string]func(suite){
		"MissingObject":          suite.missingObject,
		"InvisibleUntilCommit":   suite.invisibleUntilCommit,
		"OneOfRacingWritersWins": suite.oneOfRacingWritersWins,
		"RangedReads":            suite.rangedReads,
		"ShortObjectIsAnError":   suite.shortObjectIsAnError,
		"OrderedListing":         suite.orderedListing,
		"AwkwardNames":           suite.awkwardNames,
		"ReplaceChangesTheTag":   suite.replaceChangesTheTag,
		"Directories":            suite.directories,
		"CancelledContext":       suite.cancelledContext,
	} {
		t.Run(name, func(t *testing.T) { test(suite{t, t.Context(), newStore(t)}) })
	}
}

// RunThroughFaults runs the suite on an emulator, behind a proxy that cuts listings short and fails a fifth of the requests.
func RunThroughFaults(t *testing.T, emulator func(testing.TB) testkit.Cloud, open func(*testing.T, testkit.Cloud) storage.Store) {
	Run(t, func(t *testing.T) storage.Store {
		proxy, server := emulator(t).Proxy(t)
		proxy.SetPageSize(2)
		random := testkit.RandomFaults(1, 0.2, testkit.Conflict, testkit.Unavailable, testkit.CutBody, testkit.Drop)
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			// The suite does not expect a write to meet its own first attempt.
			if fault := random(r); fault != testkit.CutBody || r.Operation == "GET" || r.Operation == "LIST" {
				return fault
			}
			return testkit.Drop
		})
		return open(t, server)
	})
}

type suite struct {
	*testing.T
	ctx   context.Context
	store storage.Store
}

func (s suite) put(name, content string) {
	s.Helper()
	testkit.Must(s, storage.Put(s.ctx, s.store, name, []byte(content)))
}

func (s suite) wantContent(name, want string) {
	s.Helper()
	got, err := ReadAll(s.ctx, s.store, name)
	if err != nil || string(got) != want {
		s.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

// wantList compares a listing, with a slash after each directory, which come last.
func (s suite) wantList(dir, after string, want ...string) {
	s.Helper()
	var objects, dirs []string
	for info, err := range s.store.List(s.ctx, dir, after) {
		testkit.Must(s, err)
		if info.IsDir {
			dirs = append(dirs, info.Name+"/")
		} else {
			objects = append(objects, info.Name)
		}
	}
	slices.Sort(dirs)
	if got := slices.Concat(objects, dirs); !slices.Equal(got, want) {
		s.Fatalf("List(%q, %q) = %q, want %q", dir, after, got, want)
	}
}

func (s suite) missingObject() {
	s.put("file", "x")
	for _, name := range []string{"nothing", "no/thing", "file/below"} {
		_, err := s.store.Stat(s.ctx, name)
		testkit.WantError(s, err, fs.ErrNotExist)
		_, err = s.store.Open(s.ctx, name, -1)
		testkit.WantError(s, err, fs.ErrNotExist)
		testkit.Must(s, s.store.Delete(s.ctx, name))
		s.wantList(name, "")
	}
	testkit.Must(s, s.store.Delete(s.ctx, "file"))
	s.wantList("", "")
}

func (s suite) invisibleUntilCommit() {
	w, err := s.store.Create(s.ctx, "a")
	testkit.Must(s, err)
	_, err = io.WriteString(w, "discarded")
	testkit.Must(s, err)
	_, err = s.store.Stat(s.ctx, "a")
	testkit.WantError(s, err, fs.ErrNotExist)
	w.Abort()
	s.wantList("", "")

	s.put("a", "kept")
	testkit.WantError(s, storage.Put(s.ctx, s.store, "a", []byte("late")), fs.ErrExist)
	s.wantContent("a", "kept")
	s.put("empty", "")
	s.wantContent("empty", "")
	s.wantList("", "", "a", "empty")
}

func (s suite) oneOfRacingWritersWins() {
	errs := make([]error, 12)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = storage.Put(s.ctx, s.store, "log/0.json", fmt.Append(nil, i)) })
	}
	wg.Wait()
	winner := slices.Index(errs, nil)
	s.wantContent("log/0.json", fmt.Sprint(winner))
	for _, err := range slices.Delete(errs, winner, winner+1) {
		testkit.WantError(s, err, fs.ErrExist)
	}
}

// rangedReads uses an object large enough for an upload in several parts.
func (s suite) rangedReads() {
	data := make([]byte, 20<<20+123)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(data)
	testkit.Must(s, storage.Put(s.ctx, s.store, "big", data))
	testkit.WantError(s, storage.Put(s.ctx, s.store, "big", data), fs.ErrExist)
	random, size := rand.New(source), int64(len(data))
	for _, hint := range []int64{-1, size} {
		r, err := s.store.Open(s.ctx, "big", hint)
		testkit.Must(s, err)
		for _, off := range []int64{0, random.Int64N(size), random.Int64N(size), size - 1, size, size + 1} {
			p := make([]byte, 2+random.IntN(3<<20))
			n, err := r.ReadAt(p, off)
			want := data[min(off, size):min(off+int64(len(p)), size)]
			if r.Size() != size || !bytes.Equal(p[:n], want) || n < len(p) && err != io.EOF || n == len(p) && err != nil { //nolint:errorlint // io.ReaderAt promises io.EOF itself
				s.Fatalf("ReadAt(%d bytes, %d) = %d, %v; want %d right bytes", len(p), off, n, err, len(want))
			}
		}
		testkit.Must(s, r.Close())
	}
}

func (s suite) shortObjectIsAnError() {
	s.put("short", "12345")
	r, err := s.store.Open(s.ctx, "short", 10)
	if err != nil {
		return // found out at once
	}
	defer r.Close()
	if _, err := r.ReadAt(make([]byte, 10), 0); r.Size() != 5 && (err == nil || errors.Is(err, io.EOF)) {
		s.Fatalf("reading 10 bytes of 5 gave %v, with a size of %d", err, r.Size())
	}
}

func (s suite) orderedListing() {
	for _, name := range []string{"t/10.json", "t/02.json", "t/02.crc", "t/_last", "t/sub/x", "t2/y"} {
		s.put(name, name)
	}
	s.wantList("t", "", "02.crc", "02.json", "10.json", "_last", "sub/")
	s.wantList("t", "02.json", "10.json", "_last", "sub/")
	s.wantList("t", "02", "02.crc", "02.json", "10.json", "_last", "sub/")
	s.wantList("", "", "t/", "t2/")
	s.store = s.store.Sub("t")
	s.wantContent("sub/x", "t/sub/x")
	s.wantList("sub", "", "x")
}

func (s suite) awkwardNames() {
	for _, name := range []string{"a b", "a+b", "%20", "x:y", "é😀", "a=%2F", "q?#&"} {
		s.put(name+"/"+name, name)
		s.wantContent(name+"/"+name, name)
		s.wantList(name, "", name)
	}
}

func (s suite) replaceChangesTheTag() {
	var tags []string
	for _, content := range []string{"one", "two"} {
		testkit.Must(s, s.store.Replace(s.ctx, "d/hint", []byte(content)))
		s.wantContent("d/hint", content)
		stat, err := s.store.Stat(s.ctx, "d/hint")
		testkit.Must(s, err)
		for listed, err := range s.store.List(s.ctx, "d", "") {
			if err != nil || listed.Tag != stat.Tag || listed.Size != 3 || listed.Name != stat.Name {
				s.Fatalf("List gives %+v, %v, but Stat gives %+v", listed, err, stat)
			}
		}
		tags = append(tags, stat.Tag)
	}
	if tags[0] == tags[1] {
		s.Fatalf("the tag stayed %q", tags[0])
	}
}

func (s suite) directories() {
	testkit.Must(s, s.store.Mkdir(s.ctx, "new"))
	s.wantList("", "", "new/")
	s.wantList("new", "")
	if info, err := s.store.Stat(s.ctx, "new"); err != nil || !info.IsDir {
		s.Fatalf("Stat of a directory that Mkdir made gives %+v, %v", info, err)
	}
	s.put("new/x", "x")
	if s.store.Rmdir(s.ctx, "new") == nil {
		s.Fatal("removed a directory that was not empty")
	}
	testkit.Must(s, s.store.Delete(s.ctx, "new/x"))
	testkit.Must(s, s.store.Rmdir(s.ctx, "new"))
	s.wantList("", "")
}

func (s suite) cancelledContext() {
	s.put("a", "x")
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	testkit.WantError(s, storage.Put(ctx, s.store, "b", nil), context.Canceled)
	var last error
	for _, last = range s.store.List(ctx, "", "") {
	}
	testkit.WantError(s, last, context.Canceled)
	s.wantList("", "", "a")
}

// ReadAll returns the bytes of an object.
func ReadAll(ctx context.Context, s storage.Store, name string) ([]byte, error) {
	r, err := s.Open(ctx, name, -1)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.NewSectionReader(r, 0, r.Size()))
}
