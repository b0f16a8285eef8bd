package scan

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// filesAhead is how many files are opened early, which hides a remote store's latency.
	filesAhead = 8
	// maxPartsAhead caps the parts that are decoded early on a machine with many cores.
	maxPartsAhead = 7
	// partBytes bounds the decoded batches of one part that wait to be yielded.
	partBytes = 24 << 20
)

// Rows calls yield with the matching rows in the order of the snapshot's files,
// while later parts are decoded on other cores. It stops at the first error, from
// yield or otherwise. A batch is never empty, and is valid until yield returns.
func Rows(ctx context.Context, t *table.Table, snap *txlog.Snapshot, q Query, yield func(*batch.Batch) error) error {
	selection, err := Select(snap.Schema(), q)
	if err != nil {
		return err
	}
	return Limit(q.Limit, yield, func(yield func(*batch.Batch) error) error {
		s := &scanner{table: t, snap: snap, selection: selection, limit: q.Limit, yield: yield}
		s.spare.New = func() any { return batch.New(selection.Output) }
		ahead := t.Limits().Memory.Workers(min(max(runtime.GOMAXPROCS(0)-1, 1), maxPartsAhead), 2*partBytes)
		return parallel.Pipeline{Ahead: ahead, Bytes: partBytes, Budgeted: true}.Run(ctx, s.openFiles)
	})
}

// scanner is the state of one call to Rows: a pipeline that opens files feeds one that decodes their parts.
type scanner struct {
	table     *table.Table
	snap      *txlog.Snapshot
	selection *Selection
	limit     int64
	yield     func(*batch.Batch) error
	spare     sync.Pool // of output batches
}

// openFiles opens files with the parts' context, since they are read after their own pipeline ends.
func (s *scanner) openFiles(ctx context.Context, startPart parallel.Start) error {
	filter := s.selection.Filter(s.snap)
	return parallel.Pipeline{Ahead: filesAhead}.Run(ctx, func(opening context.Context, startFile parallel.Start) (err error) {
		for add := range s.snap.Files() {
			if err = opening.Err(); err == nil && filter.MayMatch(add) {
				err = startFile(func(out *parallel.Output) error { return s.open(ctx, add, out, startPart) })
			}
			if err != nil {
				break
			}
		}
		return err
	})
}

func (s *scanner) open(ctx context.Context, add *txlog.Add, out *parallel.Output, startPart parallel.Start) error {
	file, err := OpenFile(ctx, s.table, s.snap, add, Options{Columns: s.selection.Needed, Filter: s.selection.Filter(s.snap)})
	if err != nil {
		// Failing as a part ends ctx, and so the opening of later files.
		return out.Send(0, func() error { return startPart(func(*parallel.Output) error { return err }) })
	}
	var users atomic.Int32 // this task, and each part that is being decoded
	users.Add(1)
	release := func() {
		if users.Add(-1) == 0 {
			_ = file.Close() // it was only read
		}
	}
	out.SetCleanup(release)
	return out.Send(0, func() error {
		for part := range file.Parts() {
			users.Add(1)
			err := startPart(func(out *parallel.Output) error {
				defer release()
				return s.decode(ctx, file.Read(part), out)
			})
			if err != nil {
				release()
				return err
			}
		}
		return nil
	})
}

// decode sends copies of the reader's matching rows.
func (s *scanner) decode(ctx context.Context, r *Reader, out *parallel.Output) error {
	copySelected := s.selection.Copier()
	send := func(b *batch.Batch) error {
		if b.Len == 0 {
			s.spare.Put(b)
			return nil
		}
		return out.Send(b.MemorySize(), func() error {
			defer s.spare.Put(b)
			return s.yield(b)
		})
	}
	// No part need give more rows than the whole scan.
	return Limit(s.limit, send, func(send func(*batch.Batch) error) error {
		return r.Each(ctx, func(b *batch.Batch) error {
			selected := s.spare.Get().(*batch.Batch)
			if err := copySelected(selected, b); err != nil {
				return err
			}
			return send(selected)
		})
	})
}
