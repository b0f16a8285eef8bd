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
	busy  parallel.Semaphore // held from the reading of the block to its delivery
}

var blockPool = sync.Pool{New: func() any { return new(codec.Block) }}

func newBlock() *codec.Block { return blockPool.Get().(*codec.Block) }

func freeBlock(b *codec.Block) {
	if cap(b.Data) <= 2*blockBytes {
		blockPool.Put(b)
	}
}

// maxSlots has one for each worker, one being read and one being delivered.
func maxSlots() int { return min(runtime.GOMAXPROCS(0), maxWorkers) + 2 }

// process runs every block of a stream through workers. A file of one block starts no goroutine.
func process(ctx context.Context, stream codec.Stream, blockSize int, newWorker func() worker) error {
	var slots []*slot
	addSlot := func() {
		slots = append(slots, &slot{worker: newWorker(), block: newBlock(), busy: make(parallel.Semaphore, 1)})
	}
	defer func() {
		for _, s := range slots {
			freeBlock(s.block)
		}
	}()
	addSlot()
	slots[0].fill(stream, blockSize)
	for !slots[0].isLast() && len(slots) < maxSlots() {
		addSlot()
	}
	hold := parallel.NewHold(ctx)
	defer hold.Release()
	if err := hold.Raise(int64((len(slots) - 1) * 2 * blockSize)); err != nil {
		return err
	}
	return parallel.Pipeline{Ahead: len(slots) - 1}.Run(ctx, func(ctx context.Context, start parallel.Start) error {
		filled := make(chan struct{}, 1)
		for n, i := 0, 0; ; n++ {
			s := slots[i]
			if err := s.busy.Acquire(ctx); err != nil {
				return err
			}
			var last, huge bool
			// The goroutine that read a block parses it, while it is still in that processor's cache.
			err := start(func(out *parallel.Output) error {
				if n > 0 {
					s.fill(stream, blockSize)
				}
				last, huge = s.isLast(), len(s.block.Data) > hugeBlockBytes
				filled <- struct{}{}
				return s.parse(stream, out)
			})
			if err != nil {
				return err
			}
			if <-filled; last {
				return nil
			}
			// A huge block's slot is used again, so that a run of huge records grows the buffers of only one.
			if !huge {
				i = (i + 1) % len(slots)
			}
		}
	})
}

func (s *slot) fill(stream codec.Stream, size int) {
	defer parallel.Contain(&s.err)
	s.err = stream.Next(s.block, size)
}

func (s *slot) isLast() bool { return s.err != nil || s.block.Last }

func (s *slot) parse(stream codec.Stream, out *parallel.Output) error {
	if s.err != nil {
		return s.err
	}
	s.reset()
	if err := stream.Split(s.block, s.take); err != nil {
		return err
	}
	out.SetCleanup(s.busy.Release)
	return out.Send(0, s.deliver)
}
