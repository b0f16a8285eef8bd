package rowview

import (
	"context"
	"hash/crc32"
	"io"
	"strconv"

	"github.com/deltafs/deltafs/internal/storage/diskcache"
)

const (
	// smallWeight is the most that a piece may weigh and still share a segment.
	smallWeight = 1 << 20
	// groupWeight and groupPieces bound a group of small pieces, and so the cost of a seek.
	groupWeight = 4 << 20
	groupPieces = 256
	// groupSpacing is the mean distance between pieces whose key ends a group. Thanks to them,
	// removing a piece does not move the bounds of all later groups.
	groupSpacing = 128
)

// segment is a stretch of a view that is rendered, cached and measured as one.
type segment struct {
	key  string
	size int64 // -1 until it is rendered or found in the index
	// render writes the segment, and enters its size in the index.
	render func(context.Context, io.Writer) error
}

// renderer turns content into segments.
type renderer struct {
	*content
	format format
	key    string
	index  sizeIndex
}

// newRenderer keeps no index if cache is nil.
func newRenderer(c *content, f format, cache *diskcache.Cache) *renderer {
	return &renderer{content: c, format: f, key: "view/" + digest(c.key, f.key()), index: sizeIndex{cache}}
}

// groupLen returns how many pieces form the next group: one large piece, or some small ones.
// The sizes of a group share one page of the index, named after its first piece.
func groupLen(pieces []piece) int {
	var total int64
	for i, p := range pieces {
		if total += p.weight(); p.weight() > smallWeight || total > groupWeight || i == groupPieces {
			return max(i, 1)
		}
		if crc32.ChecksumIEEE([]byte(p.key()))%groupSpacing == 0 {
			return i + 1
		}
	}
	return len(pieces)
}

// plan splits a group into segments, with the sizes that the index has.
func (r *renderer) plan(ctx context.Context, group []piece) ([]*segment, error) {
	page := r.key + "/" + group[0].key()
	if group[0].weight() > smallWeight {
		return r.planParts(ctx, page, group[0])
	}
	return r.planRuns(page, group), nil
}

// planParts makes a segment of each part of a large piece.
func (r *renderer) planParts(ctx context.Context, page string, p piece) ([]*segment, error) {
	known := r.index.load(page)
	parts, ok := known["parts"]
	if !ok {
		open, err := p.open(ctx)
		if err != nil {
			return nil, err
		}
		parts.size = int64(open.parts())
		open.close()
	}
	segments := make([]*segment, parts.size)
	for part := range segments {
		name := strconv.Itoa(part) + "/" + strconv.Itoa(len(segments))
		segments[part] = &segment{key: page + "/" + name, size: known.size(name), render: func(ctx context.Context, w io.Writer) error {
			size, err := r.renderPart(ctx, w, p, part, len(segments))
			if err == nil {
				r.index.add(page, indexPage{"parts": parts, name: {size: size}})
			}
			return err
		}}
	}
	return segments, nil
}

func (r *renderer) renderPart(ctx context.Context, w io.Writer, p piece, part, parts int) (int64, error) {
	open, err := p.open(ctx)
	if err != nil {
		return 0, err
	}
	defer open.close()
	if open.parts() != parts {
		return 0, errChanged
	}
	counter := &countingWriter{w: w}
	err = r.format.encode(ctx, counter, r.columns, func(emit emitFunc) error { return open.read(ctx, part, emit) })
	return counter.n, err
}

// planRuns makes segments of small pieces. Those that were rendered together stay together, so
// that their bytes are found again, and new ones start a run of their own.
func (r *renderer) planRuns(page string, group []piece) (segments []*segment) {
	known := r.index.load(page)
	names := make([]string, len(group))
	for i, p := range group {
		names[i] = p.key()
	}
	for start := 0; start < len(group); {
		size, end := known.size(names[start]), start+1
		for ; end < len(group); end++ {
			entry, ok := known[names[end]]
			if ok != (size >= 0) || entry.startsRun {
				break
			}
			size += entry.size
		}
		run, names := group[start:end], names[start:end]
		start = end
		segments = append(segments, &segment{key: r.key + "/" + digest(names), size: size, render: func(ctx context.Context, w io.Writer) error {
			sizes := indexPage{}
			err := r.renderRun(ctx, w, run, func(i int, size int64) { sizes[names[i]] = indexEntry{size, i == 0} })
			if err == nil {
				r.index.add(page, sizes)
			}
			return err
		}})
	}
	return segments
}

// renderRun writes whole pieces, and reports the size of each.
func (r *renderer) renderRun(ctx context.Context, w io.Writer, run []piece, done func(i int, size int64)) error {
	return eachOpen(ctx, run, func(i int, p openPiece) error {
		counter := &countingWriter{w: w}
		err := r.format.encode(ctx, counter, r.columns, func(emit emitFunc) error { return p.read(ctx, allParts, emit) })
		done(i, counter.n)
		return err
	})
}

// renderInTurn writes the whole view on one goroutine, reading no further than it has written.
func (r *renderer) renderInTurn(ctx context.Context, w io.Writer) error {
	if !r.format.isText() {
		return r.format.encode(ctx, w, r.columns, func(emit emitFunc) error { return r.each(ctx, emit) })
	}
	if err := r.format.writeStart(w, r.columns); err != nil {
		return err
	}
	return r.renderRun(ctx, w, r.pieces, func(int, int64) {})
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}
