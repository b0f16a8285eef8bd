package rowview

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

const (
	// firstInserted is the number of the first inserted row. Deleted rows count from zero.
	firstInserted = 1 << 62
	// maxDistinctRows bounds the hashes in memory, at about 20 MB.
	maxDistinctRows = 400_000
	hashedRowSize   = 24
	tallyBufferSize = hashedRowSize << 13
	splitBits       = 4
)

type rowHash [2]uint64

type hashedRow struct {
	hash   rowHash
	number uint64
}

// sign is how the row changes the count of its kind.
func (r hashedRow) sign() int64 {
	if r.number >= firstInserted {
		return 1
	}
	return -1
}

// tally cancels deleted rows against equal inserted ones, in bounded memory. It spills to a
// temporary file, and splits by hash until the distinct rows of each share fit.
type tally struct {
	newTemp     func() (*diskcache.Scratch, error)
	maxDistinct int
	depth       int // how many splits made it

	mu      sync.Mutex // for add
	buffer  []byte
	file    *diskcache.Scratch
	spilled int64
}

// add takes the rows of each side in order. The two sides may be added concurrently.
func (t *tally) add(rows ...hashedRow) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range rows {
		for _, word := range [...]uint64{r.hash[0], r.hash[1], r.number} {
			t.buffer = binary.LittleEndian.AppendUint64(t.buffer, word)
		}
		if len(t.buffer) == tallyBufferSize {
			if err := t.spill(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tally) spill() (err error) {
	if t.file == nil {
		if t.file, err = t.newTemp(); err != nil {
			return err
		}
	}
	_, err = t.file.Write(t.buffer)
	t.spilled, t.buffer = t.spilled+tallyBufferSize, t.buffer[:0]
	return err
}

// each visits the rows in the order added, until visit returns false.
func (t *tally) each(ctx context.Context, visit func(hashedRow) bool) error {
	var block []byte
	if t.spilled > 0 {
		block = make([]byte, tallyBufferSize)
	}
	for offset := int64(0); offset <= t.spilled && ctx.Err() == nil; offset += tallyBufferSize {
		if offset == t.spilled {
			block = t.buffer
		} else if _, err := t.file.ReadAt(block, offset); err != nil {
			return err
		}
		for rest, le := block, binary.LittleEndian; len(rest) > 0; rest = rest[hashedRowSize:] {
			if !visit(hashedRow{rowHash{le.Uint64(rest), le.Uint64(rest[8:])}, le.Uint64(rest[16:])}) {
				return nil
			}
		}
	}
	return ctx.Err()
}

// settle adds the rows that nothing cancels to survivors. Among equal rows the first ones survive,
// so the result depends on neither the hashes nor the way in which the sides were interleaved.
func (t *tally) settle(ctx context.Context, survivors *roaring64.Bitmap) error {
	net := map[rowHash]int64{}
	err := t.each(ctx, func(r hashedRow) bool {
		if count := net[r.hash] + r.sign(); count == 0 {
			delete(net, r.hash)
		} else {
			net[r.hash] = count
		}
		return len(net) <= t.maxDistinct
	})
	switch {
	case err != nil || len(net) == 0:
		return err
	case len(net) > t.maxDistinct:
		return t.split(ctx, survivors)
	}
	return t.each(ctx, func(r hashedRow) bool {
		if count := net[r.hash]; count*r.sign() > 0 {
			net[r.hash] = count - r.sign()
			survivors.Add(r.number)
		}
		return true
	})
}

func (t *tally) split(ctx context.Context, survivors *roaring64.Bitmap) (err error) {
	var shares [1 << splitBits]*tally
	for i := range shares {
		shares[i] = &tally{newTemp: t.newTemp, maxDistinct: t.maxDistinct, depth: t.depth + 1}
		defer shares[i].close()
	}
	readErr := t.each(ctx, func(r hashedRow) bool {
		err = shares[r.hash[0]>>(t.depth*splitBits)%uint64(len(shares))].add(r)
		return err == nil
	})
	if t.close(); readErr != nil {
		return readErr
	}
	for i := 0; i < len(shares) && err == nil; i++ {
		err = shares[i].settle(ctx, survivors)
		shares[i].close()
	}
	return err
}

func (t *tally) close() {
	if t.file != nil {
		_ = t.file.Close() // it is scratch
	}
	t.file, t.buffer = nil, nil
}
