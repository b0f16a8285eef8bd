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

// A pattern is how an object has been read, where its columns play no part. It
// knows no streams: what was read just before a block tells whether one leads
// there, so that several readers at once each get their read-ahead.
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

// blocksOf returns the blocks that hold some bytes.
func blocksOf(s span) (first, end int) {
	return int(s.start / blockBytes), int((s.end-1)/blockBytes) + 1
}

// plan starts the requests for a read. The caller holds o.mu.
func (o *object) plan(read span, copying, readAhead bool) {
	first, end := blocksOf(read)
	if c := o.columns.Load(); c != nil && !copying {
		o.planColumns(c, read, readAhead)
		return
	}
	window := o.pattern.window(first, end, copying)
	if len(o.present) <= smallObject {
		first, end = 0, len(o.present)
	}
	if o.wantsAny(first, end) {
		window = max(window, o.pattern.scattered)
		o.pattern.scattered = min(max(2*o.pattern.scattered, mebibyte), scatteredWindow)
	}
	if !readAhead {
		window = 0
	}
	o.request(first, end, end+window, window/2)
}

func (o *object) planColumns(c *columns, read span, readAhead bool) {
	first, end := blocksOf(read)
	chunk := c.note(read)
	if chunk < 0 || !readAhead {
		o.request(first, end, end, 0)
		return
	}
	reach, exact := c.reach(chunk, read.end)
	_, limit := blocksOf(span{read.start, max(reach, read.end)})
	least := (limit - end) / 2
	if exact {
		least = 0
	}
	o.request(first, end, limit, least)
	c.expect(chunk, func(s span) bool {
		first, end := blocksOf(s)
		return o.request(first, first, end, 0)
	})
}

// request fetches what is wanted from first to end, and on to limit as far as the bound on
// read-ahead allows, which it reports. Fewer than least blocks at the limit wait for more.
func (o *object) request(first, end, limit, least int) (all bool) {
	limit = min(limit, len(o.present))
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
		case stop-block < min(requestBlocks, least) && stop < len(o.present) && o.wanted(stop):
			return true
		default:
			select {
			case o.cache.ahead <- struct{}{}:
				o.start(block, stop, func() { <-o.cache.ahead })
			default:
				return false
			}
		}
		block = stop
	}
	return true
}

func (o *object) wanted(block int) bool { return o.present[block] == 0 && o.inFlight[block] == nil }

func (o *object) wantsAny(first, end int) bool {
	for block := first; block < end; block++ {
		if o.wanted(block) {
			return true
		}
	}
	return false
}
