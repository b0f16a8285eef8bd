package write

import (
	"bytes"
	"fmt"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
)

// maxPartitions is how many partitions one write may touch.
const maxPartitions = 100_000

// router finds the writer of each row by its partition values.
type router struct {
	byKey        map[string]*partitionWriter
	key, lastKey []byte
	groups       []*partitionWriter
}

// route returns the writers that have rows in b, and lists those rows in each.
func (f *Files) route(b *batch.Batch) ([]*partitionWriter, error) {
	r := &f.router
	for _, s := range r.groups {
		s.routed = nil
	}
	r.groups = r.groups[:0]
	var s *partitionWriter
	for row := range b.Len {
		r.key, r.lastKey = r.lastKey[:0], r.key
		for _, position := range f.spec.partitionColumns {
			r.key = scalar.AppendKey(r.key, b.Columns[position], row)
		}
		if s == nil || !bytes.Equal(r.key, r.lastKey) {
			var err error
			if s, err = f.writerOf(r.key, b, row); err != nil {
				return nil, err
			}
		}
		if len(s.routed) == 0 {
			r.groups = append(r.groups, s)
		}
		s.routed = append(s.routed, int32(row))
	}
	return r.groups, nil
}

func (f *Files) writerOf(key []byte, b *batch.Batch, row int) (*partitionWriter, error) {
	if s := f.router.byKey[string(key)]; s != nil {
		return s, nil
	}
	if len(f.partitions) == maxPartitions {
		return nil, refusal.New(refusal.Fault{
			Rule:   fmt.Sprintf("the rows fall into more than %d partitions, the limit for one write", maxPartitions),
			Remedy: "split the input, or partition by a coarser column",
		})
	}
	if f.router.byKey == nil {
		f.router.byKey = map[string]*partitionWriter{}
	}
	s := &partitionWriter{files: f}
	s.values, s.dir = f.spec.partitionOf(b, row)
	f.router.byKey[string(key)] = s
	f.partitions = append(f.partitions, s)
	return s, nil
}
