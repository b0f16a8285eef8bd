package readcache

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
)

// newColumnFixture lays out row groups that each have chunks of the given sizes.
func newColumnFixture(t *testing.T, groups int, sizes ...int) *fixture {
	var layout [][][2]int64
	off := int64(4)
	for range groups {
		var chunks [][2]int64
		for _, size := range sizes {
			chunks = append(chunks, [2]int64{off, off + int64(size)})
			off += int64(size)
		}
		layout = append(layout, chunks)
	}
	f := newFixture(t, int(off)+1000, 1<<30)
	f.layout = layout
	return f
}

// query reads some columns as DuckDB does, each page after its header, and returns their size.
func (f *fixture) query(r storage.Reader, groups [][][2]int64, columns ...int) (bytes int) {
	const header, page = 256, 50_000
	for _, chunks := range groups {
		for _, column := range columns {
			start, end := int(chunks[column][0]), int(chunks[column][1])
			for off := start; off < end; off += page {
				f.read(r, off, min(header, end-off))
				f.read(r, off, min(page, end-off))
			}
			bytes += end - start
		}
	}
	return bytes
}

// fetched returns the requests since it was last called, and their bytes.
func (f *fixture) fetched(r storage.Reader) (requests, bytes int) {
	r.(*reader).object.awaitIdle(f.Context())
	for _, request := range f.proxy.Take() {
		var first, last int
		if _, err := fmt.Sscanf(request.Detail, "bytes=%d-%d", &first, &last); err != nil {
			f.Fatal(request, err)
		}
		requests, bytes = requests+1, bytes+last+1-first
	}
	return requests, bytes
}

func TestAQueryFetchesItsColumnsAndLittleElse(t *testing.T) {
	f := newColumnFixture(t, 12, 200_000, 300_000, 150_000, 700_000, 250_000)
	for _, c := range []struct {
		groups   [][][2]int64
		columns  []int
		requests int
	}{
		{f.layout, []int{0}, 12},
		{f.layout, []int{2}, 12},
		{f.layout, []int{4, 1}, 24},
		{f.layout[3:7], []int{3}, 6},
		{[][][2]int64{f.layout[1], f.layout[5], f.layout[9]}, []int{3}, 3},
		{f.layout, []int{0, 1, 2, 3, 4}, 16},
	} {
		r := f.open(fmt.Sprint(c))
		want := f.query(r, c.groups, c.columns...)
		if requests, bytes := f.fetched(r); requests > c.requests || bytes > want*8/5 {
			t.Errorf("columns %v of %d groups hold %d bytes, and took %d in %d requests", c.columns, len(c.groups), want, bytes, requests)
		}
		_ = r.Close()
	}
}

func TestAColumnOfTheNextRowGroupsIsFetchedAhead(t *testing.T) {
	f := newColumnFixture(t, 8, 200_000, 600_000)
	r := f.open("a")
	defer r.Close()
	f.query(r, f.layout[:4], 0)
	f.fetched(r)
	next := f.layout[5][0]
	if o := r.(*reader).object; o.wantsAny(blocksOf(span{next[0], next[1]})) {
		t.Error("the column is not there, two row groups on")
	}
}

func TestACopyTakesNoNoticeOfColumns(t *testing.T) {
	f := newColumnFixture(t, 20, 100_000, 300_000)
	r := f.open("a")
	defer r.Close()
	f.read(r, 0, 128<<10)
	if requests, bytes := f.fetched(r); requests != 2 || bytes != len(f.data) {
		t.Errorf("the first read fetched %d of %d bytes, in %d requests", bytes, len(f.data), requests)
	}
}

// A footer is untrusted: its chunks may overlap, and come in any order.
func TestAnyLayoutGivesTheRightBytes(t *testing.T) {
	f := newFixture(t, 3<<20, 1<<30)
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		f.layout = make([][][2]int64, 1+random.IntN(4))
		for group := range f.layout {
			for range 5 {
				start := random.Int64N(int64(len(f.data)))
				f.layout[group] = append(f.layout[group], [2]int64{start, start + random.Int64N(int64(len(f.data))-start)/8})
			}
		}
		r := f.open(fmt.Sprint(seed))
		for range 5 {
			f.query(r, f.layout[random.IntN(len(f.layout)):][:1], random.IntN(5))
			f.read(r, random.IntN(len(f.data)), 1+random.IntN(1<<16))
		}
		_ = r.Close()
	}
}
