package parquetio

import (
	"sort"
	"sync"
)

// minMarkRows keeps the index of a chunk of tiny pages small.
const minMarkRows = 128

// chunkIndex remembers where the pages of a column chunk start, as far as any
// reader has needed to know. The readers of a row group's parts share it, so
// each page is examined once however many of them pass over it.
type chunkIndex struct {
	mu           sync.Mutex
	dictionaryAt int64
	marks        []pageMark // pages that begin with a new row
	next         pageMark   // the first page not yet examined; zero at the start
}

// pageMark is the offset of a page, and the rows of the chunk that begin before it.
type pageMark struct{ offset, row int64 }

type chunkKey struct{ group, column int }

func (f *File) chunkIndex(group, column int) *chunkIndex {
	index, _ := f.indexes.LoadOrStore(chunkKey{group, column}, new(chunkIndex))
	return index.(*chunkIndex)
}

// seek moves a reader at the start of its chunk to a page that begins at or
// shortly before the given row, and returns that page's first row.
func (l *leafReader) seek(index *chunkIndex, row int64) (int64, error) {
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.next.offset != 0 {
		l.pages.after, l.dictionaryAt = index.next.offset, index.dictionaryAt
	}
	for index.next.row <= row {
		if err := l.nextDataPage(); err != nil {
			return 0, endOfChunk(err)
		}
		rows, beginsRow, err := l.countRows()
		if err != nil {
			return 0, err
		}
		if last := len(index.marks) - 1; beginsRow && (last < 0 || index.next.row-index.marks[last].row >= minMarkRows) {
			index.marks = append(index.marks, pageMark{l.pages.start, index.next.row})
		} else if last < 0 {
			return 0, errLevels
		}
		index.next, index.dictionaryAt = pageMark{l.pages.after, index.next.row + rows}, l.dictionaryAt
	}
	mark := index.marks[sort.Search(len(index.marks), func(i int) bool { return index.marks[i].row > row })-1]
	l.pages.after = mark.offset
	return mark.row, nil
}

// countRows returns the rows that begin in the current page, and whether its
// first level begins one. Only a repeated column needs the page's body for that.
func (l *leafReader) countRows() (rows int64, beginsRow bool, err error) {
	if l.node.rep == 0 {
		return int64(l.pages.count()), true, nil
	}
	p, err := l.pages.load()
	if err != nil {
		return 0, false, err
	}
	l.reps.reset(p.rep, levelWidth(l.node.rep))
	for done := 0; done < p.count; done += len(l.scratch) {
		l.scratch = l.scratch[:0]
		if err := l.reps.read(extendBy(&l.scratch, min(p.count-done, levelStep))); err != nil {
			return 0, false, err
		}
		beginsRow = beginsRow || done == 0 && l.scratch[0] == 0
		rows += int64(countLevel(l.scratch, 0))
	}
	return rows, beginsRow, nil
}
