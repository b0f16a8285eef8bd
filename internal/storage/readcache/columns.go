package readcache

import (
	"cmp"
	"io"
	"slices"
	"sort"
)

// A Layout returns the start and end of each column chunk of a file, by row group
// and then column. It returns nil for a file that has no columns.
type Layout func(r io.ReaderAt, size int64) [][][2]int64

// Sizes in bytes.
const (
	// chunkWindow is how much of a chunk is fetched when its reader begins, or is expected to.
	chunkWindow = 4 << 20
	// maxWindowBytes bounds what one read has fetched ahead.
	maxWindowBytes = maxWindow * blockBytes
	// maxGroupsAhead bounds the row groups that are fetched ahead.
	maxGroupsAhead = 16
)

// columns is how a columnar object has been read. A query reads some columns of
// each row group in turn, so what follows a read is not the next bytes but the
// rest of its chunk, and then the same columns of the next row groups.
type columns struct {
	chunks []chunk // by offset
	groups []rowGroup
	bytes  []int64 // of each column
	wanted []bool  // the columns of which a chunk was begun

	totalBytes, wantedBytes int64
}

type span struct{ start, end int64 }

type chunk struct {
	span
	group, column int
	read          int64
	begun         bool
}

type rowGroup struct {
	chunks [][2]int64
	begun  bool
	// fetchedFor is what wantedBytes was when the group's wanted chunks were last fetched.
	fetchedFor   int64
	fetchedBytes int64
}

func newColumns(groups [][][2]int64) *columns {
	if len(groups) == 0 {
		return nil
	}
	c := &columns{bytes: make([]int64, len(groups[0])), wanted: make([]bool, len(groups[0]))}
	for group, chunks := range groups {
		c.groups = append(c.groups, rowGroup{chunks: chunks})
		for column, at := range chunks {
			if size := at[1] - at[0]; size > 0 {
				c.chunks = append(c.chunks, chunk{span: span{at[0], at[1]}, group: group, column: column})
				c.bytes[column] += size
				c.totalBytes += size
			}
		}
	}
	slices.SortFunc(c.chunks, func(a, b chunk) int { return cmp.Compare(a.start, b.start) })
	return c
}

// note records a read, and returns the index of the last chunk that it touches, or -1.
// A chunk is begun by a read of its very first byte, or of half of it. The kernel's
// own read-ahead, which spills into the next chunk, seldom does either.
func (c *columns) note(read span) (last int) {
	last = -1
	i := sort.Search(len(c.chunks), func(i int) bool { return c.chunks[i].end > read.start })
	for ; i < len(c.chunks) && c.chunks[i].start < read.end; i++ {
		k := &c.chunks[i]
		k.read += min(k.end, read.end) - max(k.start, read.start)
		if read.start == k.start || 2*k.read > k.end-k.start {
			k.begun, c.groups[k.group].begun = true, true
			if !c.wanted[k.column] {
				c.wanted[k.column] = true
				c.wantedBytes += c.bytes[k.column]
			}
		}
		last = i
	}
	return last
}

// reach returns where the read-ahead ends for a read that stops at off, in chunk i.
// It passes the chunk's end by half of the chunks that were begun just before it.
func (c *columns) reach(i int, off int64) (end int64, exact bool) {
	k := &c.chunks[i]
	window := k.read
	if k.begun {
		window = chunkWindow + windowGrowth*k.read
	}
	if end = off + min(window, maxWindowBytes); end < k.end {
		return end, false
	}
	first := i
	for k.begun && first > 0 && c.chunks[first-1].begun && k.start-c.chunks[first].start < maxWindowBytes {
		first--
	}
	return k.end + min(k.start-c.chunks[first].start, maxWindowBytes)/2, first == i
}

// expect has fetch start on the wanted columns in the row group of chunk i, and in half
// as many groups after it as were begun just before it. Fetch reports whether it could.
func (c *columns) expect(i int, fetch func(span) bool) {
	group, run := c.chunks[i].group, 0
	for run < group && run < 2*maxGroupsAhead && c.groups[group-run-1].begun {
		run++
	}
	var ahead int64
	for end := min(group+1+(run+1)/2, len(c.groups)); group < end && ahead < maxWindowBytes; group++ {
		g := &c.groups[group]
		if g.fetchedFor != c.wantedBytes {
			g.fetchedBytes = 0
			for _, s := range c.wantedIn(g) {
				if g.fetchedBytes < maxWindowBytes && !fetch(span{s.start, min(s.end, s.start+maxWindowBytes)}) {
					return
				}
				g.fetchedBytes += s.end - s.start
			}
			g.fetchedFor = c.wantedBytes
		}
		ahead += g.fetchedBytes
	}
}

// wantsMost reports whether the other columns would add no more than half to the wanted ones.
func (c *columns) wantsMost() bool { return 3*c.wantedBytes >= 2*c.totalBytes }

// wantedIn returns the starts of a row group's wanted chunks, joined where they touch.
func (c *columns) wantedIn(g *rowGroup) (spans []span) {
	for column, at := range g.chunks {
		if at[0] >= at[1] || !c.wanted[column] && !c.wantsMost() {
			continue
		}
		s := span{at[0], min(at[1], at[0]+chunkWindow)}
		if n := len(spans); n > 0 && s.start >= spans[n-1].end && s.start-spans[n-1].end < blockBytes {
			spans[n-1].end = s.end
		} else {
			spans = append(spans, s)
		}
	}
	return spans
}
