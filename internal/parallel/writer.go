package parallel

import (
	"io"
	"sync"
)

const blockSize = 128 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Stream sends the bytes that produce writes, as results that write them to dst.
func (o *Output) Stream(dst io.Writer, produce func(io.Writer) error) error {
	if o.results == nil {
		return produce(dst)
	}
	w := &blockWriter{out: o, dst: dst}
	if err := produce(w); err != nil || w.used == 0 {
		return err
	}
	return w.send()
}

type blockWriter struct {
	out   *Output
	dst   io.Writer
	block *[blockSize]byte
	used  int
}

func (w *blockWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if w.block == nil {
			w.block = blocks.Get().(*[blockSize]byte)
		}
		copied := copy(w.block[w.used:], p[n:])
		n += copied
		if w.used += copied; w.used >= blockSize/2 {
			err = w.send()
		}
	}
	return n, err
}

func (w *blockWriter) send() error {
	block, used := w.block, w.used
	w.block, w.used = nil, 0
	return w.out.Send(blockSize, func() error {
		defer blocks.Put(block)
		_, err := w.dst.Write(block[:used])
		return err
	})
}
