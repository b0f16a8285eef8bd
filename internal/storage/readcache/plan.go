package readcache

// Sizes in blocks.
const (
	mebibyte = 1 << 20 / blockBytes
	// smallObject is fetched whole at its first read.
	smallObject = 1 * mebibyte
	// requestBlocks is the most that one request asks for.
	requestBlocks = 4 * mebibyte
	// startWindow is read ahead of a reader that begins at the first byte, as cp does.
	startWindow = 16 * mebibyte
	// scatteredWindow is the most that is read ahead of reads that only miss often.
	scatteredWindow = 4 * mebibyte
	maxWindow       = 64 * mebibyte
	// windowGrowth is how many blocks are read ahead for each that was read in a row.
	windowGrowth = 4
)

// A pattern is how an object has been read. It knows no streams: what was read
// just before a block tells whether one leads there, so that readers of several
// columns at once each get their read-ahead.
type pattern struct {
	read      []bool
	fromStart bool
	scattered int // doubles with each read that has to ask for a block
}

// window records a read, and returns how many blocks to read ahead of it.
func (p *pattern) window(first, end int, atStart bool) int {
	p.fromStart = p.fromStart || atStart
	for block := first; block < end; block++ {
		p.read[block] = true
	}
	start := first
	for start > 0 && p.read[start-1] && first-start < maxWindow/windowGrowth {
		start--
	}
	window := windowGrowth * (first - start)
	if start == 0 && p.fromStart {
		window += startWindow
	}
	return min(window, maxWindow)
}

// plan starts the requests for a read of some blocks. The caller holds o.mu.
func (o *object) plan(first, end int, atStart, readAhead bool) {
	window := o.pattern.window(first, end, atStart)
	if len(o.present) <= smallObject {
		first, end = 0, len(o.present)
	}
	for block := first; block < end; block++ {
		if o.wanted(block) {
			window = max(window, o.pattern.scattered)
			o.pattern.scattered = min(max(2*o.pattern.scattered, mebibyte), scatteredWindow)
			break
		}
	}
	if !readAhead {
		window = 0
	}
	o.request(first, end, window)
}

// request fetches what is wanted from first to end, and as much of the window
// beyond as the limit on read-ahead allows.
func (o *object) request(first, end, window int) {
	limit := min(end+window, len(o.present))
	for block := first; block < limit && !o.broken && o.ctx.Err() == nil; {
		stop := block
		for stop < limit && stop-block < requestBlocks && o.wanted(stop) {
			stop++
		}
		switch {
		case stop == block:
			stop++
		case block < end:
			o.start(block, stop, func() {})
		case stop-block < min(requestBlocks, window/2) && stop < len(o.present) && o.wanted(stop):
			return // the edge of the window waits until it is worth a request
		default:
			select {
			case o.cache.ahead <- struct{}{}:
				o.start(block, stop, func() { <-o.cache.ahead })
			default:
				return
			}
		}
		block = stop
	}
}

func (o *object) wanted(block int) bool { return o.present[block] == 0 && o.inFlight[block] == nil }
