package rowview

import (
	"context"
	"io"
	"runtime"

	"github.com/deltafs/deltafs/internal/parallel"
)

// segmentBytesAhead is how far the render of one segment may run ahead of the output.
const segmentBytesAhead = 12 << 20

// stream writes content without the cache. It renders the segments of a text format on all cores.
func stream(ctx context.Context, w io.Writer, c *content, layout Layout) error {
	r := newRenderer(c, layout, sizeIndex{})
	if !layout.isText() {
		return r.renderSerially(ctx, w)
	}
	m, err := newSegmentMap("", r)
	if err != nil {
		return err
	}
	if _, err := w.Write(m.header); err != nil {
		return err
	}
	return parallel.Pipeline{Ahead: runtime.GOMAXPROCS(0), Bytes: segmentBytesAhead}.Run(ctx, func(ctx context.Context, start parallel.Start) error {
		for i := 0; ; i++ {
			s, _, err := m.segment(ctx, i)
			if s == nil {
				return err
			}
			err = start(func(out *parallel.Output) error {
				return out.Stream(w, func(w io.Writer) error { return s.render(ctx, w) })
			})
			if err != nil {
				return err
			}
		}
	})
}
