package rowview

import (
	"context"
	"io"
	"runtime"
	"sync"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/parallel"
)

// queuedBlocks is how far the render of one segment may run ahead of the output.
const queuedBlocks = 96

// stream writes content without the cache. It renders the segments of a text format on all cores.
func stream(ctx context.Context, w io.Writer, c *content, f format) error {
	r := newRenderer(c, f, nil)
	if !f.isText() {
		return r.renderInTurn(ctx, w)
	}
	l, err := newLayout("", r)
	if err != nil {
		return err
	}
	if _, err := w.Write(l.start); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var renders sync.WaitGroup
	defer renders.Wait()
	defer cancel()
	var queue []*blockPipe
	for i := 0; ; i++ {
		for len(queue) <= runtime.GOMAXPROCS(0) {
			pipe, next := &blockPipe{ctx: ctx, blocks: make(chan []byte, queuedBlocks)}, i+len(queue)
			queue = append(queue, pipe)
			renders.Go(func() { pipe.fill(l, next) })
		}
		if err := queue[0].drain(w); err != nil || queue[0].pastEnd {
			return err
		}
		queue = queue[1:]
	}
}

// blockPipe carries the bytes of one segment to the goroutine that writes them.
type blockPipe struct {
	ctx    context.Context
	blocks chan []byte
	block  []byte // being filled
	// These are valid once blocks is closed.
	pastEnd bool
	err     error
}

func (p *blockPipe) fill(l *layout, i int) {
	defer close(p.blocks)
	defer parallel.Contain(&p.err)
	s, _, err := l.segment(p.ctx, i)
	if s == nil {
		p.pastEnd, p.err = true, err
	} else if p.err = s.render(p.ctx, p); p.err == nil && p.block != nil {
		p.err = p.send()
	}
}

func (p *blockPipe) Write(data []byte) (int, error) {
	if p.block == nil {
		p.block = codec.NewBlock()
	}
	if p.block = append(p.block, data...); len(p.block) < codec.BlockSize/8 {
		return len(data), nil
	}
	return len(data), p.send()
}

func (p *blockPipe) send() error {
	select {
	case p.blocks <- p.block:
		p.block = nil
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p *blockPipe) drain(w io.Writer) error {
	for block := range p.blocks {
		if _, err := w.Write(block); err != nil {
			return err
		}
		codec.FreeBlock(block)
	}
	return p.err
}
