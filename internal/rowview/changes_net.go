package rowview

import (
	"context"
	"hash/maphash"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/csv"
	"github.com/deltafs/deltafs/internal/parallel"
)

// netPiece is a commit that both removed and added rows, less those that it only copied.
//
// It reads the files twice: first to tally a 128-bit hash of each row, and then to show the rows
// that the other side does not cancel. The hashes' seeds are random, so no table can be made to collide.
type netPiece struct {
	files []changePiece // deletions first
}

// hasBothSides reports whether any row could cancel another. None does once a type has been replaced.
func (p netPiece) hasBothSides() bool {
	if len(p.files) == 0 {
		return false
	}
	first, last := p.files[0], p.files[len(p.files)-1]
	return first.file.kind == deleted && last.file.kind == inserted && first.projection.output.Equal(last.projection.output)
}

func (p netPiece) key() string {
	keys := make([]string, len(p.files))
	for i, file := range p.files {
		keys[i] = file.key()
	}
	return digest(keys)
}

func (p netPiece) weight() (total int64) {
	for _, file := range p.files {
		total += file.weight()
	}
	return total
}

func (p netPiece) open(context.Context) (openPiece, error) { return scanPiece(p.read), nil }

func (p netPiece) read(ctx context.Context, emit emitFunc) error {
	survivors, spans, err := p.findSurvivors(ctx)
	if err != nil {
		return err
	}
	var pieces []piece
	var firstRows []uint64
	for i, file := range p.files {
		if next, ok := firstFrom(survivors, spans[i].from); ok && next < spans[i].to {
			pieces, firstRows = append(pieces, file), append(firstRows, spans[i].from)
		}
	}
	return eachOpen(ctx, pieces, func(i int, open openPiece) error {
		var subset rowSubset
		next := firstRows[i]
		return open.read(ctx, allParts, func(b *batch.Batch) error {
			kept := subset.of(b, func(row int) bool { return survivors.Contains(next + uint64(row)) })
			if next += uint64(b.Len); kept.Len == 0 {
				return nil
			}
			return emit(kept)
		})
	})
}

func firstFrom(rows *roaring64.Bitmap, from uint64) (uint64, bool) {
	iterator := rows.Iterator()
	if iterator.AdvanceIfNeeded(from); !iterator.HasNext() {
		return 0, false
	}
	return iterator.Next(), true
}

// rowSpan is the numbers that a tally gave to the rows of one file.
type rowSpan struct{ from, to uint64 }

// findSurvivors hashes the two sides at the same time.
func (p netPiece) findSurvivors(ctx context.Context) (*roaring64.Bitmap, []rowSpan, error) {
	cache := p.files[0].projection.table.Cache
	sides := tally{newTemp: cache.TempFile, maxDistinct: maxDistinctRows}
	defer sides.close()
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	spans := make([]rowSpan, len(p.files))
	split := 0
	for p.files[split].file.kind == deleted {
		split++
	}
	group, hashing := parallel.WithContext(ctx)
	group.Go(func() error { return hashRows(hashing, &sides, seeds, p.files[:split], spans[:split], 0) })
	group.Go(func() error { return hashRows(hashing, &sides, seeds, p.files[split:], spans[split:], firstInserted) })
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	survivors := roaring64.New()
	return survivors, spans, sides.settle(ctx, survivors)
}

// hashRows numbers the rows of files from next. Two rows are equal if their plain CSV is.
func hashRows(ctx context.Context, t *tally, seeds [2]maphash.Seed, files []changePiece, spans []rowSpan, next uint64) error {
	own := len(files[0].projection.from)
	encoder := csv.NewEncoder(io.Discard, files[0].projection.output[:own].Names(), codec.DefaultDialect())
	defer encoder.Close()
	pieces := make([]piece, len(files))
	for i, file := range files {
		pieces[i] = file
	}
	var line []byte
	var rows []hashedRow
	return eachOpen(ctx, pieces, func(i int, open openPiece) error {
		spans[i].from = next
		defer func() { spans[i].to = next }()
		return open.read(ctx, allParts, func(b *batch.Batch) (err error) {
			encoder.Prepare(&batch.Batch{Columns: b.Columns[:own], Len: b.Len})
			rows = rows[:0]
			for row := range b.Len {
				if line, err = encoder.AppendRow(line[:0], row); err != nil {
					return err
				}
				rows = append(rows, hashedRow{rowHash{maphash.Bytes(seeds[0], line), maphash.Bytes(seeds[1], line)}, next})
				next++
			}
			return t.add(rows...)
		})
	})
}
