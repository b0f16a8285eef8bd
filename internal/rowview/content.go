// Package rowview renders the rows of a snapshot, of a range of changes or of a table's history as
// one file.
//
// A Spec describes a view. Its rows come from a list of pieces, usually data files. The text of a
// piece does not depend on its neighbours, so a text view is a header followed by segments that are
// rendered independently: each is one part of a large piece, or several small pieces. The disk cache
// holds the bytes of segments and, for longer, their sizes, both under keys that versions share.
// Parquet and Excel files cannot be joined, so such a view is a single segment.
package rowview

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/txlog/schema"
)

// renderVersion is part of every key. It must change whenever the same rows could give other
// bytes, or a data file other parts.
const renderVersion = 3

// openAhead is how many small pieces are opened at once, which hides an object store's latency.
const openAhead = 16

// emitFunc takes a batch that is valid until it returns.
type emitFunc = func(*batch.Batch) error

// content is the rows of a view.
type content struct {
	key      string // with a piece's key, decides the piece's rows
	columns  schema.Schema
	pieces   []piece
	filtered bool             // by a condition
	memory   *parallel.Budget // for work on the rows; may be nil
}

// piece is some consecutive rows.
type piece interface {
	key() string
	// weight is about how many stored bytes must be read.
	weight() int64
	open(context.Context) (openPiece, error)
}

// allParts stands for every part of a piece in turn.
const allParts = -1

// openPiece is a piece in parts that can be read independently.
type openPiece interface {
	parts() int
	read(ctx context.Context, part int, emit emitFunc) error
	close()
}

// each gives all the rows in order.
func (c *content) each(ctx context.Context, emit emitFunc) error {
	return eachOpen(ctx, c.pieces, func(_ int, p openPiece) error { return p.read(ctx, allParts, emit) })
}

// eachOpen visits pieces in order, while the next few are being opened. It starts with one at a
// time, since a visitor may want no more.
func eachOpen(ctx context.Context, pieces []piece, visit func(int, openPiece) error) error {
	pipeline := parallel.Pipeline{Ahead: min(len(pieces), openAhead) - 1, SlowStart: true}
	return pipeline.ForEach(ctx, len(pieces), func(ctx context.Context, i int, out *parallel.Output) error {
		p, err := pieces[i].open(ctx)
		if err != nil {
			return err
		}
		out.SetCleanup(p.close)
		return out.Send(0, func() error { return visit(i, p) })
	})
}

// digest makes a short key from strings, numbers, and slices and maps of them.
func digest(values ...any) string { return shortHash(fmt.Appendf(nil, "%#v", values)) }

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
