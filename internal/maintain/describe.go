package maintain

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// A file is small below this fraction of the target size.
	smallFraction = 4
	// Optimize is advised from this many files saved, or this share of rows deleted.
	adviseFiles, adviseDeletedShare = 8, 0.1
)

// Usage is engine.Usage.
type Usage struct {
	Live, History, Reclaimable, Unreferenced, Log int64
}

// Survey is what a look at a table's log and directory shows.
type Survey struct {
	// Rows is -1 if a file lacks statistics.
	Rows, DeletedRows int64
	DeletionVectors   int
	Partitions        int
	SmallFiles        int
	Usage             Usage
	Advice            []string

	mergeable        int // small files beyond one for each partition
	reclaimableFiles int
}

// Describe surveys a table. It reads no data file.
func Describe(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (*Survey, error) {
	s := &Survey{}
	s.countFiles(snap)
	if err := s.measure(ctx, t, snap); err != nil {
		return nil, err
	}
	if snap.CheckWritable() == nil {
		s.advise()
	}
	return s, nil
}

func (s *Survey) countFiles(snap *txlog.Snapshot) {
	small := definition.TargetSize(snap.Metadata().Configuration) / smallFraction
	// The files of a partition mostly share one map, so few need their values compared.
	byMap, byValues := map[uintptr]*int{}, map[string]*int{}
	counted := true
	for add := range snap.UnorderedFiles() {
		rows, ok := scan.LiveRows(add)
		s.Rows, counted = s.Rows+rows, counted && ok
		if add.DeletionVector != nil {
			s.DeletionVectors++
			s.DeletedRows += add.DeletionVector.Cardinality
		}
		address := reflect.ValueOf(add.PartitionValues).Pointer()
		smallFiles := byMap[address]
		if smallFiles == nil {
			key := fmt.Sprintf("%q", add.PartitionValues) // sorted by key
			if byValues[key] == nil {
				byValues[key] = new(int)
			}
			smallFiles = byValues[key]
			byMap[address] = smallFiles
		}
		if add.Size < small {
			*smallFiles++
		}
	}
	for _, smallFiles := range byValues {
		s.SmallFiles += *smallFiles
		s.mergeable += max(*smallFiles-1, 0)
	}
	if len(snap.PartitionColumns()) > 0 {
		s.Partitions = len(byValues)
	}
	if !counted {
		s.Rows = -1
	}
}

func (s *Survey) measure(ctx context.Context, t *table.Table, snap *txlog.Snapshot) error {
	inv, err := takeInventory(ctx, t, snap)
	if err != nil {
		return err
	}
	s.Usage = Usage{Live: snap.Size(), Log: inv.logBytes}
	if len(inv.files) == 0 {
		return nil
	}
	// Missing files are for Verify to report.
	if err := inv.markLive(snap, func(string, error) error { return nil }); err != nil {
		return err
	}
	if err := inv.markHistory(ctx, snap); err != nil {
		return err
	}
	created, err := creationTime(ctx, t, snap)
	if err != nil {
		return err
	}
	limits, err := VacuumOptions{}.cutoffs(snap, time.Now())
	limits.created = created
	maps.DeleteFunc(inv.files, func(_ string, f *storedFile) bool { return f.role == live })
	if err == nil {
		err = inv.markTagged(ctx, snap, map[int64]bool{}, func(string, error) {})
	}
	if err != nil {
		s.Advice = append(s.Advice, "vacuum cannot run: "+err.Error())
	}
	for _, f := range inv.files {
		switch {
		case err == nil && f.reclaimable(limits):
			s.Usage.Reclaimable += f.size
			s.reclaimableFiles++
		case f.role != orphan:
			s.Usage.History += f.size
		default:
			s.Usage.Unreferenced += f.size
		}
	}
	return nil
}

func (s *Survey) advise() {
	if s.mergeable >= adviseFiles {
		s.Advice = append(s.Advice, fmt.Sprintf("optimize would help: %d files are small", s.SmallFiles))
	}
	if s.DeletedRows > 0 && s.Rows >= 0 && float64(s.DeletedRows) >= adviseDeletedShare*float64(s.Rows+s.DeletedRows) {
		s.Advice = append(s.Advice, fmt.Sprintf("optimize would help: deletion vectors hide %d of %d stored rows", s.DeletedRows, s.Rows+s.DeletedRows))
	}
	if s.reclaimableFiles > 0 {
		s.Advice = append(s.Advice, fmt.Sprintf("vacuum would help: it can free %d bytes now", s.Usage.Reclaimable))
	}
}
