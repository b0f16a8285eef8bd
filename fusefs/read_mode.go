package fusefs

import (
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	// passthroughSize is the least size for which passthrough saves more than it costs.
	passthroughSize = 1 << 20
	// streamSize is the least size of a file on disk that is not cached a second
	// time. Filling the page cache takes longer than the reads themselves.
	streamSize = 256 << 20
	// fetchedWhole is the size up to which any read of a remote file fetches all of it.
	fetchedWhole = 1 << 20

	// manyStats and manySmallReads are the counts that show a reader's habit.
	manyStats      = 8
	manySmallReads = 1024
	smallRead      = 64 << 10
)

var (
	// cachedMode reads through the page cache, which stays valid for ever.
	cachedMode = openMode{flags: fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH}
	// directMode reads past it. A cached read would first ask for the size.
	directMode = openMode{flags: fuse.FOPEN_DIRECT_IO | fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH}
)

// readHabits is what a file's readers have shown of themselves. Two habits make
// a request of each read that bypasses the page cache, so later opens use it.
type readHabits struct {
	// After each passthrough read the kernel distrusts the access time, so a
	// reader that calls fstat between reads, as DuckDB does, sends a request
	// every time. contentFile.mu guards these two.
	stats      int // since the file was last closed by all
	statsOften bool

	smallReads atomic.Int64
}

func (h *readHabits) noteStat() {
	h.stats++
	h.statsOften = h.statsOften || h.stats >= manyStats
}

func (h *readHabits) noteRead(size int) {
	if size < smallRead {
		h.smallReads.Add(1)
	}
}

func (h *readHabits) suitPassthrough(size int64) bool {
	return size >= streamSize || size >= passthroughSize && !h.statsOften
}

func (h *readHabits) suitStreaming(size int64) bool {
	return size >= streamSize && h.smallReads.Load() < manySmallReads
}

// suitFetching reports whether a file that has yet to be fetched should bypass the page
// cache, whose read-ahead would fetch the columns beside those that a query reads.
func (h *readHabits) suitFetching(size int64) bool {
	return size > fetchedWhole && h.smallReads.Load() < manySmallReads
}

// mapDirectCapability came with Linux 6.6. A test clears it to stand for an older kernel.
var mapDirectCapability uint64 = fuse.CAP_DIRECT_IO_ALLOW_MMAP

// mapsDirectFiles reports whether the kernel can mmap a file that is open in directMode.
func (fs *filesystem) mapsDirectFiles() bool {
	return fs.server.KernelSettings().Flags64()&mapDirectCapability != 0
}
