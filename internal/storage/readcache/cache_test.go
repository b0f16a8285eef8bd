package readcache

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/storage/s3"
	"github.com/deltafs/deltafs/internal/testkit"
)

// fixture is one object behind a proxy.
type fixture struct {
	*testing.T
	proxy  *testkit.Proxy
	store  storage.Store
	cache  *Cache
	dir    string
	data   []byte
	layout [][][2]int64
}

func newFixture(t *testing.T, size int, limit int64) *fixture {
	server := testkit.FakeS3(t)
	f := &fixture{T: t, proxy: server.Proxy(t), dir: t.TempDir(), data: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(f.data)
	server.Put(t, "object", f.data)
	f.proxy.Setenv(t)
	store, err := s3.New(t.Context(), server.Bucket, s3.Options{})
	testkit.Must(t, err)
	store.SetRetryTime(2 * time.Second)
	f.store = store
	f.restart(limit)
	return f
}

// restart stands for a new process.
func (f *fixture) restart(limit int64) {
	disk := diskcache.New(f.dir, limit)
	f.Cleanup(disk.Close)
	f.cache = New(disk, func(io.ReaderAt, int64) [][][2]int64 { return f.layout })
}

func (f *fixture) open(owner string) storage.Reader {
	r, err := f.cache.Open(f.Context(), f.store, "object", int64(len(f.data)), owner)
	testkit.Must(f, err)
	return r
}

func (f *fixture) read(r storage.Reader, off, length int) {
	f.Helper()
	p := make([]byte, length)
	n, err := r.ReadAt(p, int64(off))
	if want := f.data[off:min(off+length, len(f.data))]; !bytes.Equal(p[:n], want) || (err == io.EOF) != (n < length) { //nolint:errorlint // the contract is a bare EOF
		f.Errorf("ReadAt(%d bytes, %d) = %d, %v; want %d right bytes", length, off, n, err, len(want))
	}
}

func (f *fixture) readOnce(owner string, off, length int) {
	f.Helper()
	r := f.open(owner)
	defer r.Close()
	f.read(r, off, length)
}

func (f *fixture) wantRequests(want int) {
	f.Helper()
	if got := f.proxy.Take(); len(got) != want {
		f.Errorf("%d requests, want %d: %v", len(got), want, got)
	}
}

func TestAFooterCostsOneRequestOnce(t *testing.T) {
	f := newFixture(t, 20<<20+5, 2<<20) // only the bytes that were fetched count toward the limit
	f.readOnce("a", len(f.data)-1<<20, 1<<20)
	f.wantRequests(1)
	f.restart(2 << 20)
	f.readOnce("a", len(f.data)-1<<20, 1<<20)
	f.wantRequests(0)
	f.readOnce("another table", len(f.data)-8, 8)
	f.wantRequests(1)
}

func TestSequentialReadsFetchEachByteOnceAndLeaveAWholeFile(t *testing.T) {
	f := newFixture(t, 24<<20-7, 1<<30)
	f.readOnce("a", len(f.data)-8, 8)
	r := f.open("a")
	if storage.LocalFile(r) != nil {
		t.Error("a partial file is offered as whole")
	}
	for off := 0; off < len(f.data); off += 128 << 10 {
		f.read(r, off, 128<<10)
	}
	testkit.Must(t, r.Close())
	if got := f.proxy.Take(); len(got) > 8 {
		t.Errorf("too many requests: %v", got)
	}
	r = f.open("a")
	defer r.Close()
	if whole, err := io.ReadAll(storage.LocalFile(r)); err != nil || !bytes.Equal(whole, f.data) {
		t.Errorf("the cached file has %d bytes, %v", len(whole), err)
	}
	f.wantRequests(0)
}

func TestTheFirstByteStartsSeveralRequestsAtOnce(t *testing.T) {
	f := newFixture(t, 20<<20, 1<<30)
	f.proxy.SetFaults(func(testkit.Request) testkit.Fault { return testkit.StallBody })
	r := f.open("a")
	defer r.Close()
	f.read(r, 0, 512)
	var ranges []string
	for start := time.Now(); len(ranges) < 4 && time.Since(start) < 30*time.Second; time.Sleep(time.Millisecond) {
		for _, request := range f.proxy.Take() {
			ranges = append(ranges, request.Detail)
		}
	}
	if !slices.Contains(ranges, "bytes=12582912-16777215") {
		t.Errorf("asked for %q", ranges)
	}
}

func TestConcurrentReadersGetRightBytesThroughFaults(t *testing.T) {
	for name, limit := range map[string]int64{"Roomy": 1 << 30, "Tiny": 1} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 9<<20+11, limit)
			f.proxy.SetFaults(testkit.RandomFaults(1, 0.25, testkit.CutBody, testkit.Unavailable, testkit.LoseReply))
			var wg sync.WaitGroup
			for seed := range uint64(4) {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(seed, 0))
					for range 15 {
						f.readOnce(string(rune('a'+random.IntN(3))), random.IntN(len(f.data)), 1+random.IntN(1<<20))
					}
				})
			}
			wg.Wait()
		})
	}
}

func TestAFailedReadCanBeRepeated(t *testing.T) {
	f := newFixture(t, 100, 1<<30)
	r := f.open("a")
	defer r.Close()
	f.proxy.SetFaults(func(testkit.Request) testkit.Fault { return testkit.Drop })
	testkit.WantError(t, testkit.ErrOf(r.ReadAt(make([]byte, 1), 0)), storage.ErrUnavailable)
	f.proxy.SetFaults(nil)
	f.read(r, 0, 200)
}

func TestReadsGoOnWhenTheDiskCannotBeWritten(t *testing.T) {
	f := newFixture(t, 2<<20, 1<<30)
	r := f.open("a")
	defer r.Close()
	testkit.Must(t, r.(*reader).object.file.File.Close())
	f.read(r, 5, 1<<20)
	f.read(r, 2<<20-3, 10)
}

func TestAnObjectOfUnknownSizeIsFetchedOnce(t *testing.T) {
	f := newFixture(t, 1000, 1<<30)
	for _, requests := range []int{1, 0} {
		r, err := f.cache.Open(t.Context(), f.store, "object", -1, "a")
		testkit.Must(t, err)
		f.read(r, 0, 1001)
		testkit.Must(t, r.Close())
		f.wantRequests(requests)
	}
	testkit.WantError(t, testkit.ErrOf(f.cache.Open(t.Context(), f.store, "missing", -1, "a")), fs.ErrNotExist)
}
