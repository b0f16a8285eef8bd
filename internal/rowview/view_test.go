package rowview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/storage/diskcache"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	plainCSV    = Layout{Format: "csv", Dialect: codec.DefaultDialect()}
	fakeColumns = schema.Schema{{Name: "n", Type: longType}, {Name: "text", Type: stringType}}
	filler      = strings.Repeat("x", 500)
)

// fakeTable makes pieces that count the rows read from them.
type fakeTable struct {
	cache    *diskcache.Cache
	pieces   []piece
	rows     int
	rendered atomic.Int64
	// beforeBatch, if not nil, can hold up or fail the read of a row.
	beforeBatch func(ctx context.Context, row int) error
}

type fakePiece struct {
	table                  *fakeTable
	first, count, partRows int
}

func newFakeTable(t *testing.T, cacheSize int64) *fakeTable {
	f := &fakeTable{cache: diskcache.New(t.TempDir(), cacheSize)}
	t.Cleanup(f.cache.Close)
	return f
}

// add appends files. One of several parts is large.
func (f *fakeTable) add(files, parts, partRows int) *fakeTable {
	for range files {
		f.pieces = append(f.pieces, fakePiece{f, f.rows, parts, partRows})
		f.rows += parts * partRows
	}
	return f
}

// view returns a fresh value, as after a remount.
func (f *fakeTable) view(in Layout) *view {
	c := &content{columns: fakeColumns, pieces: f.pieces}
	return newView(f.cache, table.NewLimits(), digest(f.rows, in.key()), in, func(context.Context) (*content, error) { return c, nil })
}

func (f *fakeTable) text() []byte {
	text := []byte("n,text\n")
	for row := range f.rows {
		text = fmt.Appendf(text, "%d,%s\n", row, filler)
	}
	return text
}

func (p fakePiece) key() string                             { return fmt.Sprint(p.first) }
func (p fakePiece) weight() int64                           { return int64(p.count-1)*2*smallWeight + 100 }
func (p fakePiece) open(context.Context) (openPiece, error) { return p, nil }
func (p fakePiece) parts() int                              { return p.count }
func (p fakePiece) close()                                  {}

func (p fakePiece) read(ctx context.Context, part int, emit emitFunc) error {
	row, end := p.first, p.first+p.count*p.partRows
	if part != allParts {
		row, end = row+part*p.partRows, row+(part+1)*p.partRows
	}
	for b := batch.New(fakeColumns); row < end; b.Reset() {
		if p.table.beforeBatch != nil {
			if err := p.table.beforeBatch(ctx, row); err != nil {
				return err
			}
		}
		for ; row < end && b.Len < 100; row++ {
			must(0, b.AppendRow(row, filler))
		}
		p.table.rendered.Add(int64(b.Len))
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

func (f *fakeTable) wantRendered(t *testing.T, what string, least, most int) {
	t.Helper()
	if got := int(f.rendered.Swap(0)); got < least || got > most {
		t.Errorf("%s rendered %d rows, want %d to %d", what, got, least, most)
	}
}

func readAt(t *testing.T, v *view, off int64, length int) []byte {
	t.Helper()
	h := must(v.Open(t.Context()))
	defer h.Close()
	p := make([]byte, length)
	n, err := h.ReadAt(t.Context(), p, off)
	if err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return p[:n]
}

func TestHeadRendersOnlyTheStart(t *testing.T) {
	for _, f := range []*fakeTable{newFakeTable(t, 1<<30).add(3, 4, 5000), newFakeTable(t, 1<<30).add(5000, 1, 1)} {
		v := f.view(plainCSV)
		if head := readAt(t, v, 0, 8192); !bytes.Equal(head, f.text()[:8192]) {
			t.Errorf("the head is %.50q", head)
		}
		f.wantRendered(t, "head", 1, 300)
		if _, known := v.KnownSize(); known {
			t.Error("the size is known")
		}
	}
}

func TestSizeThenReadRendersOnce(t *testing.T) {
	f := newFakeTable(t, 1<<30).add(2, 3, 1000).add(700, 1, 2).add(1, 2, 0).add(1, 1, 5)
	f.pieces = append(f.pieces[:702], f.pieces[703], fakePiece{f, f.rows, 1, 0})
	if !bytes.Equal(sizeAndRead(t, f.view(plainCSV)), f.text()) {
		t.Error("wrong bytes")
	}
	f.wantRendered(t, "cat", f.rows, f.rows)
}

func TestAnAppendCostsOnlyItsFiles(t *testing.T) {
	// The cache holds no bytes at all, so only the index can help.
	f := newFakeTable(t, 1).add(2, 3, 1000).add(300, 1, 1)
	must(f.view(plainCSV).Size(t.Context()))
	f.wantRendered(t, "the first stat", f.rows, f.rows)
	for _, parts := range []int{1, 1, 2, 1} {
		want := f.add(1, parts, 50).text()
		v := f.view(plainCSV)
		if size := must(v.Size(t.Context())); size != int64(len(want)) {
			t.Fatalf("size is %d, want %d", size, len(want))
		}
		f.wantRendered(t, "stat after an append", parts*50, parts*50)
		if tail := readAt(t, f.view(plainCSV), int64(len(want)-8192), 9000); !bytes.Equal(tail, want[len(want)-8192:]) {
			t.Error("wrong tail")
		}
		f.wantRendered(t, "tail", 50, 50)
	}
	readAt(t, f.view(plainCSV), 2_200_000, 100)
	f.wantRendered(t, "a seek", 1000, 1000)
}

func TestAnOlderVersionSharesTheIndex(t *testing.T) {
	f := newFakeTable(t, 1<<30).add(50, 1, 100)
	must(f.view(plainCSV).Size(t.Context()))
	f.pieces, f.rows = f.pieces[:30], 3000
	f.rendered.Store(0)
	must(f.view(plainCSV).Size(t.Context()))
	f.wantRendered(t, "stat", 0, 0)
	if !bytes.Equal(sizeAndRead(t, f.view(plainCSV)), f.text()) {
		t.Error("wrong bytes")
	}
}

func TestReadingWorksWhateverTheCacheHolds(t *testing.T) {
	for _, cacheSize := range []int64{1, 3 << 20, 1 << 30} {
		f := newFakeTable(t, cacheSize).add(3, 4, 1500).add(200, 1, 3).add(1, 2, 1500)
		want := f.text()
		if !bytes.Equal(must(readAll(f.view(plainCSV))), want) {
			t.Error("a stream of unknown size has the wrong bytes")
		}
		f.wantRendered(t, "a stream", f.rows, f.rows+3000) // its head is rendered apart
	}
}

func TestConcurrentReadsAtRandomOffsetsAgreeWithAStream(t *testing.T) {
	for _, in := range []Layout{plainCSV, {Format: "jsonl"}, {Format: "parquet"}, {Format: "xlsx"}} {
		f := newFakeTable(t, 4<<20).add(100, 1, 3).add(4, 4, 900).add(300, 1, 1)
		var want bytes.Buffer
		must(0, stream(t.Context(), &want, &content{columns: fakeColumns, pieces: f.pieces}, in))
		v := f.view(in)
		h := must(v.Open(t.Context()))
		var readers sync.WaitGroup
		for seed := range uint64(4) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 25 {
					off, p := random.IntN(want.Len()+1000), make([]byte, 1+random.IntN(1<<random.IntN(21)))
					rest := want.Bytes()[min(off, want.Len()):]
					n, err := h.ReadAt(t.Context(), p, int64(off))
					if !bytes.Equal(p[:n], rest[:min(len(p), len(rest))]) || (n < len(p)) != errors.Is(err, io.EOF) {
						t.Errorf("%s: %d bytes at %d: got %d, %v", in.Format, len(p), off, n, err)
					}
				}
			})
		}
		readers.Wait()
		must(0, h.Close())
		if size := must(v.Size(t.Context())); size != int64(want.Len()) {
			t.Errorf("%s: size is %d, want %d", in.Format, size, want.Len())
		}
	}
}

func TestSharedWorkOutlivesOneCaller(t *testing.T) {
	f := newFakeTable(t, 1<<30).add(1, 1, 100)
	started, resume := make(chan bool, 2), make(chan bool)
	f.beforeBatch = func(ctx context.Context, _ int) error {
		started <- true
		<-resume
		return ctx.Err()
	}
	v := f.view(plainCSV)
	h := must(v.Open(t.Context()))
	defer h.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() { <-started; interrupt() }()
	testkit.WantError(t, testkit.ErrOf(h.ReadAt(ctx, make([]byte, 10), 0)), context.Canceled)
	close(resume)
	must(h.ReadAt(t.Context(), make([]byte, 10), 0))
	f.wantRendered(t, "a read that was interrupted and repeated", 100, 100)
}

func TestWorkStopsWhenNobodyWaits(t *testing.T) {
	for _, ask := range []func(*view, <-chan bool){
		func(v *view, started <-chan bool) { // a stat that is interrupted
			ctx, interrupt := context.WithCancel(t.Context())
			go func() { <-started; interrupt() }()
			testkit.WantError(t, testkit.ErrOf(v.Size(ctx)), context.Canceled)
		},
		func(v *view, started <-chan bool) { // a reader that closes during its read-ahead
			h := must(v.Open(t.Context()))
			for off := int64(0); off < 2<<20; off += 128 << 10 {
				must(h.ReadAt(t.Context(), make([]byte, 128<<10), off))
			}
			<-started
			must(0, h.Close())
		},
	} {
		f := newFakeTable(t, 1<<30).add(1, 2, 5000)
		started, stopped := make(chan bool, 1), make(chan bool, 1)
		f.beforeBatch = func(ctx context.Context, row int) error {
			if row == 5000 {
				started <- true
				<-ctx.Done()
				stopped <- true
			}
			return ctx.Err()
		}
		v := f.view(plainCSV)
		v.workers = make(parallel.Semaphore, 2)
		ask(v, started)
		select {
		case <-stopped:
		case <-time.After(20 * time.Second):
			t.Fatal("the render goes on")
		}
	}
}

func TestAFailureIsAnErrorAndIsNotRemembered(t *testing.T) {
	f := newFakeTable(t, 1<<30).add(2, 3, 1000)
	outage := errors.New("the store is down")
	var down atomic.Bool
	down.Store(true)
	f.beforeBatch = func(_ context.Context, row int) error {
		if row >= 4500 && down.Load() {
			return outage
		}
		return nil
	}
	v, want := f.view(plainCSV), f.text()
	h := must(v.Open(t.Context()))
	defer h.Close()
	_, sizeErr := v.Size(t.Context())
	_, readErr := h.ReadAt(t.Context(), make([]byte, len(want)), 0)
	streamErr := stream(t.Context(), io.Discard, &content{columns: fakeColumns, pieces: f.pieces}, plainCSV)
	if !errors.Is(sizeErr, outage) || !errors.Is(readErr, outage) || !errors.Is(streamErr, outage) {
		t.Fatalf("got %v, %v and %v", sizeErr, readErr, streamErr)
	}
	down.Store(false)
	got := make([]byte, len(want))
	if _, err := h.ReadAt(t.Context(), got, 0); err != nil || !bytes.Equal(got, want) {
		t.Errorf("after the outage: %v", err)
	}
}

func TestBytesThatContradictTheIndexAreAnError(t *testing.T) {
	f := newFakeTable(t, 1).add(1, 2, 3000)
	must(f.view(plainCSV).Size(t.Context()))
	f.pieces[0] = fakePiece{f, 0, 2, 2999}
	testkit.WantError(t, testkit.ErrOf(readAll(f.view(plainCSV))), errChanged)
}
