package parquetio

import (
	"errors"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
)

const (
	// levelStep is the most levels that are decoded at once.
	levelStep = 4096
	// levelBytes is about what one level of a repeated column costs in a batch.
	levelBytes = 24
	// maxPooledLeafBytes keeps the readers of unusually large values out of the pool.
	maxPooledLeafBytes = 8 << 20
)

var (
	errShortChunk = damaged("a column has fewer rows than its row group")
	errLongChunk  = damaged("a column has more rows than its row group")
	errLevels     = damaged("a page's levels do not fit the schema")
)

// leafReader decodes one column of a row group into levels and dense values.
type leafReader struct {
	node       *node
	discarding bool // its values are dropped, so need not be looked up
	levelsOnly bool // read only for the shape of the groups above it
	rows       *budget

	pages      pageReader
	transcoder transcoder
	dictionary dictionary
	// dictionaryAt is the offset of the dictionary page, or 0. It is decoded at
	// first use, as a reader that skips rows may land after the last use.
	dictionaryAt int64

	// The current page.
	left       int // levels that have not reached the batch
	reps, defs hybrid
	ahead      []int32 // repetition levels that were decoded to find the ends of rows
	encoding   format.Encoding
	plain      plainDecoder
	indexes    hybrid

	// The current batch.
	count    int     // levels
	rep, def []int32 // def is empty for as long as every value is defined
	values   denseValues

	aheadSpace, scratch []int32
}

// leafPools has a pool for each layout. In a shared one, every reader would come to
// hold the largest dictionary of every layout.
var leafPools [batch.LayoutStruct + 1]sync.Pool

func newLeafReader(n *node, pages, rows *budget) *leafReader {
	l, ok := leafPools[n.decodedForm()].Get().(*leafReader)
	if !ok {
		l = new(leafReader)
	}
	l.node, l.levelsOnly, l.rows = n, false, rows
	l.pages.budget, l.transcoder.budget = pages, pages
	return l
}

func (l *leafReader) close() {
	pool := &leafPools[l.node.decodedForm()]
	l.dictionary.drop(l.pages.budget)
	l.pages.close()
	l.transcoder.close()
	l.rows, l.pages.budget, l.transcoder.budget = nil, nil, nil // or the pool would keep the Reader, and all its other leaves
	l.node, l.reps, l.defs, l.indexes, l.plain = nil, hybrid{}, hybrid{}, hybrid{}, plainDecoder{}
	if l.values.capacity()+l.dictionary.entries.capacity()+16*cap(l.dictionary.short)+4*(cap(l.rep)+cap(l.def)) <= maxPooledLeafBytes {
		pool.Put(l)
	}
}

func (l *leafReader) startGroup(f *File, group int) {
	l.pages.reset(f, group, l.node.column)
	l.dictionary.drop(l.pages.budget)
	l.dictionaryAt, l.left, l.ahead = 0, 0, nil
}

func (l *leafReader) startBatch() {
	l.count, l.rep, l.def = 0, l.rep[:0], l.def[:0]
	l.values.reset(l.node.decodedForm())
}

// nextDataPage moves to the header of the next page that has levels.
func (l *leafReader) nextDataPage() error {
	for {
		header, err := l.pages.next()
		switch {
		case err != nil:
			return err
		case header.Type == format.DictionaryPage && l.dictionaryAt != 0:
			return damaged("a column chunk has two dictionaries")
		case header.Type == format.DictionaryPage:
			l.dictionaryAt = l.pages.start
		case l.pages.count() > 0:
			return nil
		}
	}
}

// fill makes sure that the current page has levels left. At the end of the chunk it returns io.EOF.
func (l *leafReader) fill() error {
	if l.left > 0 {
		return nil
	}
	if err := l.nextDataPage(); err != nil {
		return err
	}
	return l.loadPage()
}

func usesDictionary(e format.Encoding) bool {
	return e == format.RLEDictionary || e == v1Dictionary
}

func (l *leafReader) loadPage() error {
	h := &l.pages.header
	indexed := usesDictionary(h.DataPageHeader.V.Encoding) || usesDictionary(h.DataPageHeaderV2.V.Encoding)
	if indexed && !l.levelsOnly && !l.dictionary.loaded && l.dictionaryAt != 0 {
		if err := l.loadDictionary(); err != nil {
			return err
		}
	}
	p, err := l.pages.load()
	if err != nil {
		return err
	}
	l.pages.shed()
	l.left, l.ahead = p.count, nil
	l.reps.reset(p.rep, levelWidth(l.node.rep))
	l.defs.reset(p.def, levelWidth(l.node.def))
	if l.levelsOnly {
		return nil
	}
	return l.startValues(p)
}

// loadDictionary goes back to the dictionary page, then returns to the current one.
func (l *leafReader) loadDictionary() error {
	current := l.pages.start
	l.pages.after = l.dictionaryAt
	if _, err := l.pages.next(); err != nil {
		return err
	}
	p, err := l.pages.load()
	if err != nil {
		return err
	}
	if err := l.dictionary.load(l.node, p, l.pages.budget); err != nil {
		return err
	}
	l.pages.after = current
	_, err = l.pages.next()
	return err
}

func (l *leafReader) startValues(p page) (err error) {
	switch {
	case len(p.values) > 0 && usesDictionary(p.encoding):
		if p.values[0] > 32 {
			return damaged("a page's indexes have %d bits", p.values[0])
		}
		l.encoding = format.RLEDictionary
		l.indexes.reset(p.values[1:], int(p.values[0]))
	case len(p.values) > 0 && p.encoding == format.RLE && l.node.physical() == format.Boolean:
		l.encoding = format.RLE
		p.values, _, err = cutPrefixed(p.values)
		l.indexes.reset(p.values, 1)
	default:
		l.encoding = format.Plain
		p.values, err = l.transcoder.toPlain(l.node, p)
		l.plain = plainDecoder{data: p.values}
	}
	return err
}

func endOfChunk(err error) error {
	if errors.Is(err, io.EOF) {
		return errShortChunk
	}
	return err
}

// variable reports whether the column's rows can be of any size.
func (l *leafReader) variable() bool {
	return l.node.rep > 0 || !l.levelsOnly && l.node.decodedForm() == batch.LayoutBytes
}

// rowsWithin returns how many of the next n rows, and at least one, can be read
// without adding much more than size bytes to the batch.
func (l *leafReader) rowsWithin(n, size int) (int, error) {
	if err := l.fill(); err != nil {
		return 0, endOfChunk(err)
	}
	levels := l.left
	switch {
	case l.levelsOnly:
	case l.encoding == format.RLEDictionary:
		levels = min(levels, size/max(l.dictionary.longest, 1))
	case len(l.plain.data) > size:
		levels = levels * size / len(l.plain.data)
	}
	if l.node.rep > 0 {
		if err := l.lookAhead(); err != nil {
			return 0, err
		}
		levels = countLevel(l.ahead[:min(levels, len(l.ahead), size/levelBytes)], 0)
	}
	return max(1, min(n, levels)), nil
}

func (l *leafReader) lookAhead() error {
	if len(l.ahead) > 0 {
		return nil
	}
	l.aheadSpace = l.aheadSpace[:0]
	l.ahead = extendBy(&l.aheadSpace, min(l.left, levelStep))
	return l.reps.read(l.ahead)
}

// read adds n rows to the batch.
func (l *leafReader) read(n int) error {
	if l.node.rep > 0 {
		return l.readRepeated(n)
	}
	for n > 0 {
		if err := l.fill(); err != nil {
			return endOfChunk(err)
		}
		step := min(n, l.left, levelStep)
		if err := l.readLevels(step); err != nil {
			return err
		}
		n -= step
	}
	return nil
}

// readRepeated reads until the level that would start one row too many.
func (l *leafReader) readRepeated(rows int) error {
	for {
		if err := l.fill(); errors.Is(err, io.EOF) && rows == 0 {
			return nil
		} else if err != nil {
			return endOfChunk(err)
		}
		if err := l.lookAhead(); err != nil {
			return err
		}
		if l.count == 0 && l.ahead[0] != 0 {
			return errLevels
		}
		n := 0
		for ; n < len(l.ahead) && (rows > 0 || l.ahead[n] != 0); n++ {
			if rep := l.ahead[n]; rep == 0 {
				rows--
			} else if rep > l.node.rep {
				return errLevels
			}
		}
		if err := l.rows.charge(n * levelBytes); err != nil {
			return err
		}
		l.rep, l.ahead = append(l.rep, l.ahead[:n]...), l.ahead[n:]
		if err := l.readLevels(n); err != nil || len(l.ahead) > 0 {
			return err
		}
	}
}

// readLevels adds n definition levels of the current page, and their values.
func (l *leafReader) readLevels(n int) error {
	defined, err := l.readDefinitions(n)
	if err != nil {
		return err
	}
	l.left, l.count = l.left-n, l.count+n
	switch {
	case l.levelsOnly || defined == 0:
		return nil
	case l.encoding == format.Plain:
		return l.plain.decode(&l.values, l.node, defined, l.rows)
	}
	l.scratch = l.scratch[:0]
	if err := l.indexes.read(extendBy(&l.scratch, defined)); err != nil {
		return err
	}
	switch {
	case l.discarding:
		return nil
	case l.encoding == format.RLE:
		l.values.Len += defined
		return lookUpEntries(extendBy(&l.values.Bools, defined), []bool{false, true}, l.scratch)
	case !l.dictionary.loaded:
		return errDictionaryIndex
	}
	return l.dictionary.lookUp(&l.values, l.scratch, l.rows)
}

// readDefinitions returns how many of the next n levels have a value.
func (l *leafReader) readDefinitions(n int) (defined int, err error) {
	highest := l.node.def
	if highest == 0 {
		return n, nil
	}
	if len(l.def) == 0 {
		if defined = l.defs.skipRepeats(highest, n); defined == n {
			return n, nil
		}
		fillWith(extendBy(&l.def, l.count+defined), highest)
	}
	levels := extendBy(&l.def, n-defined)
	if err := l.defs.read(levels); err != nil {
		return 0, err
	}
	var excess int32
	for _, level := range levels {
		excess |= highest - level
		defined += int(uint32(highest-level-1) >> 31)
	}
	if excess < 0 {
		return 0, errLevels
	}
	if defined == n && len(l.def) == n { // the writer packed levels that are all the same
		l.def = l.def[:0]
	}
	return defined, nil
}
