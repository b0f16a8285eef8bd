package rowview

import (
	"context"
	"hash/crc32"
	"io"
	"strconv"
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
	layout Layout
	key    string
	index  sizeIndex
}

func newRenderer(c *content, layout Layout, index sizeIndex) *renderer {
	return &renderer{content: c, layout: layout, key: "view/" + digest(c.key, layout.key()), index: index}
}

// groupLen returns how many pieces form the next group: one large piece, or some small ones.
// The sizes of a group share one key in the index, named after its first piece.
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
	groupKey := r.key + "/" + group[0].key()
	if group[0].weight() > smallWeight {
		return r.planParts(ctx, groupKey, group[0])
	}
	return r.planSmall(groupKey, group), nil
}

// planParts makes a segment of each part of a large piece.
func (r *renderer) planParts(ctx context.Context, groupKey string, p piece) ([]*segment, error) {
	known := r.index.load(groupKey)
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
		segments[part] = &segment{key: groupKey + "/" + name, size: known.size(name), render: func(ctx context.Context, w io.Writer) error {
			size, err := r.renderPart(ctx, w, p, part, len(segments))
			if err == nil {
				r.index.add(groupKey, groupSizes{"parts": parts, name: {size: size}})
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
	err = r.layout.encode(ctx, counter, r.columns, func(emit emitFunc) error { return open.read(ctx, part, emit) })
	return counter.n, err
}

// planSmall makes segments of small pieces. Those that were rendered together stay together, so
// that their bytes are found again, and new ones start a segment of their own.
func (r *renderer) planSmall(groupKey string, group []piece) (segments []*segment) {
	known := r.index.load(groupKey)
	names := make([]string, len(group))
	for i, p := range group {
		names[i] = p.key()
	}
	for start := 0; start < len(group); {
		size, end := known.size(names[start]), start+1
		for ; end < len(group); end++ {
			entry, ok := known[names[end]]
			if ok != (size >= 0) || entry.startsSegment {
				break
			}
			size += entry.size
		}
		pieces, names := group[start:end], names[start:end]
		start = end
		segments = append(segments, &segment{key: r.key + "/" + digest(names), size: size, render: func(ctx context.Context, w io.Writer) error {
			sizes := groupSizes{}
			err := r.renderPieces(ctx, w, pieces, func(i int, size int64) { sizes[names[i]] = indexEntry{size, i == 0} })
			if err == nil {
				r.index.add(groupKey, sizes)
			}
			return err
		}})
	}
	return segments
}

// renderPieces writes whole pieces, and reports the size of each.
func (r *renderer) renderPieces(ctx context.Context, w io.Writer, pieces []piece, done func(i int, size int64)) error {
	return eachOpen(ctx, pieces, func(i int, p openPiece) error {
		counter := &countingWriter{w: w}
		err := r.layout.encode(ctx, counter, r.columns, func(emit emitFunc) error { return p.read(ctx, allParts, emit) })
		done(i, counter.n)
		return err
	})
}

// renderSerially writes the whole view on one goroutine, reading no further than it has written.
func (r *renderer) renderSerially(ctx context.Context, w io.Writer) error {
	if !r.layout.isText() {
		return r.layout.encode(ctx, w, r.columns, func(emit emitFunc) error { return r.each(ctx, emit) })
	}
	if err := r.layout.writeHeader(w, r.columns); err != nil {
		return err
	}
	return r.renderPieces(ctx, w, r.pieces, func(int, int64) {})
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
