package input

import (
	"context"
	"runtime"
	"sync"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/parallel"
)

const (
	// blockBytes is how much of a file one worker takes at once.
	blockBytes = 512 << 10
	// hugeBlockBytes is a size that only a very long record gives a block.
	hugeBlockBytes = 8 * blockBytes
	// maxWorkers bounds the memory of one read on a large machine.
	maxWorkers = 16
)

// worker handles one block at a time, and is then used again.
type worker interface {
	// reset prepares for a block.
	reset()
	// take is given the block's records, beside other workers.
	take(*codec.Grid)
	// deliver hands over the result. Blocks are delivered in order, on one goroutine.
	deliver() error
}

// slot is a worker with its block.
type slot struct {
	worker
	block *codec.Block
	err   error
	done  chan struct{}
}

var blockPool = sync.Pool{New: func() any { return new(codec.Block) }}

func newBlock() *codec.Block { return blockPool.Get().(*codec.Block) }

func freeBlock(b *codec.Block) {
	if cap(b.Data) <= 2*blockBytes {
		blockPool.Put(b)
	}
}

// process runs every block of a stream through workers. A file of one block starts no goroutine.
func process(ctx context.Context, stream codec.Stream, blockSize int, newWorker func() worker) error {
	first := &slot{worker: newWorker(), block: newBlock()}
	slots := []*slot{first}
	defer func() {
		for _, s := range slots {
			freeBlock(s.block)
		}
	}()
	if first.fill(stream, blockSize); first.err != nil || first.block.Last {
		first.parse(stream)
		return first.finish(ctx)
	}

	count := min(runtime.GOMAXPROCS(0), maxWorkers) + 2
	free, ordered, stop := make(chan *slot, count), make(chan *slot, count), make(chan struct{})
	for len(slots) < count {
		s := &slot{worker: newWorker(), block: newBlock()}
		slots = append(slots, s)
		free <- s
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer close(stop)
	// The goroutine that read a block parses it, while it is still in that processor's
	// cache, and leaves the reading of the next to another.
	var handle func(*slot)
	handle = func(s *slot) {
		s.done = make(chan struct{})
		defer close(s.done)
		last, huge := s.err != nil || s.block.Last, len(s.block.Data) > hugeBlockBytes
		if ordered <- s; last {
			close(ordered)
		} else {
			running.Go(func() {
				if next := takeSlot(free, stop, s, huge); next != nil {
					next.fill(stream, blockSize)
					handle(next)
				}
			})
		}
		s.parse(stream)
	}
	running.Go(func() { handle(first) })
	for s := range ordered {
		<-s.done
		if err := s.finish(ctx); err != nil {
			return err
		}
		free <- s
	}
	return nil
}

// takeSlot waits for a free slot, or returns nil once stopped. After a huge block it waits
// for that same slot, so that a run of huge records grows the buffers of only one.
func takeSlot(free chan *slot, stop <-chan struct{}, previous *slot, huge bool) *slot {
	for {
		select {
		case s := <-free:
			if !huge || s == previous {
				return s
			}
			defer func() { free <- s }()
		case <-stop:
			return nil
		}
	}
}

func (s *slot) fill(stream codec.Stream, size int) {
	defer parallel.Contain(&s.err)
	s.err = stream.Next(s.block, size)
}

func (s *slot) parse(stream codec.Stream) {
	defer parallel.Contain(&s.err)
	if s.err == nil {
		s.reset()
		s.err = stream.Split(s.block, s.take)
	}
}

func (s *slot) finish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.err != nil {
		return s.err
	}
	return s.deliver()
}
