package write

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/spill"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// parallelSyncs is how many finished files may be on their way to durable storage at once.
	parallelSyncs = 16
	// earlyCommitBytes is the largest file whose commit is written while it is synced.
	earlyCommitBytes = 1 << 20
	// parallelEncoders bounds the partitions that Close encodes at once. Each holds a row group.
	parallelEncoders = 4
	// partitionMemory is about what a partition takes apart from its rows, with the action of its file.
	partitionMemory = 2 << 10
)

// FilesOptions say what kind of files to write.
type FilesOptions struct {
	// Extra holds stored columns that are not the table's, such as _change_type.
	// In each batch they follow the table's columns.
	Extra schema.Schema
	// ChangeData puts the files under _change_data/, without statistics.
	ChangeData bool
	// DataChange is copied to each add action.
	DataChange bool
	// TargetSize is the size near which a file ends. Zero means delta.targetFileSize.
	TargetSize int64
}

// Files stores rows as new data files, split by partition and size. It checks
// no rule and commits nothing. Its methods are for one goroutine.
//
// The first partition streams to its files. Rows of the others wait, in memory
// and then in a temporary file, until Close. So memory and descriptors do not
// grow with the number of partitions, and each gets as few files as it can.
type Files struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	table  *table.Table
	spec   *fileSpec

	partitions []*partitionWriter
	router     router
	waiting    *spill.Store
	syncs      parallel.Group
	abort      sync.Once

	hold                     *parallel.Hold
	expected, given, largest int64 // bytes of rows: likely in all, so far, and in one batch
}

// NewFiles returns a writer of files for a version, which may be yet to be committed.
// The caller ends with Close, and calls Abort unless the files may have been committed.
func NewFiles(ctx context.Context, t *table.Table, s rules.Shape, opts FilesOptions) *Files {
	f := &Files{table: t, spec: newFileSpec(s, opts), waiting: spill.New(t.Cache, spill.DefaultLimit)}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	f.hold = parallel.NewHold(f.ctx)
	f.syncs.SetLimit(parallelSyncs)
	return f
}

// Write stores the rows of b, and keeps no reference to it.
func (f *Files) Write(b *batch.Batch) error {
	if err := context.Cause(f.ctx); err != nil || b.Len == 0 {
		return err
	}
	data := f.spec.project(b)
	if f.hold != nil {
		size := int64(data.MemorySize())
		f.given, f.largest = f.given+size, max(f.largest, size)
		if err := f.reserve(1); err != nil {
			return err
		}
	}
	if len(f.spec.partitionColumns) == 0 {
		return f.unpartitioned().write(data)
	}
	groups, err := f.route(b)
	if err != nil {
		return err
	}
	for _, s := range groups {
		switch {
		case s != f.partitions[0]:
			err = f.waiting.Add(&s.waiting, data, s.routed)
		case len(s.routed) == b.Len:
			err = s.write(data)
		default:
			err = s.write(f.waiting.Gather(data, s.routed))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reserve waits for the memory that the rows take, with some partitions being encoded at once.
func (f *Files) reserve(encoders int) error {
	rows, writers := max(f.expected, f.given), int64(min(encoders, max(len(f.partitions), 1)))
	need := writers*parquetio.SchemaMemory(f.spec.stored) +
		parquetio.WriterMemory(min(rows, writers*parquetio.DefaultRowGroupBytes), min(rows, writers*f.largest))
	if len(f.spec.partitionColumns) > 0 { // which may have rows waiting
		need += min(rows, spill.DefaultLimit) + 2*f.largest + int64(len(f.partitions))*partitionMemory
	}
	if len(f.partitions) > 0 && f.partitions[0].open != nil && f.partitions[0].open.encoder != nil {
		need += f.partitions[0].open.encoder.FooterMemory()
	}
	return f.hold.Raise(need)
}

// unpartitioned returns the one writer of a table without partitions.
func (f *Files) unpartitioned() *partitionWriter {
	if len(f.partitions) == 0 {
		f.partitions = []*partitionWriter{{files: f, values: map[string]string{}}}
	}
	return f.partitions[0]
}

// Close makes the files durable and returns their actions.
func (f *Files) Close() ([]*txlog.Add, error) { return f.end(false) }

// end is Close. With early, one small file on a disk may still be on its way, until
// f.syncs.Wait returns. Any other could keep the commits queued behind its own waiting.
func (f *Files) end(early bool) ([]*txlog.Add, error) {
	defer f.cancel(errors.New("the data files are closed"))
	defer f.hold.Release()
	defer f.waiting.Close()
	width := f.table.Limits().Memory.Workers(min(runtime.GOMAXPROCS(0), parallelEncoders), parquetio.WriterMemory(parquetio.DefaultRowGroupBytes, f.largest))
	if err := cmp.Or(f.reserve(width), f.waiting.Shrink()); err != nil {
		return nil, err
	}
	var encoders parallel.Group
	encoders.SetLimit(width)
	for _, s := range f.partitions {
		encoders.Go(func() error { return f.failOn(s.drain(f.waiting)) })
	}
	err := encoders.Wait()
	var adds []*txlog.Add
	for _, s := range f.partitions {
		for _, file := range s.written {
			adds = append(adds, &file.add)
		}
	}
	if !early || err != nil || f.table.Store.Remote() || len(adds) != 1 || adds[0].Size > earlyCommitBytes {
		err = errors.Join(err, f.syncs.Wait())
	}
	if cause := context.Cause(f.ctx); cause != nil || err != nil {
		return nil, cmp.Or(cause, err)
	}
	return adds, nil
}

// failOn stops all work if err is not nil. The first such error is the one that callers see.
func (f *Files) failOn(err error) error {
	if err != nil {
		f.cancel(err)
	}
	return err
}

// Abort deletes every file that was written, before or after Close, even if
// the context has ended. A file that cannot be deleted is left to vacuum.
func (f *Files) Abort() {
	f.abort.Do(func() {
		f.cancel(errors.New("the data files are discarded"))
		_ = f.syncs.Wait() // whatever became of the files, they are deleted
		f.waiting.Close()
		f.hold.Release()
		var names []string
		for _, s := range f.partitions {
			if s.open != nil {
				s.open.object.Abort()
			}
			for _, file := range s.written {
				names = append(names, file.name)
			}
		}
		commit.Discard(f.ctx, f.table, names)
	})
}
