package rowview

import (
	"context"
	"io"
	"runtime"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/storage"
)

// segmentBytesAhead is how far the render of one segment may run ahead of the output.
const segmentBytesAhead = 12 << 20

// glanceBytes is how much a reader may take before it is expected to want the rest.
const glanceBytes = 1 << 20

// Stream writes the view's bytes without the cache.
func (v *view) Stream(ctx context.Context, w io.Writer) error {
	c, err := v.list(ctx)
	if err != nil {
		return err
	}
	return stream(ctx, w, c, v.layout)
}

// stream writes content without the cache. It renders the segments of a text format on all cores.
// Unless rows must be searched for, it reads little ahead at first: the reader may want only a few.
func stream(ctx context.Context, w io.Writer, c *content, layout Layout) error {
	if !c.filtered {
		glance := &glanceWriter{w: w}
		ctx, w = storage.LimitReadAhead(ctx, func() bool { return glance.n.Load() < glanceBytes }), glance
	}
	m, err := newSegmentMap("", newRenderer(c, layout, sizeIndex{}))
	if err != nil {
		return err
	}
	if len(m.header) > 0 {
		if _, err := w.Write(m.header); err != nil {
			return err
		}
	}
	ahead := c.memory.Workers(runtime.GOMAXPROCS(0), 2*segmentBytesAhead+16*parquetio.SchemaMemory(c.columns))
	pipeline := parallel.Pipeline{Ahead: ahead, Bytes: segmentBytesAhead, SlowStart: !c.filtered, Budgeted: true}
	turns := &turnWriter{w: w}
	return turns.inTurns(ctx, c.memory, func(ctx context.Context, first int) error {
		return pipeline.Run(ctx, func(ctx context.Context, start parallel.Start) error {
			for i := first; ; i++ {
				s, _, err := m.segment(ctx, i)
				if s == nil {
					return err
				}
				err = start(func(out *parallel.Output) error {
					if err := out.Send(0, func() error { turns.begin(i); return nil }); err != nil {
						return err
					}
					return out.Stream(turns, func(w io.Writer) error { return s.render(ctx, w) })
				})
				if err != nil {
					return err
				}
			}
		})
	})
}

// glanceWriter counts bytes for other goroutines to see.
type glanceWriter struct {
	w io.Writer
	n atomic.Int64
}

func (g *glanceWriter) Write(p []byte) (int, error) {
	n, err := g.w.Write(p)
	g.n.Add(int64(n))
	return n, err
}
