package change

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	// maxLargeGroups bounds memory: a large group holds a row group while it is written.
	maxLargeGroups = 8
	// smallPerLarge is how many small groups, which mostly wait for storage, may run in place of a large one.
	smallPerLarge   = 8
	smallGroupBytes = 1 << 20
)

// The values of a change file's last column.
const (
	changeInsert    = "insert"
	changeDelete    = "delete"
	changePreimage  = "update_preimage"
	changePostimage = "update_postimage"
)

var changeTypeField = schema.Field{Name: deltakey.ChangeType, Type: schema.Type{Kind: schema.String}, Nullable: true}

// fileGroup is some old files, and the new files that stand for their changes.
type fileGroup struct {
	matched       []*matchedFile
	data, changes *write.Files
	adds          []*txlog.Add
	cdc           []*txlog.CDC
	finished      bool
}

// output is rows for a group's data files, and for its change files.
type output struct{ rows, changes *batch.Batch }

func (w *work) newOutput() *output {
	return &output{batch.New(w.fields), batch.New(slices.Concat(w.shape.Schema, schema.Schema{changeTypeField}))}
}

// record adds rows of b to the change data.
func (o *output) record(change string, b *batch.Batch, from, to int) {
	last := len(o.changes.Columns) - 1
	for i, c := range o.changes.Columns[:last] {
		c.AppendRange(b.Columns[i], from, to)
	}
	for range to - from {
		o.changes.Columns[last].AppendString(change)
	}
	o.changes.Len += to - from
}

// fill calls produce, which writes the rows of the group, and makes its files durable.
func (w *work) fill(ctx context.Context, p *fileGroup, dataChange bool, produce func() error) error {
	p.data = write.NewFiles(ctx, w.table, w.shape, write.FilesOptions{Extra: w.tracking, DataChange: dataChange})
	if dataChange && w.feed {
		p.changes = write.NewFiles(ctx, w.table, w.shape, write.FilesOptions{Extra: schema.Schema{changeTypeField}, ChangeData: true})
	}
	if err := produce(); err != nil {
		return err
	}
	var closing parallel.Group
	closing.Go(func() (err error) {
		p.adds, err = p.data.Close()
		w.keepLocalTimes(p, p.adds)
		return err
	})
	if p.changes != nil {
		closing.Go(func() error {
			files, err := p.changes.Close()
			w.keepLocalTimes(p, files)
			for _, f := range files {
				p.cdc = append(p.cdc, &txlog.CDC{Path: f.Path, PartitionValues: f.PartitionValues, Size: f.Size})
			}
			return err
		})
	}
	err := closing.Wait()
	p.finished = err == nil
	return err
}

func (p *fileGroup) write(o *output) error {
	if err := p.data.Write(o.rows); err != nil || o.changes.Len == 0 {
		return err
	}
	return p.changes.Write(o.changes)
}

func (p *fileGroup) abort() {
	for _, files := range []*write.Files{p.data, p.changes} {
		if files != nil {
			files.Abort()
		}
	}
}

func (p *fileGroup) bytes() (size int64) {
	for _, h := range p.matched {
		size += h.add.Size
	}
	return size
}

// partitionKey is the same for files whose partition values are the same,
// however they are spelt. A time without a zone is not the same as one with.
func (w *work) partitionKey(add *txlog.Add) string {
	var key []byte
	bounds := scan.Bounds(w.snap, add)
	for _, name := range w.snap.PartitionColumns() {
		if value := bounds([]string{name}).Min; value != nil {
			key = scalar.AppendKey(key, value, 0)
		}
	}
	for _, local := range w.localTimes(add) {
		key = append(append(key, 0), local.column...)
	}
	return string(key)
}

// group packs matched files, in order, into groups of one partition whose sizes add up to about limit.
func (w *work) group(matched []*matchedFile, limit int64, size func(*matchedFile) int64) []*fileGroup {
	type bin struct {
		*fileGroup
		size int64
	}
	var groups []*fileGroup
	open := map[string]*bin{}
	for _, h := range matched {
		key := w.partitionKey(h.add)
		b := open[key]
		if b == nil || b.size+size(h) > limit {
			b = &bin{fileGroup: &fileGroup{}}
			open[key], groups = b, append(groups, b.fileGroup)
		}
		b.matched, b.size = append(b.matched, h), b.size+size(h)
	}
	return groups
}

// stage adds groups to the work, and builds as many at once as cores and memory allow.
func (w *work) stage(ctx context.Context, groups []*fileGroup, build func(context.Context, *fileGroup) error) error {
	w.groups = append(w.groups, groups...)
	for _, p := range groups {
		for _, h := range p.matched {
			w.searched[idOf(h.add)] = true
		}
	}
	slots := semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), maxLargeGroups)) * smallPerLarge)
	group, groupCtx := parallel.WithContext(ctx)
	for _, p := range groups {
		weight := min(p.bytes()/smallGroupBytes+1, smallPerLarge)
		if slots.Acquire(groupCtx, weight) != nil {
			break
		}
		group.Go(func() error {
			defer slots.Release(weight)
			return build(groupCtx, p)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// totals counts what the groups did to the old files.
type totals struct{ matched, copied int64 }

// transaction returns the commit of all the groups, or nil if there is none.
func (w *work) transaction(ctx context.Context, name string, dataChange bool) (*txlog.Transaction, totals, error) {
	var sum totals
	if len(w.groups) == 0 {
		return nil, sum, nil
	}
	tx := &txlog.Transaction{Operation: name, Parameters: map[string]string{}, Metrics: map[string]string{}}
	var staying []*matchedFile
	var addedBytes, removedBytes int64
	now := time.Now()
	for _, p := range w.groups {
		tx.Adds, tx.CDC = append(tx.Adds, p.adds...), append(tx.CDC, p.cdc...)
		for _, add := range p.adds {
			addedBytes += add.Size
		}
		for _, h := range p.matched {
			tx.Removes = append(tx.Removes, h.add.Remove(now, dataChange))
			sum.matched, sum.copied = sum.matched+h.count, sum.copied+h.copied()
			if h.vector != nil {
				staying = append(staying, h)
			} else {
				removedBytes += h.add.Size
			}
		}
	}
	measure(tx, map[string]int64{
		"numAddedFiles": int64(len(tx.Adds)), "numRemovedFiles": int64(len(tx.Removes) - len(staying)),
		"numAddedBytes": addedBytes, "numRemovedBytes": removedBytes,
		"numAddedChangeFiles": int64(len(tx.CDC)), "numDeletionVectorsAdded": int64(len(staying)),
	})
	readded, err := w.storeVectors(ctx, staying)
	tx.Adds = append(tx.Adds, readded...)
	return tx, sum, err
}

func measure(tx *txlog.Transaction, metrics map[string]int64) {
	for name, n := range metrics {
		tx.Metrics[name] = strconv.FormatInt(n, 10)
	}
}

// parameter spells a list for a commit's parameters, leaving out empty texts.
func parameter(texts ...string) string {
	list := slices.DeleteFunc(append([]string{}, texts...), func(text string) bool { return text == "" })
	return commit.Parameter(list)
}
