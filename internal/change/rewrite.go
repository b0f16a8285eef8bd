package change

import (
	"context"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/scan"
)

const (
	// mergedBytes is the most that one group writes for several changed files.
	// Small files are merged, and large ones are rewritten side by side.
	mergedBytes = 16 << 20
	// largeFileBytes is the size from which a file keeps its reader busy, so that few are read ahead.
	largeFileBytes = 4 << 20
	// waitingBytes bounds the output of one file that waits to be written.
	waitingBytes = 256 << 10
)

// editor gives the rows that take the place of old, which are at the given
// positions of one file. Both have the work's fields.
type editor func(old *batch.Batch, positions []int64) (*batch.Batch, error)

// rewriter writes what becomes of the rows of old files.
type rewriter struct {
	*work
	newEditor func(*matchedFile) (editor, error) // nil if matching rows just go
	outputs   sync.Pool
}

// replace stages the removal of the matched files' rows, or their replacement if newEditor is set.
func (w *work) replace(ctx context.Context, matched []*matchedFile, newEditor func(*matchedFile) (editor, error)) error {
	matched = slices.DeleteFunc(matched, func(h *matchedFile) bool {
		if h.count == 0 {
			w.searched[idOf(h.add)] = true
		}
		return h.count == 0
	})
	if err := w.chooseVectors(ctx, matched); err != nil {
		return err
	}
	r := &rewriter{work: w, newEditor: newEditor}
	limit := min(mergedBytes, definition.TargetSize(w.snap.Metadata().Configuration))
	return w.stage(ctx, w.group(matched, limit, r.bytesWritten), func(ctx context.Context, p *fileGroup) error {
		return w.fill(ctx, p, true, func() error { return r.stream(ctx, p, p.write) })
	})
}

// chooseVectors gives a new vector to each file that keeps some rows, if the table allows it.
// A file that is exposed to Spark's VACUUM is better rewritten.
func (w *work) chooseVectors(ctx context.Context, matched []*matchedFile) error {
	group, ctx := parallel.WithContext(ctx)
	group.SetLimit(w.readers())
	for _, h := range matched {
		if w.vectors && h.count < h.live() && !w.table.Exposed(h.add.Path) {
			group.Go(func() error {
				deleted, err := scan.Deleted(ctx, w.table, w.snap, h.add.DeletionVector)
				if err == nil {
					h.vector = h.rows.Clone()
					h.vector.Or(deleted)
				}
				return err
			})
		}
	}
	return group.Wait()
}

// rowsRead returns how many of a file's rows are needed for the new files.
func (r *rewriter) rowsRead(h *matchedFile) int64 {
	if r.newEditor != nil || r.feed {
		return h.copied() + h.count
	}
	return h.copied()
}

func (r *rewriter) bytesWritten(h *matchedFile) int64 {
	return int64(float64(h.add.Size) * float64(r.rowsRead(h)) / float64(max(h.stored, 1)))
}

// stream passes the output of a group's files to consume, in order, while
// later rows and files are read.
func (r *rewriter) stream(ctx context.Context, p *fileGroup, consume func(*output) error) error {
	ahead := r.readers()
	if p.bytes()/int64(len(p.matched)) >= largeFileBytes {
		ahead = 1
	}
	return parallel.Pipeline{Ahead: ahead, Bytes: waitingBytes}.ForEach(ctx, len(p.matched), func(ctx context.Context, i int, out *parallel.Output) error {
		return nameFile(r.produce(ctx, p.matched[i], func(o *output) error {
			return out.Send(o.rows.MemorySize()+o.changes.MemorySize(), func() error {
				defer r.outputs.Put(o)
				return consume(o)
			})
		}), p.matched[i].add)
	})
}

// produce reads one file, or just the parts with matches if no row is copied.
func (r *rewriter) produce(ctx context.Context, h *matchedFile, emit func(*output) error) error {
	advance := r.progress.part(h.add.Size)
	defer advance(1, 1)
	if h.count > 0 && r.rowsRead(h) == 0 {
		return nil
	}
	s := splicer{matchedFile: h, feed: r.feed}
	var err error
	if r.newEditor != nil {
		if s.edit, err = r.newEditor(h); err != nil {
			return err
		}
	}
	file, err := scan.OpenFile(ctx, r.table, r.snap, h.add, scan.Options{Columns: r.shape.Schema, RowIDs: r.tracking != nil})
	if err != nil {
		return err
	}
	defer file.Close()
	read := func(reader *scan.Reader) error {
		return reader.Each(ctx, func(b *batch.Batch) error {
			o, positions := r.emptyOutput(), reader.RowIndexes()
			if err := s.splice(o, b, positions); err != nil {
				return err
			}
			advance(positions[0], file.NumRows())
			return emit(o)
		})
	}
	if h.vector == nil {
		return read(file.ReadAll())
	}
	for part := 0; part < file.Parts() && err == nil; part++ {
		if h.matchesAny(file.PartRows(part)) {
			err = read(file.Read(part))
		}
	}
	return err
}

func (r *rewriter) emptyOutput() *output {
	o, ok := r.outputs.Get().(*output)
	if !ok {
		return r.newOutput()
	}
	o.rows.Reset()
	o.changes.Reset()
	return o
}

// splicer takes the matching rows out of a file's batches.
type splicer struct {
	*matchedFile
	feed bool
	edit editor

	picked    []int32
	old       *batch.Batch // the picked rows
	positions []int64      // and their positions
}

// splice fills o with what becomes of b. Edited rows keep their places.
func (s *splicer) splice(o *output, b *batch.Batch, positions []int64) (err error) {
	s.picked = s.pick(s.picked[:0], positions)
	var edited *batch.Batch
	if len(s.picked) > 0 && (s.feed || s.edit != nil) {
		if edited, err = s.change(o, b, positions); err != nil {
			return err
		}
	}
	if s.vector != nil {
		if edited != nil {
			o.rows.AppendRange(edited, 0, edited.Len)
		}
		return nil
	}
	next := 0 // the first row of b that is not dealt with
	for from, to := 0, 0; from < len(s.picked); from = to {
		for to++; to < len(s.picked) && s.picked[to] == s.picked[to-1]+1; {
			to++
		}
		o.rows.AppendRange(b, next, int(s.picked[from]))
		if next = int(s.picked[to-1]) + 1; edited != nil {
			o.rows.AppendRange(edited, from, to)
		}
	}
	o.rows.AppendRange(b, next, b.Len)
	return nil
}

// change edits the picked rows, if there is an editor, and records them in the feed.
func (s *splicer) change(o *output, b *batch.Batch, positions []int64) (edited *batch.Batch, err error) {
	if s.old == nil {
		s.old = batch.New(b.Schema)
	}
	s.old.Reset()
	s.old.AppendRows(b, s.picked)
	s.positions = s.positions[:0]
	for _, row := range s.picked {
		s.positions = append(s.positions, positions[row])
	}
	if s.edit != nil {
		if edited, err = s.edit(s.old, s.positions); err != nil {
			return nil, err
		}
	}
	switch {
	case !s.feed:
	case edited != nil:
		for row := range s.old.Len {
			o.record(changePreimage, s.old, row, row+1)
			o.record(changePostimage, edited, row, row+1)
		}
	case s.replaced == nil:
		o.record(changeDelete, s.old, 0, s.old.Len)
	default:
		for row, position := range s.positions {
			change := changeDelete
			if s.replaced.Contains(uint64(position)) {
				change = changePreimage
			}
			o.record(change, s.old, row, row+1)
		}
	}
	return edited, nil
}
