package rowview

import (
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

func TestATallyThatSplitsAgreesWithCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hashes := make([]rowHash, 20_000)
	for i := range hashes {
		hashes[i] = rowHash{random.Uint64(), random.Uint64()}
	}
	var rows []hashedRow
	net := map[rowHash]int64{}
	for i := range uint64(200_000) {
		r := hashedRow{hashes[random.IntN(1+random.IntN(len(hashes)))], i + firstInserted*random.Uint64N(2)}
		rows = append(rows, r)
		net[r.hash] += r.sign()
	}
	want := roaring64.New()
	for _, r := range rows {
		if net[r.hash]*r.sign() > 0 {
			net[r.hash] -= r.sign()
			want.Add(r.number)
		}
	}
	cache := diskcache.New(t.TempDir(), 0)
	for _, maxDistinct := range []int{300, maxDistinctRows} {
		sides := tally{newTemp: cache.TempFile, maxDistinct: maxDistinct}
		got := roaring64.New()
		must(0, sides.add(rows...))
		must(0, sides.settle(t.Context(), got))
		if sides.close(); !got.Equals(want) {
			t.Errorf("with room for %d: %d rows survive, want %d", maxDistinct, got.GetCardinality(), want.GetCardinality())
		}
	}
}
